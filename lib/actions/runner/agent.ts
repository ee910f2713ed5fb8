/** Runs an agent from a snapshot. It reads no ledger, and needs no token that can write. @module */

import { join } from "node:path";
import { exportCommits, openBranches } from "../../branches/mod.ts";
import { foldIntents } from "../../outputs/staged.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CheckoutView, Snapshot } from "../../protocol/types/mod.ts";
import { processLauncher } from "../../runtime/launchers/process.ts";
import type { Branches, Cancellation } from "../../ports/delivery.ts";
import { runSteps } from "../../runtime/steps/run.ts";
import type { Workspace } from "../../runtime/workspace.ts";
import { roundOfChecksMs } from "../../workers/checks.ts";
import { loadWorker } from "../../workers/file.ts";
import { COMMITS_DIR, INTENTS_FILE, makeEmptyDirectory, type Report } from "./files.ts";
import { REPORT_FILE, writeLines } from "./files.ts";
import type { Runner } from "./open.ts";

/** Runs the agent, and leaves its intents, its new commits and a report in `out`. */
export async function agentStage(
  runner: Runner,
  snapshot: Snapshot,
  out: string,
  interrupt: AbortSignal,
): Promise<Report> {
  const { project, runtime } = runner;
  const { assignment, worker_agent_id, checkout: start } = snapshot;
  const launcher = processLauncher(project, loadWorker(project.root, assignment.worker));
  makeEmptyDirectory(out);
  // A landing has no agent. The stages after this one make its merge.
  if (snapshot.claims[0]!.landing) {
    writeLines(join(out, REPORT_FILE), [{ worker_agent_id }]);
    return { worker_agent_id };
  }

  const [stop, ended] = [new AbortController(), new AbortController()];
  const cancel = (why: Cancellation): void => stop.abort(why);
  interrupt.addEventListener("abort", () => cancel(INTERRUPTED), { signal: ended.signal });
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
  try {
    const { intents, resumable: _resumable, ...end } = await runSteps({
      runtime: { ...runtime, branches: branches ?? runtime.branches },
      launcher,
      snapshot,
      workspace: () =>
        workspace ??= runtime.workspaces.ensure(assignment.dispatch_id, worker_agent_id),
      signal: stop.signal,
    }, rounds);
    writeLines(join(out, INTENTS_FILE), intents);
    const staged = foldIntents(snapshot, intents).claims[0]!.outputs
      .flatMap((output) => output.type === "push_to_pull_request_branch" ? [output.commit] : []);
    if (workspace?.checkout) {
      await exportCommits(workspace.checkout, join(out, COMMITS_DIR), staged);
    }
    const { failure } = end;
    const report: Report = {
      worker_agent_id,
      ...end,
      failure: failure && { ...failure, detail: toDetail(failure.detail ?? "") },
    };
    writeLines(join(out, REPORT_FILE), [report]);
    return report;
  } finally {
    ended.abort();
    // The agent does not outlive this stage, so after a gate it is replaced and not resumed.
    if (workspace !== undefined) await runtime.workspaces.remove(workspace);
  }
}

const LATE: Cancellation = { cause: "timeout", detail: "the agent's deadline passed" };
const INTERRUPTED: Cancellation = { cause: "engine_failed", detail: "the agent was interrupted" };

/** Makes the checkout that activation chose. No agent is paid for if its branch has moved since. */
function startingAt(
  { project, runtime }: Runner,
  chosen: CheckoutView,
  cancel: (why: Cancellation) => void,
): Branches["checkout"] {
  const { repository, branch, tip } = chosen;
  // Activation has asked the forge about any pull request, which this stage has no token to do.
  const head = { repository, branch: branch!, open: true };
  const forge = runtime.forge &&
    { ...runtime.forge.branches, pullRequest: () => Promise.resolve(head) };
  return async (path, claim, worker) => {
    const branches = openBranches(project, { forge });
    const view = await branches.checkout(path, claim, worker, chosen);
    if (view.tip !== tip) {
      cancel({ cause: "branch_moved", detail: `The branch "${branch}" moved after activation` });
    }
    return view;
  };
}
