/** The buttons that change the queue. Each asks first, unless its action is easily undone. @module */
import type { ComponentChildren, VNode } from "preact";
import type { Restarted } from "../../../api/replies.ts";
import type { WorkAction } from "../../routes/needs.ts";
import { type Body, reader, type Replies } from "./api.ts";
import { act, type Outcome, performNow, type Proposal, propose, reportFailure } from "./dialog.tsx";
import { count, dollars, joined, plural, withoutCommand } from "./format.ts";
import { Button, type Field, LinkButton, type Parent } from "./parts.tsx";
import { useWritable } from "./scene.ts";

type Work = Replies["show"];
type Press = (id: string) => void;

const BUTTONS: Record<WorkAction, [label: string, press: Press]> = {
  retry: ["Retry", asking(retry)],
  hasten: ["Try now", immediate("retry", "goes on with the next grant")],
  land: ["Land", asking(land)],
  tell: ["Tell", asking(tell)],
  reopen: ["Reopen", asking(reopen)],
  pause: ["Pause", immediate("pause", "is paused, and starts no further Claim")],
  resume: ["Resume", immediate("resume", "is no longer paused")],
  extend: ["Extend", asking(extend)],
  cancel: ["Cancel", asking(cancel)],
};

function asking(proposal: (work: Work) => Proposal): Press {
  return (id) => newest(id).then(proposal).then(propose, reportFailure);
}

/** The library acts on the newest replacement of a Work, so that is what a dialog must describe. */
async function newest(id: string): Promise<Work> {
  const work = await reader(undefined)("show", { id });
  return work.superseded_by === undefined ? work : newest(work.superseded_by);
}

function immediate(action: "retry" | "pause" | "resume", text: string): Press {
  return (id) => performNow(() => act(action, { id }).then(() => ({ id, text })));
}

/** A button for each action on a Work. That of `usual` stands out. */
export function WorkButtons(
  { id, actions, usual }: { id: string; actions: WorkAction[]; usual?: WorkAction },
): ComponentChildren {
  return useWritable() && actions.map((action) => {
    const [label, press] = BUTTONS[action];
    const isUsual = action === usual && action !== "cancel";
    return <Button key={action} usual={isUsual} onClick={() => press(id)}>{label}</Button>;
  });
}

/** The verdicts on a change. They act on `work` as it is shown, and not on any later state of it. */
export function VerdictButtons({ work }: { work: Work }): ComponentChildren {
  if (!useWritable() || work.superseded_by !== undefined) return null;
  const isHeld = work.blockers?.some(({ remedy }) => remedy === "approve");
  const isDone = work.state === "done";
  const verdict = (key: string, label: string, proposal: (work: Work) => Proposal): VNode => {
    const shortcut = { "data-shortcut": key, title: `Key: ${key}` };
    const press = (): void => propose(proposal(work));
    return <Button usual={key === "a"} {...shortcut} onClick={press}>{label}</Button>;
  };
  return [
    isHeld && verdict("a", "Approve", approve),
    (isHeld || isDone) && verdict("s", "Send back", isHeld ? sendBack : reopen),
    isDone && work.landed && !work.revert && verdict("r", "Revert", revert),
  ];
}

/** The ways to go on from a verified Claim. What has landed cannot be rewound. */
export function ClaimButtons({ work, claim }: { work: Work; claim: string }): ComponentChildren {
  const button = (label: string, proposal: (work: Work) => Proposal): VNode => (
    <LinkButton onClick={() => asking(proposal)(work.id)}>{label}</LinkButton>
  );
  return useWritable() && (
    <span class="buttons">
      {!work.landed && button("Rewind to here", (current) => rewind(current, claim, work.id))}
      {button("Fork from here", (current) => fork(current, claim))}
    </span>
  );
}

