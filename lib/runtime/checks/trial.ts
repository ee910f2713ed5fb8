/** Runs checks on one candidate, each in a checkout of its own that the agent never had. @module */

import { dirname } from "node:path";
import { digestOf } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CheckVerdict, ClaimView, GitOid, JsonObject } from "../../protocol/types/mod.ts";
import type { Check } from "../../workers/checks.ts";
import { expandCommand } from "../../workers/engine.ts";
import type { ProgramFailure } from "../launchers/child.ts";
import { runSetup } from "../steps/setup.ts";
import { type StepContext, type TimeLimit, withinTime } from "../steps/step.ts";
import { outputEnd } from "./output_end.ts";

/** What a Claim would deliver, as far as checks judge it. */
export interface Candidate {
  claim: ClaimView;
  /** Absent if the worker has no checkout, or the repository no commit. */
  commit?: GitOid;
  result?: JsonObject;
}

/** A verdict, and whether it was `setup` that failed before the check's own command could run. */
export interface Judged {
  verdict: CheckVerdict;
  isSetupBroken?: true;
}

/** A candidate that is ready to be judged. */
export interface Trial {
  /** What the verdicts are about. */
  subject: Pick<CheckVerdict, "commit" | "tree" | "result">;
  /** Throws if the check could not be run, which is no verdict. */
  run(check: Check): Promise<Judged>;
}

/** The status by which a program says that it should be tried later. */
const TRY_LATER_STATUS = 75;

/**
 * Opens the trial of a candidate. A workspace has room for one at a time. Throws `push_refused` if
 * the commit cannot be taken from the agent's checkout.
 */
export async function openTrial(context: StepContext, candidate: Candidate): Promise<Trial> {
  const { runtime: { branches, workspaces }, launcher: { worker }, snapshot: { checkout } } =
    context;
  const { claim, commit, result } = candidate;
  const freshCheckout = async (): Promise<{ dir: string; tree?: GitOid }> => {
    const dir = await workspaces.emptyTrial(context.workspace());
    if (checkout === undefined || commit === undefined) return { dir };
    const tree = await branches.checkoutForCheck(dir, commit, { claim, worker, checkout });
    return { dir, tree };
  };
  // Only a checkout shows the tree, so the first check's is made at once.
  const unused = [await freshCheckout()];
  const subject = { commit, tree: unused[0]!.tree, result: result && digestOf(result) };
  return {
    subject,
    async run(check): Promise<Judged> {
      const { dir } = unused.pop() ?? await freshCheckout();
      const about = { name: check.name, definition: check.definition, ...subject };
      const setupOutput = outputEnd();
      const broken = await runSetup(context, dir, "check", setupOutput.watch);
      context.signal.throwIfAborted();
      if (broken === undefined) {
        return { verdict: { ...about, ...await runCommand(context, check, dir, result) } };
      }
      if (broken.cause !== "setup_failed") throw notRun(check, broken.detail);
      const detail = toDetail(`its setup failed: ${broken.detail}`);
      const verdict = { ...about, passed: false, detail, output: setupOutput.text() };
      return { verdict, isSetupBroken: true };
    },
  };
}

/** The error for a check that gave no verdict. It counts as bad luck. */
export function notRun({ name }: Pick<Check, "name">, why = "it was stopped"): RepriseError {
  return new RepriseError("machine_fault", `The check ${name} could not be run: ${why}`);
}

async function runCommand(
  context: StepContext,
  check: Check,
  dir: string,
  result: JsonObject | undefined,
): Promise<Pick<CheckVerdict, "passed" | "detail" | "output" | "result_unread">> {
  const { runtime: { clock, programs }, launcher, snapshot } = context;
  const values = { worker_dir: launcher.worker.dir, workspace: dirname(dir) };
  const output = outputEnd();
  const limit: TimeLimit = { ms: check.timeoutMs, exceeded: { cause: "check_failed" } };
  return await withinTime(clock, context.signal, limit, async (signal) => {
    const { failure, isResultUnread } = await programs.check({ ...context, signal }, {
      name: check.name,
      command: expandCommand(check.command, values),
      dir,
      previousCommit: snapshot.checkout?.commit,
      result,
      watch: output.watch,
    });
    context.signal.throwIfAborted();
    const unread = isResultUnread ? { result_unread: true as const } : {};
    if (failure === undefined && !signal.aborted) return { passed: true, ...unread };
    if (!signal.aborted && !isVerdict(failure!)) throw notRun(check, failure!.detail);
    const ending = signal.aborted
      ? `was still running after ${limit.ms / 1000} s`
      : failure!.ending;
    const detail = toDetail(`\`${check.command.join(" ")}\` ${ending}`);
    return { passed: false, detail, output: output.text(), ...unread };
  });
}

function isVerdict({ isBadLuck, status }: ProgramFailure): boolean {
  return !isBadLuck && status !== TRY_LATER_STATUS;
}
