/** The buttons that change the queue. Each asks first, unless its action is easily undone. @module */
import type { VNode } from "preact";
import type { Restarted } from "../../../api/replies.ts";
import type { WorkAction } from "../../routes/needs.ts";
import { reader, type Replies } from "./api.ts";
import { act, type Field, type Outcome, performNow, type Proposal, propose } from "./dialog.tsx";
import { count, dollars, plural, withoutCommand } from "./format.ts";
import { Button, LinkButton, type Parent } from "./parts.tsx";
import { useWritable } from "./scene.ts";

type Work = Replies["show"];

interface Button {
  label: string;
  press(id: string): void;
}

const BUTTONS: Record<WorkAction, Button> = {
  retry: asking("Retry", retry),
  hasten: immediate("Try now", "retry", "goes on with the next grant"),
  land: asking("Land", land),
  tell: asking("Tell", tell),
  reopen: asking("Reopen", reopen),
  pause: immediate("Pause", "pause", "is paused, and starts no further Claim"),
  resume: immediate("Resume", "resume", "is no longer paused"),
  extend: asking("Extend", extend),
  cancel: asking("Cancel", cancel),
};

function asking(label: string, proposal: (work: Work) => Proposal): Button {
  return { label, press: (id) => propose(newest(id).then(proposal)) };
}

/** The library acts on the newest replacement of a Work, so that is what a dialog must describe. */
async function newest(id: string): Promise<Work> {
  const work = await reader(undefined)("show", { id });
  return work.superseded_by === undefined ? work : newest(work.superseded_by);
}

function immediate(label: string, action: "retry" | "pause" | "resume", text: string): Button {
  return {
    label,
    press: (id) => performNow(() => act(action, { id }).then(() => ({ id, text }))),
  };
}

/** A button for each action on a Work. That of `usual` stands out. */
export function WorkButtons(
  { id, actions, usual }: { id: string; actions: WorkAction[]; usual?: WorkAction },
): VNode | null {
  if (!useWritable()) return null;
  return (
    <>
      {actions.map((action) => (
        <Button
          key={action}
          usual={action === usual && action !== "cancel"}
          onClick={() => BUTTONS[action].press(id)}
        >
          {BUTTONS[action].label}
        </Button>
      ))}
    </>
  );
}

/** The verdicts on a change. They act on `work` as it is shown, and not on any later state of it. */
export function VerdictButtons({ work }: { work: Work }): VNode | null {
  if (!useWritable() || work.superseded_by !== undefined) return null;
  const isHeld = work.blockers?.some(({ remedy }) => remedy === "approve");
  const verdicts = [
    isHeld && { key: "a", label: "Approve", proposal: approve },
    (isHeld || work.state === "done") &&
    { key: "s", label: "Send back", proposal: isHeld ? sendBack : reopen },
    work.state === "done" && work.landed && !work.revert &&
    { key: "r", label: "Revert", proposal: revert },
  ].filter((verdict) => typeof verdict === "object");
  return (
    <>
      {verdicts.map(({ key, label, proposal }) => (
        <Button
          key={key}
          usual={key === "a"}
          data-shortcut={key}
          title={`Key: ${key}`}
          onClick={() => propose(proposal(work))}
        >
          {label}
        </Button>
      ))}
    </>
  );
}

/** The ways to go on from a verified Claim. What has landed cannot be rewound. */
export function ClaimButtons(
  { id, claim, landed }: { id: string; claim: string; landed: boolean },
): VNode | null {
  if (!useWritable()) return null;
  return (
    <span class="buttons">
      {!landed && (
        <LinkButton onClick={() => propose(newest(id).then((work) => rewind(work, claim, id)))}>
          Rewind to here
        </LinkButton>
      )}
      <LinkButton onClick={() => propose(newest(id).then((work) => fork(work, claim)))}>
        Fork from here
      </LinkButton>
    </span>
  );
}

/** Pauses or resumes a worker, admission, or else the queue's grants. */
export function PauseButton(
  { action, worker, admission, children }:
    & { action: "pause" | "resume"; worker?: string; admission?: boolean }
    & Parent,
): VNode | null {
  if (!useWritable()) return null;
  const what = worker === undefined ? admission ? "admission" : "the queue" : `worker ${worker}`;
  const perform = async (): Promise<Outcome> => {
    await act(action, { worker, admission });
    return { text: `${action === "pause" ? "Paused" : "Resumed"} ${what}` };
  };
  const press = (): Promise<void> => performNow(perform);
  return <Button usual={action === "resume"} onClick={press}>{children}</Button>;
}

