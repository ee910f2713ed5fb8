/**
 * Carries the pipeline's values from one stage to the next as files. A stage believes only what
 * trusted code wrote: of what an agent's stage says, it takes nothing that a lie could gain from.
 *
 * @module
 */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { exists } from "../../git/files.ts";
import { readIntents } from "../../outputs/intents_file.ts";
import { stagedCommit } from "../../outputs/push/undelivered.ts";
import type { StagedClaim } from "../../outputs/tool.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { canonicalBytes } from "../../protocol/canonical.ts";
import { checksFor, withoutOutput } from "../../protocol/checks.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { COMMITS_DIR, INTENTS_FILE } from "../../protocol/names.ts";
import type { DispatchRecord } from "../../protocol/stored/records.ts";
import type { Assignment, Run, Snapshot } from "../../protocol/types/mod.ts";
import { writeBundle } from "../../repo/deliver/bundle.ts";
import { openDestination } from "../../repo/destination.ts";
import { writeStart } from "../../repo/kept/shelf.ts";
import { screeningOf } from "../../run/agent.ts";
import {
  type Candidate,
  type Checked,
  mapChecked,
  type Outcome,
  type Verdicts,
} from "../../run/job.ts";
import type { Launcher } from "../../run/launchers/port.ts";
import { dispatchOfGrant, type Plan, remakePlan } from "../../run/plan.ts";
import { isMendable, stagedIn } from "../../run/turns.ts";
import { loadWorker } from "../../workers/file.ts";
import { signBundle } from "../handover/undelivered.ts";
import {
  type ActivationFile,
  type Judged,
  readReport,
  REPORT_FILE,
  REPORTED_CAUSES,
  writeLines,
} from "./files.ts";
import { isDetached, type Runner } from "./open.ts";

/** A workflow hands the verdicts on in a variable, which Linux limits to 128 KiB. */
const MAX_VERDICTS_BYTES = 120_000;

/** These are believed, since any engine may stop its own worker by its exit status. */
const ENGINE_CAUSES = ["usage_limit", "bad_key", "empty_account", "budget_spent"];

const NO_VERDICT = {
  cause: "late_bad_luck",
  detail:
    "the job that runs the checks gave no verdict; if there is no such job, run `reprise compile`",
} as const;

/** Makes the plan again from the ledger, so that nothing which the agent's job wrote is part of it. */
export async function readPlan(
  runner: Runner,
  { assignment, checkout, finished_in }: ActivationFile,
): Promise<{ plan: Plan; run: Run }> {
  const run = await runOf(runner, assignment, "bound");
  const plan = await remakePlan(runner.runtime, assignment, run, checkout);
  const { checkout_ref, replaces } = plan.snapshot.claims[0]!;
  const pin = plan.kind === "agent" ? checkout_ref ?? replaces?.checkout_ref : undefined;
  if (pin !== undefined && checkout !== undefined && checkout.commit !== pin.commit) {
    const message = `The activation does not start from the pinned commit ${pin.commit}`;
    throw new RepriseError("assignment_invalid", message);
  }
  return { plan: plan.kind === "agent" ? { ...plan, finishedIn: finished_in } : plan, run };
}

/**
 * The run that this process is a part of. Outside a job it is the one that `reprise dispatch` made
 * up, which names no process, so only the dispatch's state keeps a stage from being run twice.
 */
export async function runOf(
  { runtime, job, actions }: Runner,
  assignment: Assignment,
  expected: DispatchRecord["state"],
): Promise<Run> {
  if (actions && job === undefined) {
    throw new RepriseError("usage", "This stage takes --actions only in a job of GitHub Actions");
  }
  const dispatch = await runtime.ledger.read((state) => dispatchOfGrant(state, assignment));
  // A job's dispatch may have been bound by its launcher, or marked as uncertain.
  if (job !== undefined && expected === "started") return job;
  if (dispatch.state !== expected) {
    const message = `Dispatch ${dispatch.id} is ${dispatch.state}, not ${expected}`;
    throw new RepriseError("dispatch_state", message, "each stage runs once, in order");
  }
  if (job !== undefined || isDetached(dispatch.run)) return job ?? dispatch.run;
  throw new RepriseError("claim_authority", `Dispatch ${dispatch.id} belongs to another runner`);
}

/** Writes the agent's calls, and a bundle of its commits. Returns what those calls add up to. */
export async function writeOutcome(
  { project }: Runner,
  { snapshot }: Plan,
  outcome: Outcome,
  dir: string,
  launcher: Launcher,
): Promise<StagedClaim> {
  writeLines(join(dir, INTENTS_FILE), outcome.intents);
  const staged = stagedIn(snapshot, outcome).claims[0]!;
  if (snapshot.checkout !== undefined) writeStart(dir, snapshot.checkout);
  const { source } = outcome;
  const bundle = join(dir, COMMITS_DIR);
  if (source?.kind === "checkout") {
    const screening = screeningOf(launcher, snapshot.claims[0]!, staged);
    await writeBundle(project, source.checkout, stagedCommit(staged), bundle, screening);
    signBundle(bundle, snapshot, stagedCommit(staged));
  } else if (source && exists(source.dir)) cpSync(source.dir, bundle, { recursive: true });
  return staged;
}

/** The outcome in an agent's directory, and the failed checks that it admits. */
type Handed = { outcome: Outcome; admitted: Verdicts };

