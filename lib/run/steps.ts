/** The values of the pipeline after its Plan, and the steps by which a kind of plan makes them. @module */

import type { Workspace } from "../host/workspace.ts";
import type { DispatchRequest } from "../outputs/tool.ts";
import type { Cancellation, CommitSource, Settled } from "../ports/delivery.ts";
import type { Clock } from "../protocol/clock.ts";
import type {
  CheckVerdict,
  ClaimId,
  ClaimView,
  Flag,
  GitOid,
  JsonObject,
  Run,
  UsageOp,
} from "../protocol/types/mod.ts";
import type { Command } from "../queue/request.ts";
import { secretsInFiles } from "../safeguards/secrets.ts";
import type { Effect } from "./effects.ts";
import type { Launch, Launcher, RunEnd } from "./launchers/port.ts";
import { openMeter, type RunUsage } from "./meter.ts";
import type { Plan } from "./plan.ts";
import type { Runtime } from "./runtime.ts";

/** A dispatch in the hands of a process. */
export interface Job {
  runtime: Runtime;
  /** Absent if this process is to run neither the worker's agent nor its checks. */
  launcher?: Launcher;
  /** Ends the agent, a check or a wait. Its reason is the cancellation to record. */
  signal: AbortSignal;
  slot?: Slot;
  /** In a process that cannot renew its dispatch: when the agent's turns must end, by `elapsed()`. */
  untilMs?: number;
}

/** A job whose process may write the dispatch's end to the ledger. */
export interface HeldJob extends Job {
  /** The run that the dispatch is bound to. */
  run: Run;
}

/** The room that a dispatch takes up in the process that launched it. */
export interface Slot {
  /** Whether other dispatches have run beside this one. */
  isShared: boolean;
  /**
   * Called when the dispatch's last requests are on their way, so that a grant can join their Git
   * commit. `requests` are the grants that the worker asked for.
   */
  free(requests: DispatchRequest[]): void;
}

/** What the untrusted part of an activation hands back. An agent could have altered any of it. */
export interface Outcome extends RunEnd {
  /** Where the agent's commits are, if it had a checkout. */
  source?: CommitSource;
  /** What all the turns of the agent used. Absent if no engine was launched. */
  used?: RunUsage;
  /** The flags that the agent has been told of, and so is not continued for again. */
  told?: Flag[];
  /** Whether the agent could go on later as itself. */
  resumable?: boolean;
  /** Present if it can do so on another runner: what the ledger is to keep for that one. */
  handover?: JsonObject;
}

/** What a Claim would deliver, as far as checks judge it. */
export interface Candidate {
  claim: ClaimView;
  /** These two decide which checks apply. */
  outcome: "yielded" | "completed";
  outputs: unknown[];
  /** A commit in the Claim's repository. Without one, the checks run on the Claim's start. */
  change?: { commit: GitOid; tree: GitOid };
  result?: JsonObject;
}

/** What trusted code has made of an outcome. Each kind of plan adds what its delivery needs. */
export interface Intake {
  candidates: Candidate[];
  /** What was found without running a check. It is added to the verdicts. */
  findings?: Record<ClaimId, Omit<Checked, "verdicts">>;
}

/** What the checks made of one Claim. */
export interface Checked {
  /** Those of every round, oldest first. */
  verdicts: CheckVerdict[];
  /** What cancels the Claim even though it finished: a check failed or could not be run, or its push is unfit. */
  rejection?: Cancellation;
  /** Its return failed only checks that say whether the job is done, and becomes a yield. */
  yields?: true;
  /** What is doubtful about a return that passed. */
  flags?: Flag[];
}

/** What the checks made of each Claim that they have seen. */
export type Verdicts = Record<ClaimId, Checked>;

/** All that a delivery is decided from. */
export interface Evaluation<Taken extends Intake = Intake> {
  outcome: Outcome;
  intake: Taken;
  verdicts: Verdicts;
}

/** A Claim that is about to end. */
export interface EndingClaim {
  claim: ClaimView;
  /** What the run used for it, which goes into the same line as its ending. */
  usage?: UsageOp;
}