/** Pauses or resumes a worker, admission, or else the queue's grants. */
export function PauseButton(
  { action, children, ...target }: { action: "pause" | "resume" } & Body<"pause"> & Parent,
): ComponentChildren {
  const { worker, admission } = target;
  const what = worker === undefined ? admission ? "admission" : "the queue" : `worker ${worker}`;
  const text = `${action === "pause" ? "Paused" : "Resumed"} ${what}`;
  const press = (): void => performNow(() => act(action, target).then(() => ({ text })));
  return useWritable() && <Button usual={action === "resume"} onClick={press}>{children}</Button>;
}

const NOTE: Field = { label: "Note for the agent", kind: "text" };

function approve({ id, returned, pin, land, via }: Work): Proposal {
  const commit = `commit ${pin?.commit.slice(0, 10)}`;
  const next = via ? `proposes ${commit} for ${land}` : `lands ${commit} on ${land}`;
  return {
    title: `Approve ${id}`,
    effect: pin === undefined
      ? "It delivered no commit, so it is done at once, and the Work that waits for it goes on."
      : `The next run ${next}. The approval holds for that change alone.`,
    async perform() {
      await act("approve", { id, claim: returned! });
      return { id, text: "is approved" };
    },
  };
}

function sendBack({ id }: Work): Proposal {
  return {
    title: `Send ${id} back`,
    verb: "Send back",
    effect: "Nothing lands. Its agent goes on from this change with your note, and what it " +
      "returns then is judged afresh.",
    fields: { note: { ...NOTE, required: true } },
    async perform({ note = "" }) {
      return { id: (await act("tell", { id, text: note })).id, text: "goes back to its agent" };
    },
  };
}

function revert({ id, landed }: Work): Proposal {
  return {
    title: `Revert ${id}`,
    destructive: true,
    effect: `New Work undoes what it landed on ${landed!.branch}, and lands with the next run if ` +
      "the checks pass. A conflict goes to an agent. Work that was built on it stays as it is.",
    async perform() {
      const { revert, built_on } = await act("revert", { id });
      const rest = built_on.length === 0 ? "" : ` Built on it: ${built_on.join(", ")}.`;
      return { id: revert, text: `undoes ${id}.${rest}`, lasting: rest !== "" };
    },
  };
}

function retry({ id }: Work): Proposal {
  return {
    title: `Retry ${id}`,
    effect: "New Work replaces it, and starts from its last verified result and commit. " +
      "Whatever waits for it then waits for the replacement.",
    async perform() {
      const { replacement } = await act("retry", { id });
      return { id: replacement, text: replacement === id ? "goes on" : `replaces ${id}` };
    },
  };
}

function extend(work: Work): Proposal {
  const { id, activations, max_activations, max_tokens, max_cost, usage } = work;
  const fields: Record<string, Field> = {};
  const offer = (name: string, kind: Field["kind"], label: string, placeholder: string): void => {
    fields[name] = { kind, label, placeholder };
  };
  const spent = `${dollars(usage.cost_usd ?? 0)} of ${dollars(max_cost ?? 0)} used`;
  offer("activations", "count", "More activations", `${activations} of ${max_activations} used`);
  if (max_tokens) offer("tokens", "count", "More tokens", `it has ${count(max_tokens)} in all`);
  if (max_cost) offer("cost_usd", "amount", "More dollars", spent);
  const why = work.blockers?.filter(({ remedy }) => remedy === "extend")
    .map(({ message }) => `It is ${withoutCommand(message)}. `).join("") ?? "";
  return {
    title: `Extend ${id}`,
    effect: `${why}With every field empty it gets 200 more activations, and as much again of ` +
      "any other budget that is used up. Otherwise it gets only what you enter.",
    fields,
    async perform(values) {
      const more = Object.fromEntries(Object.entries(values).map(([name, text]) => [name, +text!]));
      const { tokens, cost_usd, blockers } = await act("extend", { id, ...more });
      const added = [
        tokens && plural(tokens, "more token"),
        cost_usd && `${dollars(cost_usd)} more`,
      ];
      const done = joined(", with ", "is extended", ...added);
      const left = blockers?.find(({ remedy }) => remedy !== "wait");
      if (left === undefined) return { id, text: done };
      return { id, text: `${done}, but does not go on yet: ${left.message}`, lasting: true };
    },
  };
}

