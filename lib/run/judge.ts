/**
 * Comes to a verdict on each candidate, and runs only the checks that it must. `verdict.ts` runs each.
 *
 * A failure is put down to the change only once two other causes are ruled out: chance, by running
 * the check again, and the Work's target, by running it there.
 *
 * A pass is doubted too. A check believes whatever the commit's own tests say, so a change that
 * weakens them is flagged.
 *
 * @module
 */
import { readText } from "../git/files.ts";
import type { Examined } from "../ports/delivery.ts";
import { digestOf } from "../protocol/canonical.ts";
import { checksFor, describeFailures } from "../protocol/checks.ts";
import { MAX_RETURN_FLAGS } from "../protocol/limits.ts";
import { toDetail } from "../protocol/text.ts";
import type { CancellationCause, CheckVerdict, Flag } from "../protocol/types/mod.ts";
import type { Check } from "../workers/checks.ts";
import type { Worker } from "../workers/worker.ts";
import {
  type Candidate,
  type Checked,
  type Host,
  mapChecked,
  rejecting,
  type Verdicts,
} from "./job.ts";
import { cancellationFor, checkNotRun, patiently } from "./luck.ts";
import {
  openTrial,
  type Subject,
  type Tested,
  type Trial,
  verdictOn,
  withScripts,
} from "./verdict.ts";

/** The status by which a shell says that it found no such program. */
export const NOT_FOUND_STATUS = 127;
const CLAIM_VARIABLE = /REPRISE_(RESULT_FILE|PREVIOUS_COMMIT)/;

/** Judges the candidates of one round. The verdicts of `earlier` rounds stay on record. */
export async function judge(
  host: Host,
  candidates: Candidate[],
  earlier: Verdicts,
): Promise<Verdicts> {
  const { runtime, launcher, plan, signal } = host;
  const checked = mapChecked(earlier, ({ verdicts }) => ({ verdicts }));
  for (const candidate of candidates) {
    const { claim: { claim_id }, outcome, outputs } = candidate;
    const declared = checksFor(launcher?.worker.checks ?? [], outcome, outputs);
    if (declared.length === 0) continue;
    const checks = withScripts(launcher.worker, declared, () => runtime.clock.nonce());
    const before = checked[claim_id]?.verdicts ?? [];
    using trial = openTrial(host, [...plan.snapshot.checks?.passed ?? [], ...before]);
    const found = await runChecks(trial, candidate, checks)
      .then((found) => withFlags(trial, candidate, checks, found, earlier[claim_id]))
      .catch((error): Checked => {
        const why = signal.aborted ? signal.reason : cancellationFor(error, trial.progress);
        return { verdicts: [], ...rejecting(why) };
      });
    // A landing that passed while it waited would seem to have been checked twice.
    const isRepeat = ({ reused, definition, commit }: CheckVerdict): boolean =>
      plan.kind === "landing" && reused === true &&
      before.some((one) => one.passed && one.definition === definition && one.commit === commit);
    const added = found.verdicts.filter((verdict) => !isRepeat(verdict));
    checked[claim_id] = { ...found, verdicts: [...before, ...added] };
  }
  return checked;
}

function rejected(verdicts: CheckVerdict[], cause: CancellationCause, detail: string): Checked {
  return { verdicts, ...rejecting({ cause, detail }) };
}

/** Throws if a check could not be run, which is no verdict. */
async function runChecks(
  trial: Trial,
  { change, result }: Candidate,
  checks: Check[],
): Promise<Checked> {
  const { launcher, signal, plan } = trial;
  signal.throwIfAborted();
  const { commit, tree } = change ?? await startOf(trial);
  const mayYield = launcher.yieldsUntilDone === true && plan.kind === "agent";
  const isNew = plan.kind === "agent" && change !== undefined;
  const verdicts: CheckVerdict[] = [];
  let isRejected = false;
  for (const check of checks) {
    const tested = await verdictOn(trial, { commit, tree, result, isNew }, check);
    const { verdict, isSetupBroken, status } = tested;
    const isNotDone = mayYield && check.when === "complete" && !isSetupBroken;
    // The program would be run until its budget is spent, for a check that can never pass.
    if (isNotDone && status === NOT_FOUND_STATUS) throw checkNotRun(check, verdict.detail);
    const compared = verdict.passed || isNotDone ? undefined : await compare(trial, check, tested);
    verdicts.push({ ...verdict, ...compared });
    isRejected ||= compared !== undefined && compared.target_fails === undefined;
  }
  const failures = verdicts.filter(({ passed }) => !passed);
  const own = failures.filter(({ target_fails }) => !target_fails);
  const start = plan.kind === "landing" ? `"${plan.started.start.branch}" alone` : undefined;
  if (isRejected) return rejected(verdicts, "check_failed", describeFailures(own, start));
  if (own.length > 0) return { verdicts, yields: true };
  if (failures.length === 0 || plan.kind === "agent") return { verdicts };
  return rejected(verdicts, "target_red", describeFailures(failures, start));
}

