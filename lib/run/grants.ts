import type { Assignment } from "../protocol/types/mod.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import type { RequestParameters } from "../queue/request.ts";
import type { Stop } from "../queue/scheduler/stops.ts";
import { dispatchById } from "../queue/state/tables.ts";
import { actorOf, type Runtime } from "./runtime.ts";

/** What a request for grants came to. */
export interface Grants {
  /** Only the process whose request this was may launch them, and only once. */
  assignments: Assignment[];
  /** Why each pool granted no more. */
  stops: Stop[];
}

/**
 * Asks for fair grants. The request is made at the last moment, so that it can use the slots that
 * are freed in the same Git commit.
 */
export async function dispatch(
  runtime: Runtime,
  id: string,
  parameters: () => RequestParameters["dispatch"],
): Promise<Grants> {
  const { ledger } = runtime;
  const actor = actorOf(runtime, "dispatcher");
  const { receipt, stops } = await ledger.requestLast(
    () => ({ id, actor, kind: "dispatch", parameters: parameters() }),
  );
  const assignments = await ledger.read((state) =>
    (receipt?.dispatches ?? []).map((id) => assignmentOf(state, dispatchById(state, id)))
  );
  return { assignments, stops };
}
