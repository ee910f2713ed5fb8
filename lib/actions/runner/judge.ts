/** Runs a worker's checks on what its agent left. It writes nothing, so its tokens only read. @module */

import { canonicalBytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { processLauncher } from "../../runtime/launchers/process.ts";
import { fetchForChildren } from "../../runtime/launchers/self.ts";
import { openMeter } from "../../runtime/meter.ts";
import type { Checked } from "../../runtime/run_end.ts";
import { runChecks } from "../../runtime/steps/checks.ts";
import type { Workspace } from "../../runtime/workspace.ts";
import { loadWorker } from "../../workers/file.ts";
import type { ActivationFile, Verdicts } from "./files.ts";
import type { Runner } from "./open.ts";
import { reactivate, readOutcome } from "./outcome.ts";

/** A workflow hands the verdicts on in a variable, which Linux limits to 128 KiB. */
const MAX_VERDICTS_BYTES = 120_000;

/** The snapshot comes from the ledger, so nothing that the agent's job wrote says what to run. */
export async function judgeStage(
  runner: Runner,
  file: ActivationFile,
  dir: string,
  signal: AbortSignal,
): Promise<Verdicts> {
  const { project, runtime } = runner;
  const { snapshot } = await reactivate(runner, file, dir);
  const { assignment: { dispatch_id, worker }, worker_agent_id } = snapshot;
  const { intents, checked: reported = {} } = await readOutcome(runner, snapshot, dir, undefined);
  // An agent's job that admits a failure gains nothing by it, and need not be checked again.
  if (Object.values(reported).some(({ rejection }) => rejection)) {
    return { worker_agent_id, checked: {} };
  }
  const judged = loadWorker(project.root, worker);
  if (runner.job && judged.sandbox) await fetchForChildren("sandbox");
  const launcher = processLauncher(project, judged);
  let made: Workspace | undefined;
  const workspace = (): Workspace =>
    made ??= runtime.workspaces.ensure(dispatch_id, worker_agent_id);
  try {
    const meter = openMeter(runtime, snapshot.claims);
    const context = { runtime, launcher, snapshot, workspace, signal, meter };
    const { checked = {} } = await runChecks(context, { intents });
    if (signal.aborted) throw new RepriseError("machine_fault", "The checks were interrupted");
    const fits = canonicalBytes(checked) <= MAX_VERDICTS_BYTES;
    return { worker_agent_id, checked: fits ? checked : withoutOutput(checked) };
  } finally {
    if (made !== undefined) await runtime.workspaces.remove(made);
  }
}

function withoutOutput(checked: Record<string, Checked>): Record<string, Checked> {
  return Object.fromEntries(
    Object.entries(checked).map(([claim, { verdicts, ...finding }]) => [
      claim,
      { verdicts: verdicts.map((verdict) => ({ ...verdict, output: undefined })), ...finding },
    ]),
  );
}