/** The commit that the Claim started from, if it has one. */
async function startOf(trial: Trial): Promise<Subject> {
  const { runtime: { branches }, plan: { started }, progress } = trial;
  if (started?.start.commit === undefined) return {};
  const tree = await patiently(trial, progress, () => branches.treeOfStart(started));
  return { commit: started.start.commit, tree };
}

/** How a check that failed fares without the change: on the Work's target, or else at the Claim's start. */
async function compare(
  trial: Trial,
  check: Check,
  tested: Tested,
): Promise<Pick<CheckVerdict, "target_fails" | "start_passes" | "start_commit">> {
  const { runtime: { branches }, launcher, plan, known, progress } = trial;
  const { commit: start_commit, base } = plan.started?.start ?? {};
  if (start_commit === undefined) return {};
  const { verdict, isSetupBroken } = tested;
  const told = known.findLast(({ definition, start_passes }) =>
    definition === check.definition && start_passes !== undefined
  );
  if (told && !isSetupBroken) return { start_commit, start_passes: told.start_passes };

  const without = async (subject: Subject): Promise<CheckVerdict | undefined> => {
    const isSame = subject.commit === verdict.commit &&
      verdict.result === (subject.result && digestOf(subject.result));
    if (isSame && !isSetupBroken) return verdict;
    // Only a real run can show whether setup still works.
    const found = await verdictOn(isSetupBroken ? { ...trial, known: [] } : trial, subject, check);
    if (!found.isSetupBroken) return found.verdict;
    // If setup fails there too, as it does when a registry is down, the change is not to blame.
    if (isSetupBroken) throw checkNotRun(check, verdict.detail);
  };
  const branch = plan.snapshot.checks?.target;
  if (branch !== undefined && base?.name === branch && judgesTargets(launcher.worker, check)) {
    const { commit } = base;
    const { passed, detail, output } = await without({ commit }) ?? {};
    if (passed === false) {
      const tip = await patiently(trial, progress, () => branches.tipOf(branch));
      const outdated = tip !== commit || undefined;
      return { target_fails: { branch, commit, detail: detail!, output, outdated } };
    }
    if (commit === start_commit) return { start_commit, start_passes: passed };
  }
  const result = plan.started!.claim.resume.result?.value;
  const onStart = await without({ ...await startOf(trial), result });
  return { start_commit, start_passes: onStart?.passed };
}

/**
 * Whether a healthy target passes the check. One that asks if the job is done, or that reads the
 * Claim's result or measures its progress, is meant to fail where nothing has been done.
 */
export function judgesTargets({ dir }: Worker, { when, command }: Check): boolean {
  const scripts = command.filter((word) => word.startsWith("{worker_dir}/"))
    .map((word) => readText(word.replace("{worker_dir}", () => dir ?? ".")) ?? "");
  return when === "always" && ![...command, ...scripts].some((text) => CLAIM_VARIABLE.test(text));
}

/**
 * Flags a return that leaves the tests weaker, or fails the checks once they are as the target has
 * them. A check that a red target fails can show nothing of that, so the landing makes up for it.
 */
async function withFlags(
  trial: Trial,
  { claim, outcome, result }: Candidate,
  checks: Check[],
  found: Checked,
  earlier: Checked | undefined,
): Promise<Checked> {
  const { runtime: { branches }, plan } = trial;
  const { verdicts, rejection, yields } = found;
  const { commit, tree } = verdicts.at(-1)!;
  const isAgents = plan.kind === "agent";
  const isDue = isAgents ? outcome === "completed" && !yields : plan.snapshot.checks?.unproven;
  if (!isDue || rejection !== undefined || commit === undefined) return found;
  // An agent that stands by its change does not cost the extra run again.
  if (earlier?.flags && earlier.verdicts.at(-1)?.tree === tree) {
    return { verdicts, flags: earlier.flags };
  }
  if (claim.allow?.includes("tests_changed")) return found;

  const examine = (): Promise<Examined> => branches.examine(plan.started!, commit, checks);
  const { weakenings, withTargetsChecks } = await patiently(trial, "ran", examine);
  // One place is kept for a count of the rest, and one for a failure.
  const listed = weakenings.slice(0, MAX_RETURN_FLAGS - 2);
  const unlisted = weakenings.length - listed.length;
  if (unlisted > 0) listed.push(`the tests are weaker in ${unlisted} more ways`);
  const flags = listed.map((detail): Flag => ({ kind: "tests_changed", detail: toDetail(detail) }));
  const subject = { ...withTargetsChecks, result, isFlagged: flags.length > 0 };
  for (const check of withTargetsChecks ? checks : []) {
    if (verdicts.some((one) => one.target_fails && one.definition === check.definition)) continue;
    const name = `${check.name}, with the target's files`;
    const { verdict } = await verdictOn(trial, subject, { ...check, name });
    if (verdict.passed) continue;
    if (!isAgents) return rejected(verdicts, "check_failed", describeFailures([verdict]));
    const detail =
      `the check ${check.name} fails with its files as the target has them: ${verdict.detail}`;
    flags.push({ kind: "tests_changed", detail: toDetail(detail), output: verdict.output });
    break;
  }
  return isAgents && flags.length > 0 ? { verdicts, flags } : found;
}
