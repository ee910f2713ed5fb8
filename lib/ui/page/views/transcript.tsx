/** What an agent said and ran. It holds a bounded part of the output, and follows the end. @module */
import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Step } from "../../../agents/events.ts";
import type { TranscriptPage } from "../../../api/replies.ts";
import type { Get } from "../kit/api.ts";
import { asPrinted, count, plural, startOf } from "../kit/format.ts";
import { badge, tag } from "../kit/inline.tsx";
import { awaited, Excerpt, LinkButton } from "../kit/parts.tsx";
import { type Cadence, useLoad, useReply, useScene } from "../kit/scene.ts";

/** Whose output it is. */
export interface Speaker {
  id: string;
  claim: string;
}

/** The part that is shown: from an offset, which counts from the end if it is negative. */
interface Part {
  offset: number;
  /** The part reaches at least this far. Without it, it is one page. */
  until?: number;
}

const KIB = 1_024;
const END: Part = { offset: -64 * KIB, until: Infinity };
const EARLIER_BYTES = 128 * KIB;
const MAX_HELD_BYTES = 512 * KIB;
const LAST_STEP_BYTES = 4 * KIB;
const MAX_UNFOLDED_LINES = 4;
const MAX_UNFOLDED_CHARS = 400;

/** An agent that is not running may yet start or resume while its Claim is `open`. */
export function Transcript({ id, claim, open }: Speaker & { open: boolean }): VNode {
  const { at, abandoned } = useScene().overview;
  const [part, setPart] = useState(END);
  const held = useMemo((): TranscriptPage[] => [], [part]);
  const live = part === END && (open || !isAtItsEnd(held.at(-1)));
  const cadence = live ? "poll" : "once";
  const loaded = useLoad((get) => readOn(get, { id, claim }, part, held), [part], cadence);
  const go = (label: string, wanted: Part): VNode => (
    <LinkButton onClick={() => setPart(wanted)}>{label}</LinkButton>
  );
  return awaited(loaded, (pages) => {
    const [first, last] = [pages[0]!, pages.at(-1)!];
    if (first.absent) return <p class="absent">{first.absent.message}.</p>;
    const earlier = Math.max(0, first.offset - EARLIER_BYTES) - last.size;
    const hasLater = part !== END && (last.live || last.next_offset < last.size);
    const isFollowed = last.live && part === END && !abandoned.includes(claim);
    return (
      <figure class="transcript panel">
        <figcaption>
          {at ? tag("as it is today", "waiting") : isFollowed && badge("running", "live")}
          <span title={last.log}>{extentOf(first, last)}</span>
          <span class="buttons">
            {first.offset > 0 && go("Start", { offset: 0 })}
            {first.offset > 0 && go("Earlier", { offset: earlier, until: first.offset })}
            {hasLater && go("Later", { offset: last.next_offset })}
            {hasLater && go("End", END)}
          </span>
        </figcaption>
        <div key={part.offset} class={part.offset < 0 ? "steps from-end" : "steps"} tabIndex={0}>
          <div>{pages.map((page) => <Steps key={page.offset} steps={page.steps} />)}</div>
        </div>
      </figure>
    );
  });
}

/** The last thing that an agent said or ran, in one line. */
export function LastStep(speaker: Speaker): VNode | null {
  const steps = useLastSteps(speaker, "poll");
  const step = steps.findLast(({ kind, text }) => kind !== "result" && text !== "");
  if (step === undefined) return null;
  const text = startOf(asPrinted(step.text), MAX_UNFOLDED_CHARS);
  return <small class="last-step one-line">{step.tool} {text}</small>;
}

/** How the output of an agent ends, if this clone has it. */
export function LastOutput(speaker: Speaker): VNode | null {
  const output = useLastSteps(speaker, "once").map(({ text }) => text).join("\n").trim();
  return output ? <Excerpt output={output} /> : null;
}

function useLastSteps({ id, claim }: Speaker, cadence: Cadence): Step[] {
  return useReply("transcript", { id, claim, offset: -LAST_STEP_BYTES }, cadence).data?.steps ?? [];
}

/** Adds what is missing of the part to the pages that are held, and lets go of the oldest. */
async function readOn(
  get: Get,
  speaker: Speaker,
  part: Part,
  held: TranscriptPage[],
): Promise<TranscriptPage[]> {
  const { until = 0 } = part;
  let last = held.at(-1);
  // An agent can write faster than a page can follow, so a reader that is far behind skips ahead.
  if (
    last === undefined || last.absent ||
    (part === END && last.size - last.next_offset > MAX_HELD_BYTES)
  ) {
    last = await get("transcript", { ...speaker, offset: part.offset });
    held.splice(0, Infinity, last);
  }
  const start = last.next_offset;
  while (last.next_offset < Math.min(until, start + MAX_HELD_BYTES)) {
    const next: TranscriptPage = await get("transcript", { ...speaker, offset: last.next_offset });
    if (next.next_offset <= last.next_offset) {
      held.splice(-1, 1, { ...last, live: next.live, size: next.size });
      break;
    }
    held.push(last = next);
  }
  while (held.length > 1 && last.next_offset - held[1]!.offset > MAX_HELD_BYTES) held.shift();
  return [...held];
}

function isAtItsEnd(page: TranscriptPage | undefined): boolean {
  return page !== undefined && !page.live && page.next_offset === page.size;
}

function extentOf(first: TranscriptPage, last: TranscriptPage): string {
  if (last.size === 0) return "no output";
  const kib = (bytes: number): string => count(Math.ceil(bytes / KIB));
  const whole = first.offset === 0 && last.next_offset === last.size;
  const part = whole ? "" : `${kib(first.offset)} – ${kib(last.next_offset)} of `;
  return `${part}${kib(last.size)} KiB`;
}

/** Lines of plain output become one block, since a page can hold a hundred thousand of them. */
function Steps({ steps }: { steps: Step[] }): ComponentChildren {
  return useMemo(() => {
    const blocks: Step[] = [];
    for (const step of steps) {
      const block = blocks.at(-1);
      if (block?.kind === "output" && step.kind === "output") block.text += `\n${step.text}`;
      else blocks.push({ ...step });
    }
    return blocks.map((block) => <Block {...block} />);
  }, [steps]);
}

function Block({ kind, text: raw, tool }: Step): VNode {
  const text = asPrinted(raw);
  const lines = text.split("\n");
  const isLong = lines.length > MAX_UNFOLDED_LINES || text.length > MAX_UNFOLDED_CHARS;
  const name = tool && [<b>{tool}</b>, " "];
  if (!isLong || kind === "said" || kind === "output" || kind === "error") {
    return <div class={`step ${kind}`}>{name}{text}</div>;
  }
  return (
    <details class={`step ${kind}`}>
      <summary class="one-line">
        {name}({plural(lines.length, "line")}) {startOf(lines[0]!, MAX_UNFOLDED_CHARS)}
      </summary>
      {text}
    </details>
  );
}
