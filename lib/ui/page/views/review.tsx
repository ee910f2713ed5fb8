/** Steps through the changes that wait for approval, and then those that are done. @module */
import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { NamedWork } from "../../../protocol/types/mod.ts";
import { VerdictButtons } from "../kit/actions.tsx";
import { allPages, type Get, type Replies } from "../kit/api.ts";
import { whereabouts, withoutCommand } from "../kit/format.ts";
import { badge, phrase, prose, soft, workLink } from "../kit/inline.tsx";
import { awaited, Empty, LinkButton, List, Section } from "../kit/parts.tsx";
import { here, to } from "../kit/route.ts";
import { useLoad, useScene } from "../kit/scene.ts";
import { Changes } from "./changes.tsx";
import { Checks, Flags } from "./checks.tsx";
import { FieldsSection } from "./result.tsx";

/** A line of the list, with the state whose colour it takes. */
interface Entry extends NamedWork {
  state: string;
  standing: string;
}

/** A Work, its newest Claims, and the Work that reviewed it. */
interface Evidence extends Pick<Replies["claims"], "claims"> {
  work: Replies["show"];
  review?: Replies["show"];
}

export function ReviewView(): VNode {
  const loaded = useLoad((get) => allPages(get, "review"), []);
  return awaited(loaded, (pages) => <Night pages={pages} />);
}

function Night({ pages }: { pages: Replies["review"][] }): VNode {
  const entries = useEntries(pages);
  const { work: id = entries[0]?.id } = useScene().params;
  if (id === undefined) {
    return <Empty>No change waits for approval, and none was done lately.</Empty>;
  }
  const index = entries.findIndex((entry) => entry.id === id);
  const step = (key: string, label: string, entry: Entry | undefined): VNode => {
    const href = entry && here({ work: entry.id });
    return <a class="button" href={href} data-shortcut={key} title={`Key: ${key}`}>{label}</a>;
  };
  return (
    <div class="columns">
      <div>
        <nav class="title row" aria-label="Steps">
          {step("k", "← Previous", entries[index - 1])}
          {step("j", "Next →", entries[index + 1])}
          {index >= 0 && soft(`${index + 1} of ${entries.length}`)}
        </nav>
        <Change key={id} id={id} />
      </div>
      <aside>
        <List name="Changes" aside={<a href={to("queue", { state: "done" })}>see older ones</a>}>
          {entries.map(({ id: work, task, state, standing }) => (
            <li key={work} aria-current={work === id}>
              {badge(state, <a class="quiet" href={here({ work })}>{task ?? work}</a>)}
              <small>{standing}</small>
            </li>
          ))}
        </List>
      </aside>
    </div>
  );
}

/** A verdict takes its Work off the server's list. Here it keeps its place, so that no step is lost. */
function useEntries(pages: Replies["review"][]): Entry[] {
  const entries = useRef(new Map<string, Entry>()).current;
  for (const entry of entries.values()) {
    Object.assign(entry, { state: "queued", standing: "dealt with" });
  }
  for (const { id, task } of pages.flatMap(({ held }) => held).reverse()) {
    entries.set(id, { id, task, state: "waiting", standing: "needs approval" });
  }
  for (const work of pages[0]!.done) {
    entries.set(work.id, { ...work, standing: whereabouts(work) });
  }
  return [...entries.values()];
}

function Change({ id }: { id: string }): VNode {
  const loaded = useLoad((get) => loadEvidence(get, id), [id]);
  return awaited(loaded, (evidence) => <Verdict {...evidence} />);
}

async function loadEvidence(get: Get, id: string): Promise<Evidence> {
  const [work, { claims }] = await Promise.all([get("show", { id }), get("claims", { id })]);
  const review = work.review === undefined ? undefined : await get("show", { id: work.review });
  return { work, claims, review };
}

/** A new return could take the place of the one that was read, just before the key is pressed. */
function Verdict(evidence: Evidence): VNode {
  const { work } = evidence;
  const [read, setRead] = useState(work.returned);
  const isUnread = work.returned !== undefined && work.returned !== read;
  return (
    <>
      <header class="title row">
        <h1 class="change">{work.task ?? work.id}</h1>
        <div class="buttons">{!isUnread && <VerdictButtons work={work} />}</div>
      </header>
      <p class="reason soft">{workLink(work.id)} · {standingOf(work)}</p>
      {isUnread
        ? (
          <p class="notice note">
            Its agent has returned again since you opened this.{" "}
            <LinkButton onClick={() => setRead(work.returned)}>Read the new change</LinkButton>
          </p>
        )
        : <Findings {...evidence} />}
    </>
  );
}

function standingOf(
  { revert, reverted, landed, state, reason }: Replies["show"],
): ComponentChildren {
  if (revert) return phrase`${reverted ? "reverted" : "to be reverted"} by ${workLink(revert)}`;
  if (landed && state === "done") return `landed on ${landed.branch}`;
  return prose(withoutCommand(reason?.message ?? state));
}

function Findings({ work, claims, review }: Evidence): VNode {
  const { at } = useScene().params;
  const returned = claims.find(({ claim_id }) => claim_id === work.returned);
  const { checks = [], flags = [], agent_reason } = returned ?? {};
  const opinion = review?.result ?? undefined;
  const reviewer = review && phrase`${workLink(review.id)}, ${review.state}`;
  return (
    <>
      {flags.length > 0 && (
        <Section name="Flags" aside={work.allow && `allowed: ${work.allow.join(", ")}`}>
          <Flags flags={flags} agent_reason={agent_reason} />
        </Section>
      )}
      <FieldsSection name="Asked for" value={work.payload} />
      {work.result && <FieldsSection name="Its agent's summary" value={work.result} />}
      {review && <FieldsSection name="Review" aside={reviewer} value={opinion} />}
      <Section name="Checks" aside={checks.length === 0 && "none has judged it"}>
        <Checks verdicts={checks} delivered={false} />
      </Section>
      {at === undefined && (
        <Section name="Code" aside={!work.pin && "it delivered no commit"}>
          {work.pin && <Changes id={work.id} pin={work.pin.commit} />}
        </Section>
      )}
    </>
  );
}