const NOTE: Field = { name: "note", label: "Note for the agent", kind: "text" };

function approve({ id, returned, pin, land, via }: Work): Proposal {
  return {
    title: `Approve ${id}`,
    verb: "Approve",
    effect: pin === undefined
      ? "It delivered no commit, so it is done at once, and the Work that waits for it goes on."
      : `The next run ${via ? "proposes" : "lands"} commit ${pin.commit.slice(0, 10)} ${
        via ? "for" : "on"
      } ${land}. ` +
        "The approval holds for that change alone.",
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
    fields: [{ ...NOTE, required: true }],
    async perform({ note = "" }) {
      return { id: (await act("tell", { id, text: note })).id, text: "goes back to its agent" };
    },
  };
}

function revert({ id, landed }: Work): Proposal {
  return {
    title: `Revert ${id}`,
    verb: "Revert",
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
    verb: "Retry",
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
  const used = (name: string, kind: Field["kind"], noun: string, amounts: string): Field => (
    { name, kind, label: `More ${noun}`, placeholder: amounts }
  );
  const why = work.blockers?.filter(({ remedy }) => remedy === "extend")
    .map(({ message }) => `It is ${withoutCommand(message)}. `).join("") ?? "";
  return {
    title: `Extend ${id}`,
    verb: "Extend",
    effect: `${why}With every field empty it gets 200 more activations, and as much again of ` +
      "any other budget that is used up. Otherwise it gets only what you enter.",
    fields: [
      used("activations", "count", "activations", `${activations} of ${max_activations} used`),
      max_tokens && used("tokens", "count", "tokens", `it has ${count(max_tokens)} in all`),
      max_cost &&
      used(
        "cost_usd",
        "amount",
        "dollars",
        `${dollars(usage.cost_usd ?? 0)} of ${dollars(max_cost)} used`,
      ),
    ].filter((field) => typeof field === "object"),
    async perform(values) {
      const more = Object.entries(values).map(([name, text]) => [name, Number(text)]);
      const { tokens, cost_usd, blockers } = await act("extend", {
        id,
        ...Object.fromEntries(more),
      });
      const added = [
        tokens && plural(tokens, "more token"),
        cost_usd && `${dollars(cost_usd)} more`,
      ];
      const done = ["is extended", ...added].filter(Boolean).join(", with ");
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
    fields: [{ name: "reason", label: "Reason", kind: "line" }],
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
    fields: [{ name: "text", label: "Message", kind: "text", required: true }],
    async perform({ text = "" }) {
      const told = await act("tell", { id, text });
      return { id: told.id, text: "gets the message with its next Claim" };
    },
  };
}

function reopen({ id, land, landed }: Work): Proposal {
  return {
    title: `Reopen ${id}`,
    verb: "Reopen",
    effect: "New Work replaces it, starts where it ended, and gets your note. Unfinished Work " +
      "that follows it waits again." +
      (landed ? ` What it landed stays on ${landed.branch}.` : "") +
      (land ? ` When it is done, its new commits land on ${land}.` : ""),
    fields: [{ ...NOTE, required: true }],
    perform: async ({ note = "" }) => restarted(await act("reopen", { id, note })),
  };
}

function land({ id }: Work): Proposal {
  return {
    title: `Land ${id}`,
    verb: "Land",
    effect: "The next run merges its commits into the branch, if the merge passes the worker's " +
      "checks. A conflict or a failure goes back to its agent.",
    fields: [
      { name: "into", label: "Target branch", kind: "line", required: true },
      { name: "via", label: "Through a pull request", kind: "tick" },
    ],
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
    verb: "Rewind",
    destructive: true,
    effect: (id === shown ? "" : `${id} has replaced ${shown}, and is what this acts on. `) +
      `New Work replaces it, and starts from the result and commit of ${to}. Its agent is ` +
      "stopped, and its branch moves back, with the old tip kept under a ref. To keep both, fork.",
    fields: [NOTE],
    perform: async ({ note }) => restarted(await act("rewind", { id, to, note })),
  };
}

function fork({ id }: Work, at: string): Proposal {
  return {
    title: `Fork ${id} at ${at}`,
    verb: "Fork",
    effect: `New Work starts from the result and commit of ${at}. The original is left alone.`,
    fields: [
      { name: "fork", label: "New id", kind: "line", required: true },
      {
        name: "branch",
        label: "Branch",
        kind: "line",
        placeholder: "the original's, a dash and the new id",
      },
      NOTE,
    ],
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
  return {
    id: replacement,
    text: sentences.filter(Boolean).join(" "),
    lasting: branch !== undefined || ended > 0,
  };
}
