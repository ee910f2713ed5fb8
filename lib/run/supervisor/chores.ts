/** What a supervisor does now and then, apart from granting and recovering. @module */

import { isRepriseError } from "../../protocol/errors.ts";
import { timestamp } from "../../protocol/time.ts";
import type { Operation, Subject } from "../../protocol/types/mod.ts";
import { isRetryDue } from "../../queue/operations/observation.ts";
import { proposed, redTargets, watches, workAt } from "../../queue/state/tables.ts";
import { type GateView, listOpenGates } from "../../queue/views/gates.ts";
import { warn } from "../events.ts";
import { applying, type Runtime, write } from "../runtime.ts";
import type { Supervision } from "./tasks.ts";

/** A forge limits requests by the hour. */
const FORGE_INTERVAL_MS = 30_000;

/** Puts a question to someone. The signal aborts if the gate closes meanwhile. Undefined leaves it open. */
export type AskPerson = (gate: GateView, signal: AbortSignal) => Promise<string | undefined>;

/** Returns a step that starts the chores on the forge whose time has come. */
export function forgeChores({ runtime, tasks }: Supervision): () => Promise<void> {
  let followed = new Set<string>();
  return async () => {
    if (runtime.forge !== undefined && tasks.isDue("forge", FORGE_INTERVAL_MS)) {
      tasks.start("forge", async () => {
        await observe(runtime, ["issue", "pull_request"]);
        await mirror(runtime);
      });
    }
    if (tasks.has("pull requests")) return;
    const returns = await runtime.ledger.read((state) =>
      Array.from(proposed.values(state), (position) => {
        const { returned, lacks, phase } = workAt(state, position);
        return `${position} ${returned} ${lacks} ${["done", "cancelled"].includes(phase.kind)}`;
      })
    );
    // A new return is proposed at once, since the run may be about to end.
    const isNew = returns.some((one) => !followed.has(one));
    if (returns.length === 0 || !tasks.isDue("pull requests", FORGE_INTERVAL_MS) && !isNew) return;
    followed = new Set(returns);
    tasks.start("pull requests", async () => await runtime.followPullRequests?.());
  };
}

/** Reads what Work waits for outside the ledger, and records whatever has changed. */
export async function observe(runtime: Runtime, kinds: Subject["kind"][]): Promise<void> {
  const { ledger, branches, forge } = runtime;
  const operations: Operation[] = kinds.includes("branch") ? await dueRetries(runtime) : [];
  const watched = await ledger.read((state) => watches.values(state).toArray());
  for (const { subject, state: before } of watched) {
    if (!kinds.includes(subject.kind)) continue;
    const state = subject.kind === "branch"
      ? await branches.isFree(subject.name).catch(unreadable) ? "ready" : before
      : await forge?.observe(subject) ?? "unknown";
    if (state !== before) operations.push({ type: "Observation", subject, state });
  }
  if (operations.length > 0) await write(runtime, "reconciler", applying(operations));
}

/** The red targets that have moved, or whose pause is over. */
async function dueRetries({ ledger, branches, clock }: Runtime): Promise<Operation[]> {
  const operations: Operation[] = [];
  for (const red of await ledger.read((state) => redTargets.values(state).toArray())) {
    const tip = await branches.tipOf(red.branch).catch(unreadable);
    if (tip === false) continue;
    const isDue = await ledger.read((state) => isRetryDue(state, red, tip, timestamp(clock.now())));
    if (isDue) operations.push({ type: "TargetRetry", branch: red.branch, tip });
  }
  return operations;
}

/** A branch that cannot be read stays as it was, and is read again the next time. */
function unreadable(error: unknown): false {
  if (isRepriseError(error, "remote_unreachable")) return false;
  throw error;
}

/** Brings backing Issues in line with the ledger. Nothing that goes wrong there stops the queue. */
export async function mirror({ forge, ledger, emit }: Runtime): Promise<void> {
  const { warnings = [] } = await forge?.mirror(ledger) ?? {};
  for (const message of warnings) emit({ type: "warning", message });
}

/** Returns a step that puts each open gate to a person, once, and one at a time. */
export function questioner(
  { runtime, tasks, signal }: Supervision,
  ask: AskPerson,
): () => Promise<void> {
  const offered = new Set<string>();
  let current: { gate_id: string; closed: AbortController } | undefined;
  return async () => {
    const open = await runtime.ledger.read(listOpenGates);
    if (tasks.has("question")) {
      if (!open.some(({ gate_id }) => gate_id === current?.gate_id)) current?.closed.abort();
      return;
    }
    const gate = open.find(({ gate_id }) => !offered.has(gate_id));
    if (gate === undefined) return;
    const { gate_id } = gate;
    offered.add(gate_id);
    const { closed } = current = { gate_id, closed: new AbortController() };
    tasks.start("question", async () => {
      const option = await ask(gate, AbortSignal.any([closed.signal, signal]));
      if (option === undefined) return;
      const answer = { type: "GateAnswer", gate_id, source: "person", option } as const;
      await write(runtime, "producer", answer).catch((error) => {
        if (!isRepriseError(error, "gate_option", "gate_answered", "gate_closed")) throw error;
        warn(runtime, error);
      });
    });
  };
}
