/** Runs an agent from a snapshot. It reads no ledger, and needs no token that can write. @module */

import { join } from "node:path";
import { exportCommits, openBranches } from "../../branches/mod.ts";
import { foldIntents } from "../../outputs/staged.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CheckoutView, Snapshot } from "../../protocol/types/mod.ts";
import { isModelRefusal } from "../../queue/lifecycle/costs.ts";
import { processLauncher } from "../../runtime/launchers/process.ts";
import { fetchForChildren } from "../../runtime/launchers/self.ts";
import type { Branches, Cancellation } from "../../ports/delivery.ts";
import { lostMachine } from "../../runtime/luck.ts";
import { warn } from "../../runtime/report.ts";
import { runSteps } from "../../runtime/steps/run.ts";
import type { Workspace } from "../../runtime/workspace.ts";
import { roundOfChecksMs } from "../../workers/checks.ts";
import { loadWorker } from "../../workers/file.ts";
import { packWorkspace, type Stay, unpackWorkspace } from "../handover/workspace.ts";
import { HANDOVER } from "../names.ts";
import { COMMITS_DIR, INTENTS_FILE, makeEmptyDirectory, type Report } from "./files.ts";
import { REPORT_FILE, writeLines } from "./files.ts";
import type { Runner } from "./open.ts";

/** Runs the agent, and leaves its intents, its new commits and a report in `out`. A worker that stopped on another runner goes on from the handover in `resume`. */
export async function agentStage(
  runner: Runner,
  snapshot: Snapshot,
  out: string,
  interrupt: AbortSignal,
  resume?: string,
): Promise<Report> {
  const { project, runtime } = runner;
  const { assignment, worker_agent_id, checkout: start } = snapshot;
  const worker = loadWorker(project.root, assignment.worker);
  const launcher = processLauncher(project, worker);
  makeEmptyDirectory(out);
  // A landing has no agent. The stages after this one make its merge.
  if (snapshot.claims[0]!.landing) {
    writeLines(join(out, REPORT_FILE), [{ worker_agent_id }]);
    return { worker_agent_id };
  }
  if (runner.job) await fetchForChildren("tools", ...worker.sandbox ? ["sandbox" as const] : []);

  const [stop, ended] = [new AbortController(), new AbortController()];
  const cancel = (why: Cancellation): void => stop.abort(why);
  const interrupted = lostMachine(snapshot, "the agent was interrupted");
  interrupt.addEventListener("abort", () => cancel(interrupted), { signal: ended.signal });
  // The time that the run spent waiting for a machine counts, because the ledger counts it.
  // The job that runs the checks comes after this one, and must fit before the deadline too.
  const leftMs = Date.parse(snapshot.deadline) - runtime.clock.now() -
    roundOfChecksMs(launcher.worker);
  runtime.clock.sleep(leftMs, ended.signal)
    .then(() => ended.signal.aborted || cancel(LATE));

  // Nobody believes the checks that run here. They serve to tell the agent while it can still mend.
  const rounds = { untilMs: runtime.clock.elapsed() + leftMs, runsChecks: launcher.resumable };
  let workspace: Workspace | undefined;
  const branches = start && { ...runtime.branches, checkout: startingAt(runner, start, cancel) };
  const ensure = (): Workspace =>
    workspace ??= runtime.workspaces.ensure(assignment.dispatch_id, worker_agent_id);
  const stay = (): Stay => ({ runner, worker, snapshot, workspace: ensure(), signal: interrupt });
  try {
    const failed = assignment.resumes && await takeOver(stay(), resume);
    if (failed !== undefined) {
      writeLines(join(out, REPORT_FILE), [{ worker_agent_id, failure: failed }]);
      return { worker_agent_id, failure: failed };
    }
    const { intents, resumable: _resumable, ...end } = await runSteps({
      runtime: { ...runtime, branches: branches ?? runtime.branches },
      launcher,
      snapshot,
      workspace: ensure,
      signal: stop.signal,
    }, rounds);
    writeLines(join(out, INTENTS_FILE), intents);
    const { outputs, outcome, wait } = foldIntents(snapshot, intents).claims[0]!;
    const staged = outputs
      .flatMap((output) => output.type === "push_to_pull_request_branch" ? [output.commit] : []);
    if (workspace?.checkout) {
      await exportCommits(workspace.checkout, join(out, COMMITS_DIR), staged);
    }
    const { failure } = end;
    const waits = outcome === undefined &&
      (wait?.kind === "gate" || failure !== undefined && isModelRefusal(failure.cause));
    const isKept = waits && worker.resumesOnRunners && !snapshot.must_yield &&
      await handOver(stay(), intents, join(out, HANDOVER));
    const report: Report = {
      worker_agent_id,
      ...isKept && { handed_over: true, epoch: snapshot.epoch },
      ...end,
      failure: failure && { ...failure, detail: toDetail(failure.detail ?? "") },
    };
    writeLines(join(out, REPORT_FILE), [report]);
    return report;
  } finally {
    ended.abort();
    if (workspace !== undefined) await runtime.workspaces.remove(workspace);
  }
}

/** A person can mend the path and run the stage again. In a job, the worker is replaced. */
async function takeOver(stay: Stay, dir: string | undefined): Promise<Cancellation | undefined> {
  try {
    if (dir === undefined) {
      const message =
        "The worker stopped on another runner, and --resume does not name its handover";
      throw new RepriseError("usage", message, `add --resume EARLIER_OUTCOME/${HANDOVER}`);
    }
    await unpackWorkspace(stay, dir);
  } catch (error) {
    if (stay.runner.job === undefined || !isRepriseError(error)) throw error;
    return { cause: "replaced", detail: toDetail(error.message) };
  }
}

/** A worker that cannot be handed over must still get its question asked. */
async function handOver(stay: Stay, intents: unknown[], dir: string): Promise<boolean> {
  try {
    await packWorkspace(stay, intents, dir);
    return true;
  } catch (error) {
    warn(stay.runner.runtime, error);
    return false;
  }
}

const LATE: Cancellation = { cause: "timeout", detail: "the agent's deadline passed" };

/** Makes the checkout that activation chose. No agent is paid for if its branch has moved since. */
function startingAt(
  { project, runtime }: Runner,
  chosen: CheckoutView,
  cancel: (why: Cancellation) => void,
): Branches["checkout"] {
  const { repository, branch, tip } = chosen;
  // Activation has asked the forge about any pull request, which this stage has no token to do.
  const head = { repository, branch: branch!, open: true };
  const forge = runtime.branchForge &&
    { ...runtime.branchForge, pullRequest: () => Promise.resolve(head) };
  return async (path, claim, worker) => {
    const branches = openBranches(project, { forge });
    const view = await branches.checkout(path, claim, worker, { chosen });
    if (view.tip !== tip) {
      cancel({ cause: "branch_moved", detail: `The branch "${branch}" moved after activation` });
    }
    return view;
  };
}