function cancel({ id }: Work): Proposal {
  return {
    title: `Cancel ${id}`,
    verb: "Cancel the Work",
    destructive: true,
    effect: "It ends, and its agent is stopped. What was verified stays, and Work that waits for " +
      "it stays blocked. This cannot be undone, though new Work can go on from where it ended.",
    fields: { reason: { label: "Reason", kind: "line" } },
    async perform({ reason }) {
      const { changed } = await act("cancel", { id, reason });
      return { id, text: changed ? "is cancelled" : "was cancelled already" };
    },
  };
}

function tell({ id }: Work): Proposal {
  return {
    title: `Tell ${id}`,
    verb: "Send",
    effect: "Its next Claim gets the message, and the Work does not end before one has seen it. " +
      "A message cannot be taken back.",
    fields: { text: { label: "Message", kind: "text", required: true } },
    async perform({ text = "" }) {
      const told = await act("tell", { id, text });
      return { id: told.id, text: "gets the message with its next Claim" };
    },
  };
}

function reopen({ id, land, landed }: Work): Proposal {
  return {
    title: `Reopen ${id}`,
    effect: "New Work replaces it, starts where it ended, and gets your note. Unfinished Work " +
      "that follows it waits again." +
      (landed ? ` What it landed stays on ${landed.branch}.` : "") +
      (land ? ` When it is done, its new commits land on ${land}.` : ""),
    fields: { note: { ...NOTE, required: true } },
    perform: async ({ note = "" }) => restarted(await act("reopen", { id, note })),
  };
}

function land({ id }: Work): Proposal {
  return {
    title: `Land ${id}`,
    effect: "The next run merges its commits into the branch, if the merge passes the worker's " +
      "checks. A conflict or a failure goes back to its agent.",
    fields: {
      into: { label: "Target branch", kind: "line", required: true },
      via: { label: "Through a pull request", kind: "tick" },
    },
    async perform({ into = "", via }) {
      const route = { into, via: via ? "pull-request" as const : undefined };
      const { id: newest, branch, changed } = await act("land", { id, ...route });
      return { id: newest, text: `${changed ? "is in line" : "was already bound"} for ${branch}` };
    },
  };
}

function rewind({ id }: Work, to: string, shown: string): Proposal {
  return {
    title: `Rewind ${id} to ${to}`,
    destructive: true,
    effect: (id === shown ? "" : `${id} has replaced ${shown}, and is what this acts on. `) +
      `New Work replaces it, and starts from the result and commit of ${to}. Its agent is ` +
      "stopped, and its branch moves back, with the old tip kept under a ref. To keep both, fork.",
    fields: { note: NOTE },
    perform: async ({ note }) => restarted(await act("rewind", { id, to, note })),
  };
}

function fork({ id }: Work, at: string): Proposal {
  return {
    title: `Fork ${id} at ${at}`,
    effect: `New Work starts from the result and commit of ${at}. The original is left alone.`,
    fields: {
      fork: { label: "New id", kind: "line", required: true },
      branch: {
        label: "Branch",
        kind: "line",
        placeholder: "the original's, a dash and the new id",
      },
      note: NOTE,
    },
    async perform({ fork = "", branch, note }) {
      const forked = await act("fork", { id, at, fork, branch, note });
      const where = forked.branch === undefined ? "" : `, on the branch ${forked.branch}`;
      return { id: forked.fork, text: `starts from ${at}${where}` };
    },
  };
}

function restarted({ id, replacement, paused, branch, successors }: Restarted): Outcome {
  const ended = successors.filter(({ waits }) => !waits).length;
  const sentences = [
    `replaces ${id}.`,
    paused && "It is paused.",
    branch && `The old tip of ${branch.name} is kept as ${branch.kept}.`,
    ended > 0 && `${plural(ended, "successor")} had ended, and will not run again.`,
  ];
  const lasting = branch !== undefined || ended > 0;
  return { id: replacement, text: joined(" ", ...sentences), lasting };
}
