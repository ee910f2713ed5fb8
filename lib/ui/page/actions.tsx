/** The buttons that change the queue, and what each says before and after. @module */
import type { VNode } from "preact";
import type { WorkAction } from "../views/standing.ts";
import { post } from "./api.ts";
import { performNow, type Proposal, propose } from "./dialog.tsx";
import { type Parent, WorkLink } from "./parts.tsx";
import { useWritable } from "./scene.ts";

/** A button either asks first or, if its action is easily undone, acts at once. */
interface Button {
  label: string;
  press(id: string): void;
}

const asking = (label: string, proposal: (id: string) => Proposal): Button => ({
  label,
  press: (id) => propose(proposal(id)),
});

const immediate = (
  label: string,
  outcome: string,
  perform: (id: string) => Promise<unknown>,
): Button => ({
  label,
  press: (id) =>
    performNow(() =>
      perform(id).then(() => (
        <>
          <WorkLink id={id} /> {outcome}
        </>
      ))
    ),
});

const BUTTONS: Record<WorkAction, Button> = {
  retry: asking("Retry", (id) => ({
    title: `Retry ${id}`,
    verb: "Retry",
    effect: "New Work replaces it, and starts from its last verified result and commit. " +
      "Whatever waits for it then waits for the replacement.",
    async perform() {
      const { replacement } = await post("retry", { id });
      return (
        <>
          Replaced {id} by <WorkLink id={replacement} />
        </>
      );
    },
  })),
  hasten: immediate("Try now", "goes on with the next grant", (id) => post("retry", { id })),
  extend: asking("Extend", (id) => ({
    title: `Extend ${id}`,
    verb: "Extend",
    effect: "Its budget grows, and if it is parked it goes on. A budget cannot be lowered again.",
    fields: [{ name: "activations", label: "More activations", kind: "count", placeholder: "200" }],
    async perform({ activations }) {
      await post("extend", { id, activations: numberOf(activations) });
      return (
        <>
          Extended <WorkLink id={id} />
        </>
      );
    },
  })),
  cancel: asking("Cancel", (id) => ({
    title: `Cancel ${id}`,
    verb: "Cancel the Work",
    destructive: true,
    effect: "It ends, and its agent is stopped. What was verified stays, and Work that waits for " +
      "it stays blocked. This cannot be undone.",
    fields: [{ name: "reason", label: "Reason", kind: "line" }],
    async perform({ reason }) {
      const { changed } = await post("cancel", { id, reason });
      return (
        <>
          <WorkLink id={id} /> {changed ? "is cancelled" : "was cancelled already"}
        </>
      );
    },
  })),
};

/** A button for each action on a Work. That of `usual` stands out. */
export function WorkButtons(
  { id, actions, usual }: { id: string; actions: WorkAction[]; usual?: WorkAction },
): VNode | null {
  if (!useWritable()) return null;
  return (
    <>
      {actions.map((action) => (
        <button
          key={action}
          type="button"
          class={action === usual && action !== "cancel" ? "button primary" : "button"}
          onClick={() => BUTTONS[action].press(id)}
        >
          {BUTTONS[action].label}
        </button>
      ))}
    </>
  );
}

/** Pauses or resumes a worker, admission, or else the queue's grants. */
export function PauseButton(
  { action, worker, admission, children }:
    & { action: "pause" | "resume"; worker?: string; admission?: boolean }
    & Parent,
): VNode | null {
  if (!useWritable()) return null;
  const what = worker === undefined ? admission ? "admission" : "grants" : `worker ${worker}`;
  const perform = async (): Promise<string> => {
    await post(action, { worker, admission });
    return `${action === "pause" ? "Paused" : "Resumed"} ${what}`;
  };
  return (
    <button
      type="button"
      class={action === "resume" ? "button primary" : "button"}
      onClick={() => performNow(perform)}
    >
      {children}
    </button>
  );
}

function numberOf(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number(text);
}
