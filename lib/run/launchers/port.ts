import type { Workspace } from "../../host/workspace.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import type { RepriseError } from "../../protocol/errors.ts";
import type { QueueView, Snapshot } from "../../protocol/types/mod.ts";
import type { Placeholders } from "../../workers/engine.ts";
import type { FileWorker } from "../../workers/file.ts";
import type { ContinuationReason } from "../../workers/prompt/with_tools.ts";
import type { Worker } from "../../workers/worker.ts";
import type { Meter } from "../meter.ts";
import type { Runtime } from "../runtime.ts";

/** One start or continuation of an agent. */
export interface Launch {
  runtime: Runtime;
  launcher: Launcher;
  /** In an epoch above zero, the agent continues after a gate. */
  snapshot: Snapshot;
  /** The dispatch's workspace, which is made on first use. */
  workspace(): Workspace;
  /** Ends the agent: its time is up, its Claim is gone, or the run was interrupted. */
  signal: AbortSignal;
  meter: Meter;
  /** Present if the agent has already had a turn in this run, which left these intents. */
  continuation?: { reason: ContinuationReason; intents: unknown[] };
}

export type EngineLaunch = Launch & { project: Project; worker: FileWorker };

/** Whether the agent goes on from an earlier turn, of this run or from before a gate. */
export function isResumed({ snapshot, continuation }: Launch): boolean {
  return snapshot.epoch > 0 || continuation !== undefined;
}

/** Runs the agents of one worker. */
export interface Launcher {
  worker: Worker;
  /** Whether the same agent can go on after a gate, or after a failed check. */
  resumable: boolean;
  /** Whether a failed `when: complete` check turns a return into a yield, and rejects nothing. */
  yieldsUntilDone?: boolean;
  /** Whether it lists the queue itself when a call needs that. Most functions never look at it. */
  listsQueueOnDemand?: boolean;
  /** Why no agent, or no landing, can start here. It is asked before any Claim is spent on it. */
  problem(of?: "agent" | "landing"): Promise<RepriseError | undefined> | undefined;
  /** The same, as found by starting its programs. That takes seconds, so it is done once Work waits. */
  dryRun?(signal: AbortSignal): Promise<RepriseError | undefined>;
  /** The launcher for one of the worker's several engines. */
  withEngine?(name: string): Launcher;
  /** What the placeholders in the worker's commands stand for. A function has none. */
  placeholders?(launch: Launch): Placeholders;
  /** Why an agent that has ended should be given one more turn, if it should. */
  reminder?(launch: Launch, end: RunEnd): ContinuationReason | undefined;
  /** Whether the server of its tools died during the agent's last turn. A function has none. */
  hasLostTools?(launch: Launch): boolean;
  /** The credentials that its agents are given. A login that is lent to one is added. */
  secrets?: Map<string, string>;
  /** Resolves once the agent has ended. */
  launch(launch: Launch): Promise<RunEnd>;
}

/** How one turn of an agent ended. */
export interface RunEnd {
  /** The agent's tool calls, as it left them. */
  intents: unknown[];
  /** What cancels a Claim that the agent neither finished nor stopped at a gate. */
  failure?: Cancellation;
  /** The last that it said outside its calls, which is all the reason that some agents give. */
  last_words?: string;
  /** The listing that those calls were checked against, if the launcher made it on demand. */
  queue?: QueueView;
}

export function failedRun(failure: Cancellation): RunEnd {
  return { intents: [], failure };
}