/** What publication is to do for one Claim. A delivery is a list of these. */
export interface Ending extends EndingClaim {
  kind: "finished" | "asked" | "suspended" | "cancelled";
  /** Why it is cancelled, if it is. */
  cause?: Cancellation["cause"];
  /** The request that records it. */
  command: Command;
  /** What is delivered once that request has been accepted. */
  effects: Effect[];
  /** The grants that its worker asked for. */
  next: DispatchRequest[];
}

/** A plan whose turn has come, and the verdicts that were reached while it waited. */
export interface Ready<Kind extends Plan> {
  plan: Kind;
  verdicts: Verdicts;
}

/** What differs between the kinds of plan. The driver in `pipeline.ts` calls these in order. */
export interface Steps<Kind extends Plan = Plan, Taken extends Intake = Intake> {
  /** Waits for whatever must come first, and runs checks meanwhile if this process `judges`. */
  awaitTurn?(job: Job, plan: Kind, judges: boolean): Promise<Ready<Kind>>;
  /** Runs the untrusted part. */
  run(host: Host, plan: Kind): Promise<Outcome>;
  /** Checks the outcome with trusted code, and finds what the checks are to judge. */
  takeIn(job: Job, plan: Kind, outcome: Outcome): Promise<Taken>;
  /** Has the untrusted part answer verdicts that reject it. Undefined means that it will not. */
  mend?(host: Host, outcome: Outcome, verdicts: Verdicts): Promise<Outcome | undefined>;
  /** Decides how each Claim ends. It writes nothing to the ledger, and has no effect outside. */
  decide(job: Job, plan: Kind, evaluation: Evaluation<Taken>): Promise<Ending[]>;
  /** After a mishap, puts what was finished where the Work's next Claim will find it. */
  leaveForNext?(job: Job, plan: Kind, of: Evaluation<Taken>): Promise<void>;
  /** Saves what was not delivered. With `later`, the Claim or its delivery is still open. */
  keep?(job: Job, plan: Kind, of: Evaluation<Taken>, settled: Settled | "later"): Promise<void>;
}

/** This machine, as the place where one activation's untrusted programs run. */
export interface Host extends Launch, Pick<Job, "untilMs">, Disposable {}

/** Nothing is made until a program needs it. Disposing of a host ends what `setup` left running. */
export function openHost({ runtime, launcher, signal, untilMs }: Job, { snapshot }: Plan): Host {
  const { workspaces } = runtime;
  const meter = openMeter(runtime, snapshot.claims);
  if (launcher?.worker.localFiles !== undefined) {
    const secrets = secretsInFiles(workspaces.readLocalFiles(launcher.worker.localFiles));
    for (const secret of secrets) (launcher.secrets ??= new Map()).set(...secret);
  }
  let made: Workspace | undefined;
  return {
    runtime,
    launcher: snapshot.engine && launcher?.withEngine?.(snapshot.engine) || launcher!,
    snapshot,
    signal,
    meter,
    untilMs,
    workspace: () =>
      made ??= workspaces.ensure(snapshot.assignment.dispatch_id, snapshot.worker_agent_id),
    [Symbol.dispose](): void {
      meter.close();
      if (made?.services) workspaces.stopAgent(made);
    },
  };
}

/** How long a step may take, and what it means when it takes longer. */
export interface TimeLimit {
  ms: number;
  exceeded: Cancellation;
}

/**
 * Runs `step` with a signal that aborts when `outer` does, or when its time is up. Either way the
 * signal's reason is the {@link Cancellation} to record.
 */
export async function withinTime<T>(
  clock: Clock,
  outer: AbortSignal,
  { ms, exceeded }: TimeLimit,
  step: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const ended = new AbortController();
  const forward = (): void => stop.abort(outer.reason);
  if (outer.aborted) forward();
  outer.addEventListener("abort", forward);
  clock.sleep(ms, ended.signal).then(() => {
    if (!ended.signal.aborted) stop.abort(exceeded);
  });
  try {
    return await step(stop.signal);
  } finally {
    outer.removeEventListener("abort", forward);
    ended.abort(null);
  }
}

/**
 * Like `Promise.all`, but it waits for the rest before it rejects. A dispatch whose task has ended
 * is taken for abandoned, so no part of that task may still be at work.
 */
export async function together<T>(steps: Promise<T>[]): Promise<T[]> {
  if (steps.length > 1) await Promise.allSettled(steps);
  return Promise.all(steps);
}
