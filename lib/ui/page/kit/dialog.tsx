/** Asks before an action, and reports on it. Both are apart from the view, which may change. @module */
import { type ComponentChildren, render, type VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Problem } from "../../routes/http.ts";
import { type ActionName, type Body, post, problemOf, type Reply } from "./api.ts";
import { phrase, prose, soft, workLink } from "./inline.tsx";
import { Button, type Field, Input, ProblemNote, type Warning, warningText } from "./parts.tsx";
import { pollNow, takeDraft, useDrafts } from "./scene.ts";

/** What an action did: a sentence, which starts with a link to the Work if there is an `id`. */
export interface Outcome {
  id?: string;
  text: string;
  /** Whether it tells something that a person may need, and so stays until it is dismissed. */
  lasting?: boolean;
}

/** An action, and what a person should know before taking it. */
export interface Proposal {
  /** It also names the drafts of the fields. */
  title: string;
  /** The label of the button that takes the action. The default is the title's first word. */
  verb?: string;
  effect: string;
  /** Whether it ends or discards something for good. */
  destructive?: boolean;
  fields?: Record<string, Field>;
  /** Takes the action with the fields that are not empty, and says what happened. */
  perform(values: Partial<Record<string, string>>): Promise<Outcome>;
}

const SUCCESS_MS = 10_000;

/** Reports something in the colour of a state. All but a plain success stays until it is dismissed. */
export function toast(state: "done" | "waiting" | "failed", content: ComponentChildren): void {
  const box = document.getElementById("toasts")!.appendChild(document.createElement("div"));
  box.className = "toast panel";
  box.dataset.state = state;
  const dismiss = (
    <button type="button" aria-label="Dismiss" onClick={() => box.remove()}>
      ×
    </button>
  );
  render([<div>{content}</div>, dismiss], box);
  if (state === "done") setTimeout(() => box.remove(), SUCCESS_MS);
}

export function reportFailure(error: unknown, note?: ComponentChildren): void {
  toast("failed", <ProblemNote problem={problemOf(error)}>{note}</ProblemNote>);
}

function report({ id, text, lasting }: Outcome): void {
  toast(lasting ? "waiting" : "done", phrase`${workLink(id)} ${prose(text)}`);
}

/** Performs an action, and shows each warning in its reply until that is dismissed. */
export async function act<Name extends ActionName>(
  name: Name,
  body: Body<Name>,
): Promise<Reply<Name>> {
  const reply = await post(name, body).finally(pollNow);
  const { warnings = [] } = reply as { warnings?: Warning[] };
  for (const warning of warnings) toast("waiting", warningText(warning));
  return reply;
}

/** Takes an action that is easily undone, without asking. */
export function performNow(perform: () => Promise<Outcome>): void {
  perform().then(report, reportFailure);
}

/** Opens the dialog, or with no proposal closes it. */
export function propose(proposal?: Proposal): void {
  render(
    proposal && <Dialog key={proposal.title} {...proposal} />,
    document.getElementById("ask")!,
  );
}

function Dialog({ title, verb, effect, destructive, fields = {}, perform }: Proposal): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<Problem>();
  const draft = useDrafts();
  const names = Object.keys(fields);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    const typed = names.map((name) => [name, draft(`${title} ${name}`).value.trim()]);
    setSending(true);
    try {
      report(await perform(Object.fromEntries(typed.filter(([, text]) => text))));
      for (const name of names) takeDraft(`${title} ${name}`);
      dialog.current?.close();
    } catch (error) {
      if (dialog.current?.open) setProblem(problemOf(error));
      else reportFailure(error, title);
    }
    setSending(false);
  }

  return (
    <dialog ref={dialog} aria-label={title} onClose={() => propose()}>
      <form
        class="stack"
        onSubmit={submit}
        onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
          if (key === "Enter" && (ctrlKey || metaKey) && !sending) currentTarget.requestSubmit();
        }}
      >
        <h2>{title}</h2>
        <p class="soft">{effect}</p>
        {Object.entries(fields).map(([name, field]) => (
          <Input {...field} label={labelOf(field)} draft={draft(`${title} ${name}`)} />
        ))}
        {problem && <ProblemNote problem={problem} />}
        <footer class="row">
          <Button onClick={() => dialog.current?.close()}>Back</Button>
          <button
            type="submit"
            class={`button ${destructive ? "danger" : "primary"}`}
            disabled={sending}
            autofocus={names.length === 0 && !destructive}
          >
            {verb ?? title.split(" ")[0]}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

function labelOf({ label, kind, required }: Field): VNode {
  return phrase`${label} ${!required && kind !== "tick" && soft("(optional)")}`;
}