/** Given `agentResult`, a directory with nothing usable is a failed run, and otherwise an error. */
export async function readOutcome(
  runner: Runner,
  { kind, snapshot }: Plan,
  dir: string,
  agentResult?: string,
): Promise<Handed> {
  if (kind === "landing") return { outcome: { intents: [] }, admitted: {} };
  const source = { kind: "bundle", dir: join(dir, COMMITS_DIR) } as const;
  const failed = (failure: Cancellation): Handed => (
    { outcome: { intents: [], failure, source }, admitted: {} }
  );
  const report = await readReport(dir);
  const isForeign = report !== undefined && report.worker_agent_id !== snapshot.worker_agent_id;
  const isStale = (report?.epoch ?? snapshot.epoch) !== snapshot.epoch;
  const isEmpty = ![INTENTS_FILE, REPORT_FILE].some((name) => exists(join(dir, name)));
  if (isForeign || isStale || isEmpty) {
    const other = isForeign ? "another dispatch" : "an earlier run of this worker";
    const fault = isEmpty ? `has no ${INTENTS_FILE}` : `is the outcome of ${other}`;
    if (agentResult === undefined) {
      const hint = "name what `reprise agent` wrote, or give up with --agent-result failure";
      throw new RepriseError("input_invalid", `${dir} ${fault}`, hint);
    }
    // Whatever an agent's program does, its stage writes a report. So the job itself has failed.
    const detail = "the agent's job left no outcome";
    if (agentResult === "cancelled") return failed({ cause: "interrupted", detail });
    return failed({ cause: isEmpty ? "late_bad_luck" : "engine_failed", detail });
  }
  let intents: unknown[];
  try {
    intents = readIntents(join(dir, INTENTS_FILE));
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return failed({ cause: "missing_finish", detail: error.message });
  }
  const { used, last_words, handed_over, checked = {} } = report ?? {};
  const admitted = failuresAmong(checked);
  if (agentResult === "cancelled") {
    return { outcome: { intents, source, used, failure: { cause: "interrupted" } }, admitted };
  }
  const failure = await believed(runner, snapshot, report?.failure);
  const resumable = handed_over &&
    loadWorker(runner.project.root, snapshot.assignment.worker).resumesOnRunners;
  // The next activation takes the start of the checkout from the ledger, and not from the agent.
  const handover = resumable && JSON.parse(JSON.stringify({ checkout: snapshot.checkout }));
  return { outcome: { intents, source, used, last_words, failure, resumable, handover }, admitted };
}

/** Of the failures that cost no attempt, only those that can be true. */
async function believed(
  { project, runtime }: Runner,
  { epoch, checkout }: Snapshot,
  failure: Cancellation | undefined,
): Promise<Cancellation | undefined> {
  if (failure === undefined) return undefined;
  switch (failure.cause) {
    case "replaced":
      // Only a worker that was resumed can need a replacement.
      return epoch === 0 ? { ...failure, cause: "engine_failed" } : failure;
    case "setup_failed":
    case "bad_luck":
    case "interrupted":
      // Only the agent's own job says that no agent was paid for.
      return { ...failure, cause: "late_bad_luck" };
    case "branch_moved": {
      if (checkout?.branch === undefined) return undefined;
      const context = { project, forge: runtime.forge?.branches };
      const destination = await openDestination(context, checkout.repository);
      return await destination.headOf(checkout.branch) === checkout.tip ? undefined : failure;
    }
    default:
      return [...REPORTED_CAUSES, ...ENGINE_CAUSES].includes(failure.cause) ? failure : undefined;
  }
}

/** Of what the agent's job says of its own checks, only the failures. A lie about those harms the liar. */
function failuresAmong(checked: Verdicts): Verdicts {
  return mapChecked(checked, ({ verdicts, rejection }) => ({
    verdicts: verdicts.filter(({ passed, target_fails }) => !passed && !target_fails),
    rejection: isMendable(rejection) ? rejection : undefined,
  }));
}

/** The verdicts as a stage hands them on. Their output is left out if it would not fit. */
export function packVerdicts({ snapshot: { worker_agent_id } }: Plan, checked: Verdicts): Judged {
  if (canonicalBytes(checked) <= MAX_VERDICTS_BYTES) return { worker_agent_id, checked };
  const brief = mapChecked(checked, ({ verdicts, flags, ...finding }) => ({
    verdicts: verdicts.map(withoutOutput),
    flags: flags?.map(({ kind, detail }) => ({ kind, detail })),
    ...finding,
  }));
  return { worker_agent_id, checked: brief };
}

/**
 * What publication believes of the candidates: the failures that the agent's job admits, and all that
 * the checks' job found. A candidate that needs a verdict and has none is cancelled as bad luck if
 * `isFinal`, and otherwise refused, so that the checks can still be run.
 */
export function believedVerdicts(
  { snapshot }: Plan,
  admitted: Verdicts,
  judged: Judged | undefined,
  isFinal: boolean,
): (candidates: Candidate[]) => Verdicts {
  if (judged !== undefined && judged.worker_agent_id !== snapshot.worker_agent_id) {
    throw new RepriseError("input_invalid", "The verdicts are those of another dispatch");
  }
  const { required = [] } = snapshot.checks ?? {};
  return (candidates) =>
    Object.fromEntries(snapshot.claims.map(({ claim_id }): [string, Checked] => {
      const [own, trusted] = [admitted[claim_id], judged?.checked[claim_id]];
      const verdicts = [...own?.verdicts ?? [], ...trusted?.verdicts ?? []];
      const rejection = own?.rejection ?? trusted?.rejection;
      const isNeeded = candidates.some(({ claim, outcome, outputs }) =>
        claim.claim_id === claim_id && checksFor(required, outcome, outputs).length > 0
      );
      if (!isNeeded || trusted !== undefined || rejection !== undefined) {
        return [claim_id, { ...trusted, verdicts, rejection }];
      }
      if (isFinal) return [claim_id, { verdicts, rejection: NO_VERDICT }];
      const hint = "run `reprise judge`, and name its file with --verdicts";
      throw new RepriseError("check_missing", `The checks of Claim ${claim_id} have not run`, hint);
    }));
}
