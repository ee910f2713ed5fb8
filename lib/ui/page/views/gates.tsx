/** The open gates, and the form that answers one. @module */
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { GateView } from "../../../queue/views/gates.ts";
import { problemOf } from "../kit/api.ts";
import { act, reportFailure, toast } from "../kit/dialog.tsx";
import { plural } from "../kit/format.ts";
import { ago, phrase, quote, shell, tag, workLink } from "../kit/inline.tsx";
import { awaited, Button, Empty, Pager, Section } from "../kit/parts.tsx";
import { takeDraft, useDrafts, useReply, useScene, useWritable } from "../kit/scene.ts";

const MAX_TEXT_CHARS = 2_000;

/** The gates whose answer is on its way, and whose outcome the reply will report. */
const answering = new Set<string>();

export function GatesView(): VNode {
  const { cursor } = useScene().params;
  return awaited(
    useReply("gates", { cursor }),
    ({ gates, next }) => (
      <Section name="Gates" aside="by deadline, then oldest first">
        {gates.length === 0 && <Empty>No gate waits for an answer.</Empty>}
        <div class="cards narrow stack">
          <GateForms key={cursor} gates={gates} />
        </div>
        <Pager next={next} first="First" onward="More" />
      </Section>
    ),
  );
}

/** Whether the gate's time is up, although no run has closed it yet. */
export function hasTimedOut({ deadline }: GateView, now: string): boolean {
  return deadline !== undefined && deadline <= now;
}

/** A form for each gate. If one closes under a note that is being written, the note is handed back. */
export function GateForms({ gates }: { gates: GateView[] }): VNode[] {
  const writable = useWritable();
  const before = useRef(gates);
  useEffect(() => {
    const open = new Set(gates.map(({ gate_id }) => gate_id)).union(answering);
    for (const gate of before.current) {
      const note = writable && !open.has(gate.gate_id) && takeDraft(draftName(gate, "text"));
      const which = phrase`Gate ${gate.gate_id} of ${workLink(gate.work_id)}`;
      if (note) toast("failed", phrase`${which} closed before you answered. ${unsent(note)}`);
    }
    before.current = gates;
  }, [gates]);
  return gates.map((gate) => <GateForm key={gate.gate_id} gate={gate} />);
}

/** The first answer stands, so it takes two steps: a live page can shift under a single click. */
function GateForm({ gate }: { gate: GateView }): VNode {
  const { actor, now, at } = useScene().overview;
  const draft = useDrafts();
  const [option, text] = [draft(draftName(gate, "option")), draft(draftName(gate, "text"))];
  const [sending, setSending] = useState(false);
  const isFree = gate.options.length === 0;
  const timedOut = hasTimedOut(gate, now);
  const answerable = useWritable() && !timedOut;
  const excess = [...text.value.trim()].length - MAX_TEXT_CHARS;
  const submit = (event: Event): void => {
    event.preventDefault();
    setSending(true);
    sendAnswer(gate, option.value, text.value.trim() || undefined).finally(() => setSending(false));
  };
  return (
    <form
      class="card panel"
      data-state={timedOut ? "cancelled" : "waiting"}
      data-row
      onSubmit={submit}
    >
      <header class="row">
        {tag(timedOut ? "timed out" : "question")}
        {workLink(gate.work_id)}
        <span class="soft when">Gate {gate.gate_id} · {timingOf(gate, timedOut)}</span>
      </header>
      <fieldset disabled={!answerable}>
        <legend>{gate.question}</legend>
        <div class="options row">
          {gate.options.map((choice) => (
            <label key={choice}>
              {answerable && (
                <input
                  type="radio"
                  name="option"
                  required
                  checked={choice === option.value}
                  onChange={() => option.set(choice)}
                />
              )}
              {choice}
            </label>
          ))}
        </div>
        {(answerable || text.value) && (
          <div class="send row">
            <textarea
              rows={1}
              required={isFree}
              placeholder={isFree ? "Your answer" : "A note for the worker (optional)"}
              aria-label={isFree ? "Your answer" : "Note"}
              value={text.value}
              onInput={text.onInput}
            />
            <Button type="submit" usual title={`as ${actor}`} disabled={sending || excess > 0}>
              Answer
            </Button>
          </div>
        )}
        {excess > 0 && (
          <p class="problem note" role="alert">
            That is {plural(excess, "character")} too long. Shorten it, or send the rest with Tell.
          </p>
        )}
        {!answerable && !timedOut && !at && (
          <p class="note">
            {shell(`reprise answer ${gate.gate_id} ${isFree ? "TEXT" : "OPTION"}`)}
          </p>
        )}
      </fieldset>
    </form>
  );
}

function timingOf(gate: GateView, timedOut: boolean): ComponentChildren {
  if (gate.deadline === undefined) return phrase`asked ${ago(gate.opened_at)}`;
  const outcome = gate.default === undefined ? "goes on with no answer" : `takes “${gate.default}”`;
  return timedOut ? `the next run ${outcome}` : phrase`${outcome} ${ago(gate.deadline)}`;
}

/** What was typed is the note, or for a gate with no options the answer itself. */
async function sendAnswer(gate: GateView, option: string, text?: string): Promise<void> {
  const { gate_id, work_id } = gate;
  const answer = gate.options.length === 0 ? { option: text ?? "" } : { option, note: text };
  answering.add(gate_id);
  try {
    const { changed } = await act("answer", { gate_id, ...answer });
    takeDraft(draftName(gate, "text"));
    takeDraft(draftName(gate, "option"));
    const lost = unsent(answer.note);
    if (changed) toast("done", phrase`Answered ${workLink(work_id)}: ${answer.option}`);
    else toast(lost ? "failed" : "done", phrase`Gate ${gate_id} had that answer already. ${lost}`);
  } catch (error) {
    // A gate that is still open keeps the note in its form.
    if (/^gate_(answered|closed)$/.test(problemOf(error).code)) takeDraft(draftName(gate, "text"));
    reportFailure(error, unsent(text));
  }
  answering.delete(gate_id);
}

function unsent(text: string | undefined): ComponentChildren {
  return text && phrase`What you wrote was not sent: ${quote(text)}`;
}

/** The time tells this gate from one of another queue that was served on the same port. */
function draftName({ gate_id, opened_at }: GateView, field: string): string {
  return `${gate_id} ${opened_at} ${field}`;
}
