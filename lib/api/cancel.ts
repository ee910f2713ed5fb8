import { forgeSettings } from "../forge/locate.ts";
import { unwantedRuns } from "../queue/views/unwanted.ts";
import { apply, type Change, type QueueContext } from "./context.ts";

/** What a cancellation came to. */
export interface Cancelled extends Change {
  /** Present if a workflow run could not be stopped. The Work is cancelled all the same. */
  warnings?: string[];
}

/** Cancels Work, and stops its workflow runs. A supervisor stops its own agents. */
export async function cancel(
  context: QueueContext,
  ids: string[],
  detail?: string,
): Promise<Cancelled> {
  const change = await apply(
    context,
    "producer",
    ids.map((work_id) => ({ type: "WorkCancellation", work_id, cause: "operator", detail })),
  );
  const runs = await context.ledger.read(unwantedRuns);
  const settings = runs.length > 0 && forgeSettings(context.project);
  if (!settings) return change;
  const { openForge, stopRuns } = await import("../forge/mod.ts");
  const { actions } = openForge(context.project, settings);
  const problems = await stopRuns({ actions, repository: settings.repository }, runs);
  const warnings = problems.map(({ message, hint }) => `${message}; ${hint}`);
  return warnings.length === 0 ? change : { ...change, warnings };
}
