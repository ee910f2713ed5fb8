/** A card for each thing that needs a person: what it is, why, and the remedy. @module */
import type { ComponentChildren, VNode } from "preact";
import type { Stats } from "../../../queue/views/stats.ts";
import type { Need, NeedKind } from "../../views/standing.ts";
import { PauseButton, WorkButtons } from "../actions.tsx";
import { count } from "../format.ts";
import { type Parent, Prose, WorkLink } from "../parts.tsx";
import { to } from "../route.ts";

/** Something that is paused, other than one Work. */
export interface Pause {
  subject: string;
  cause: string;
  command: string;
  worker?: string;
  admission?: boolean;
  /** Whether a usage limit is the cause. */
  held?: boolean;
}

const OUTPUT_LINES = 5;

/** For each kind: its name, the state whose colour it takes, and what to do. */
const KINDS: Record<NeedKind, [label: string, state: string, advice: string]> = {
  failed: ["delivery failed", "failed", "Mend the cause, then retry from its last verified state."],
  exhausted: [
    "out of attempts",
    "failed",
    "Mend the cause, then retry from its last verified state.",
  ],
  incompatible: ["worker changed", "blocked", "Retry it to adopt the new contract."],
  parked: ["parked", "blocked", "Extend it to let it go on."],
  not_landed: ["not landed", "failed", "Its commits are safe on its own branch."],
  target_in_use: ["not landed", "blocked", "Its commits are safe on its own branch."],
  paused: ["paused", "waiting", "Resume it to let it go on."],
  abandoned: [
    "cancelled",
    "blocked",
    "Other Work waits for it. Reopen it, or cancel that Work too.",
  ],
  obstructed: ["obstructed", "blocked", "It goes on by itself once that is mended."],
};

/** A `brief` card leaves out the output, which the Work's own page has in full. */
export function NeedCard({ need, brief }: { need: Need; brief?: boolean }): VNode {
  const { kind, id, worker, cause, output, remedies, command, dependents } = need;
  const [label, state, advice] = KINDS[kind];
  return (
    <Card
      state={state}
      label={label}
      subject={<WorkLink id={id} />}
      aside={
        <>
          {dependents > 0 && (
            <>
              <a href={to("graph", { id })}>holds up {count(dependents)} Work</a>
              {" · "}
            </>
          )}
          {worker}
        </>
      }
      cause={withoutCommand(cause)}
      advice={advice}
      command={command}
      buttons={<WorkButtons id={id} actions={remedies} usual={remedies[0]} />}
    >
      {!brief && output && (
        <pre class="output panel">{output.trimEnd().split("\n").slice(-OUTPUT_LINES).join("\n")}</pre>
      )}
    </Card>
  );
}

/** What stays paused in a queue until a person resumes it, or is held for a day or more. */
export function pausesOf({ paused, workers }: Stats): Pause[] {
  const stopped = workers.filter((worker) => worker.needs_person);
  const pauses: Pause[] = stopped.map(({ name, reason }) => ({
    held: reason!.code === "worker_held",
    subject: `worker ${name}`,
    cause: withoutCommand(reason!.message),
    command: `reprise resume --worker ${name}`,
    worker: name,
  }));
  if (paused.admission) {
    const command = "reprise resume --admission";
    pauses.unshift({
      subject: "admission",
      cause: "The queue takes no new Work.",
      command,
      admission: true,
    });
  }
  if (paused.grants) {
    const cause = "No Work starts. What is running finishes its Claim.";
    pauses.unshift({ subject: "the queue", cause, command: "reprise resume" });
  }
  return pauses;
}

export function PauseCard({ subject, cause, command, worker, admission, held }: Pause): VNode {
  return (
    <Card
      state="waiting"
      label={held ? "usage limit" : "paused"}
      subject={<strong>{subject}</strong>}
      cause={cause}
      advice={held ? "Wait, or raise the limit with the provider and resume." : undefined}
      command={command}
      buttons={
        <PauseButton action="resume" worker={worker} admission={admission}>Resume</PauseButton>
      }
    />
  );
}

interface CardProps extends Parent {
  state: string;
  label: string;
  subject: VNode;
  aside?: ComponentChildren;
  cause: string;
  advice?: string;
  command?: string;
  buttons: VNode;
}

function Card(
  { state, label, subject, aside, cause, advice, command, buttons, children }: CardProps,
): VNode {
  return (
    <article class="card panel" data-state={state} data-row>
      <header>
        <span class="tag">{label}</span>
        {subject}
        <span class="soft when">{aside}</span>
      </header>
      <p class="cause">
        <Prose text={cause} />
      </p>
      {children}
      <footer>
        <p class="soft">{advice} {command && <code class="command">{command}</code>}</p>
        <div class="buttons">{buttons}</div>
      </footer>
    </article>
  );
}

/** A reason may end with the command that mends it, which a card gives apart. */
function withoutCommand(message: string): string {
  return message.replace(/(;|, and) `reprise [^`]*` [a-z ]+$/, "");
}
