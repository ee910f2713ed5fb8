/** Asks before an action. It is shown apart from the view, which may change underneath. @module */
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Problem } from "../failure.ts";
import { problemOf } from "./api.ts";
import { takeDraft, useDraft } from "./drafts.ts";
import { ProblemNote, WorkLink } from "./parts.tsx";
import { pollNow } from "./poll.ts";
import { toast } from "./toasts.tsx";

/** Something to type before an action. */
export interface Field {
  name: string;
  label: string;
  kind: "line" | "text" | "count" | "amount";
  required?: boolean;
  placeholder?: string;
}

/** What was typed, by the name of each field. An empty field is absent. */
export type Values = Partial<Record<string, string>>;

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
  /** The label of the button that takes the action. */
  verb: string;
  effect: string;
  /** Whether it ends or discards something for good. */
  destructive?: boolean;
  fields?: Field[];
  /** Takes the action, and says what happened. */
  perform(values: Values): Promise<Outcome>;
}

let show: (proposal: Proposal | undefined) => void = () => {};

/** Opens the dialog. */
export function propose(proposal: Proposal): void {
  show(proposal);
}

/** Takes an action that is easily undone, without asking. */
export async function performNow(perform: () => Promise<Outcome>): Promise<void> {
  try {
    report(await perform());
  } catch (error) {
    toast("failed", <ProblemNote problem={problemOf(error)} />);
  }
  pollNow();
}

function report({ id, text, lasting }: Outcome): void {
  toast(lasting ? "waiting" : "done", <>{id !== undefined && <WorkLink id={id} />} {text}</>);
}

export function Dialogs(): VNode | null {
  const [proposal, setProposal] = useState<Proposal>();
  show = setProposal;
  return proposal === undefined ? null : <Dialog key={proposal.title} proposal={proposal} />;
}

function Dialog({ proposal }: { proposal: Proposal }): VNode {
  const { title, verb, effect, destructive, fields = [] } = proposal;
  const dialog = useRef<HTMLDialogElement>(null);
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<Problem>();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(form: HTMLFormElement): Promise<void> {
    const typed = [...new FormData(form)].map(([name, value]) => [name, `${value}`.trim()]);
    setSending(true);
    try {
      report(await proposal.perform(Object.fromEntries(typed.filter(([, text]) => text))));
      for (const { name } of fields) takeDraft(`${title} ${name}`);
      dialog.current?.close();
    } catch (error) {
      if (dialog.current?.open) setProblem(problemOf(error));
      else toast("failed", <ProblemNote problem={problemOf(error)}>{title}</ProblemNote>);
    }
    setSending(false);
    pollNow();
  }

  return (
    <dialog ref={dialog} aria-label={title} onClose={() => show(undefined)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget);
        }}
      >
        <h2>{title}</h2>
        <p class="soft">{effect}</p>
        {fields.map((field) => <Input field={field} draft={`${title} ${field.name}`} />)}
        {problem && <ProblemNote problem={problem} />}
        <footer>
          <button type="button" class="button" onClick={() => dialog.current?.close()}>Back</button>
          <button
            type="submit"
            class={`button ${destructive ? "danger" : "primary"}`}
            disabled={sending}
          >
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

const INPUT_TYPES = {
  line: { type: "text", spellcheck: false },
  count: { type: "number", min: 1 },
  amount: { type: "number", min: 0.01, step: "any" },
} as const;

function Input({ field, draft }: { field: Field; draft: string }): VNode {
  const { name, label, kind, required, placeholder } = field;
  const [value, setValue] = useDraft(draft);
  const onInput = (event: { currentTarget: { value: string } }): void =>
    setValue(event.currentTarget.value);
  const shared = { name, required, placeholder, value, onInput };
  return (
    <label class="field">
      <span>{label} {!required && <span class="soft">(optional)</span>}</span>
      {kind === "text" ? <textarea {...shared} /> : <input {...shared} {...INPUT_TYPES[kind]} />}
    </label>
  );
}
