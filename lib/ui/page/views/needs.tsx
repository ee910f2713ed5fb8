/** A card for each thing that needs a person: what it is, why, and the remedy. @module */
import type { ComponentChild, ComponentChildren, VNode } from "preact";
import type { Stats } from "../../../queue/views/stats.ts";
import type { Need, NeedKind } from "../../routes/needs.ts";
import type { Overview } from "../../routes/overview.ts";
import { PauseButton, WorkButtons } from "../kit/actions.tsx";
import type { Body } from "../kit/api.ts";
import { count, joined, plural, withoutCommand } from "../kit/format.ts";
import { prose, shell, tag, workLink } from "../kit/inline.tsx";
import { Excerpt } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { LastOutput } from "./transcript.tsx";

interface Card {
  label: string;
  /** The state whose colour it takes. */
  state: string;
  /** The id of a Work, or the name of anything else. */
  subject: { id: string } | string;
  task?: string;
  aside?: ComponentChildren;
  cause: string;
  evidence?: ComponentChild;
  advice?: string;
  command?: string;
  buttons?: ComponentChildren;
}

const MEND = "Mend the cause, then retry from its last verified state.";
const SAFE = "Its commits are safe on its own branch.";

/** For each kind: its name, the state whose colour it takes, and what to do. */
const KINDS: Record<NeedKind, [label: string, state: string, advice: string]> = {
  failed: ["delivery failed", "failed", MEND],
  exhausted: ["out of attempts", "failed", MEND],
  incompatible: ["worker changed", "blocked", "Retry it to adopt the new contract."],
  needs_approval: [
    "needs approval",
    "waiting",
    "Read its change, then approve it or send it back.",
  ],
  parked: ["parked", "blocked", "Extend it to let it go on."],
  not_landed: ["not landed", "failed", SAFE],
  target_in_use: ["not landed", "blocked", SAFE],
  paused: ["paused", "waiting", "Resume it to let it go on."],
  signal: ["signal", "waiting", "It goes on when the signal is sent."],
  abandoned: [
    "cancelled",
    "blocked",
    "Other Work waits for it. Reopen it, or cancel that Work too.",
  ],
  obstructed: ["obstructed", "blocked", "It goes on by itself once that is mended."],
};

/** A `brief` card leaves out the task and the output, which the Work's own page has in full. */
export function needCard(need: Need, { brief = false } = {}): VNode {
  const { kind, id, task, output, failed_claim, remedies, command, dependents } = need;
  const [label, state, advice] = KINDS[kind];
  const heldUp = <a href={to("graph", { id })}>holds up {count(dependents)} Work</a>;
  const review = <a class="button primary" href={to("review", { work: id })}>Review</a>;
  const last = failed_claim && <LastOutput id={id} claim={failed_claim} />;
  return card({
    label,
    state,
    subject: { id },
    ...!brief && { task, evidence: output ? <Excerpt output={output} /> : last },
    aside: [dependents > 0 && [heldUp, " · "], need.worker],
    cause: withoutCommand(need.cause),
    advice,
    command,
    buttons: [
      kind === "needs_approval" && review,
      <WorkButtons id={id} actions={remedies} usual={remedies[0]} />,
    ],
  });
}

/** The cards that are about more than one Work. */
export function queueCards({ abandoned, red_targets, stats }: Overview): VNode[] {
  const red = red_targets.map(({ branch: subject, message: cause, output }) => {
    const evidence = output && <Excerpt output={output} />;
    return card({ label: "red target", state: "failed", subject, cause, evidence });
  });
  return [...deadRunCards(abandoned), ...red, ...pauseCards(stats)];
}

/** The ledger cannot know that a run was killed, and has its Claims as under way. One card is for all. */
export function deadRunCards(claims: string[]): VNode[] {
  return claims.length === 0 ? [] : [card({
    label: "run gone",
    state: "failed",
    subject: plural(claims.length, "Claim"),
    cause: "The run that had them has died, or is long past its deadline.",
    advice: "The next run recovers what they left, and goes on.",
    command: "reprise run",
  })];
}

/** What stays paused in a queue until a person resumes it, or is held for a day or more. */
export function pauseCards({ paused, workers }: Stats): VNode[] {
  const held = workers.filter((worker) => worker.needs_person).map(({ name, reason }) => ({
    ...pause(`worker ${name}`, withoutCommand(reason!.message), { worker: name }),
    ...reason!.code === "worker_held" &&
      { label: "usage limit", advice: "Wait, or raise the limit with the provider and resume." },
  }));
  return [
    paused.grants && pause("the queue", "No Work starts. What is running finishes its Claim.", {}),
    paused.admission && pause("admission", "The queue takes no new Work.", { admission: true }),
    ...held,
  ].filter((one) => one !== false).map(card);
}

function pause(subject: string, cause: string, target: Body<"resume">): Card {
  const flags = [target.worker && `--worker ${target.worker}`, target.admission && "--admission"];
  const command = joined(" ", "reprise resume", ...flags);
  const buttons = <PauseButton action="resume" {...target}>Resume</PauseButton>;
  return { label: "paused", state: "waiting", subject, cause, command, buttons };
}

function card(
  { label, state, subject, task, aside, cause, evidence, advice, command, buttons }: Card,
): VNode {
  const isWork = typeof subject === "object";
  const key = isWork ? subject.id : `${label}\n${subject}`;
  return (
    <article key={key} class="card panel" data-state={state} data-row>
      <header class="row">
        {tag(label)}
        {isWork ? workLink(subject.id) : <strong>{subject}</strong>}
        <span class="soft when">{aside}</span>
      </header>
      {task && <p class="task">{task}</p>}
      <p class="cause">{prose(cause)}</p>
      {evidence}
      <footer class="row">
        <p class="soft">{advice} {shell(command)}</p>
        <div class="buttons">{buttons}</div>
      </footer>
    </article>
  );
}
