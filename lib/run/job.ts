/** What the steps of the pipeline share: their job, the values that they hand on, and this machine. @module */

import { dirname } from "node:path";
import type { SetupProgram } from "../host/programs.ts";
import type { Workspace } from "../host/workspace.ts";
import type { DispatchRequest, StagedOutput } from "../outputs/staged.ts";
import type { Cancellation, CommitSource } from "../ports/delivery.ts";
import { toDetail } from "../protocol/text.ts";
import type {
  CheckVerdict,
  ClaimId,
  ClaimView,
  Flag,
  GitOid,
  JsonObject,
  Run,
} from "../protocol/types/mod.ts";
import { secretsInFiles } from "../safeguards/secrets.ts";
import type { Launch, Launcher, RunEnd } from "./launchers/port.ts";
import { Meter, type RunUsage } from "./meter.ts";
import type { Plan } from "./plan.ts";
import type { Runtime } from "./runtime.ts";

/** A dispatch in the hands of a process. */
export interface Job {
  runtime: Runtime;
  /** Absent if this process is to run neither the worker's agent nor its checks. */
  launcher?: Launcher;
  /** Ends the agent, a check or a wait. Its reason is the cancellation to record. */
  signal: AbortSignal;
  /** In a process that cannot renew its dispatch: when turns and waits must end, by `elapsed()`. */
  untilMs?: number;
}

/** A job whose process may write the dispatch's end to the ledger. */
export interface HeldJob extends Job {
  /** The run that the dispatch is bound to. */
  run: Run;
  slot?: Slot;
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
  outputs: StagedOutput[];
  /** A commit in the Claim's repository. Without one, the checks run on the Claim's start. */
  change?: { commit: GitOid; tree: GitOid };
  result?: JsonObject;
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

/** A rejection, in the form in which it can travel to another process. */
export function rejecting({ cause, detail }: Cancellation): Pick<Checked, "rejection"> {
  return { rejection: { cause, detail: detail && toDetail(detail) } };
}

export function mapChecked(all: Verdicts, change: (one: Checked) => Checked): Verdicts {
  return Object.fromEntries(Object.entries(all).map(([claim, one]) => [claim, change(one)]));
}

/** What another process has done already. */
export interface Carried {
  outcome?: Outcome;
  /** The verdicts that are believed for the candidates which are found here. */
  verdicts?(candidates: Candidate[]): Verdicts;
}

/** This machine, as the place where the untrusted programs of a plan run. */
export interface Host extends Launch, Pick<Job, "untilMs">, Disposable {
  plan: Plan;
}

/** Nothing is made until a program needs it. Disposing of a host ends what `setup` left running. */
export function openHost({ runtime, launcher, signal, untilMs }: Job, plan: Plan): Host {
  const { workspaces } = runtime;
  const { snapshot } = plan;
  const meter = new Meter(runtime, snapshot.claims);
  if (launcher?.worker.localFiles !== undefined) {
    const secrets = secretsInFiles(workspaces.readLocalFiles(launcher.worker.localFiles));
    for (const secret of secrets) (launcher.secrets ??= new Map()).set(...secret);
  }
  let made: Workspace | undefined;
  return {
    runtime,
    launcher: snapshot.engine && launcher?.withEngine?.(snapshot.engine) || launcher!,
    plan,
    snapshot,
    signal,
    meter,
    untilMs,
    workspace: () =>
      made ??= workspaces.ensure(snapshot.assignment.dispatch_id, snapshot.worker_agent_id),
    [Symbol.dispose](): void {
      for (const index of snapshot.claims.keys()) meter.tell(index, { ended: true });
      if (made?.services) workspaces.stopAgent(made);
    },
  };
}

/** Runs the worker's `setup`, on time that is not the agent's, and says why it failed if it did. */
export async function runSetup(
  host: Host,
  where: Pick<SetupProgram, "dir" | "purpose" | "watch">,
): Promise<Cancellation | undefined> {
  const { runtime, launcher, launcher: { worker: { setup } } } = host;
  if (setup === undefined) return;
  // A check must not find what the agent left beside its own directory.
  const values = { ...launcher.placeholders?.(host), workspace: dirname(where.dir) };
  const detail = `setup was still running after ${setup.timeoutMs / 1000} s`;
  using limited = withinTime(host, setup.timeoutMs, { cause: "setup_failed", detail });
  const failure = await runtime.programs.setUp(limited, { ...where, setup, values });
  if (limited.signal.aborted) return limited.signal.reason;
  return failure &&
    { cause: failure.isBadLuck ? "bad_luck" : "setup_failed", detail: failure.detail };
}

/** The job with a signal that also aborts after `ms`, with the reason `exceeded`. */
export function withinTime<Of extends Job>(
  job: Of,
  ms: number,
  exceeded: Cancellation,
): Of & Disposable {
  const [stop, ended] = [new AbortController(), new AbortController()];
  const forward = (): void => stop.abort(job.signal.reason);
  if (job.signal.aborted) forward();
  job.signal.addEventListener("abort", forward);
  job.runtime.clock.sleep(ms, ended.signal).then(() => {
    if (!ended.signal.aborted) stop.abort(exceeded);
  });
  return {
    ...job,
    signal: stop.signal,
    [Symbol.dispose](): void {
      job.signal.removeEventListener("abort", forward);
      ended.abort(null);
    },
  };
}

/**
 * Like `Promise.all`, but it waits for the rest before it rejects. A dispatch whose task has ended
 * is taken for abandoned, so no part of that task may still be at work.
 */
export async function together<T>(steps: Promise<T>[]): Promise<T[]> {
  if (steps.length > 1) await Promise.allSettled(steps);
  return Promise.all(steps);
}
