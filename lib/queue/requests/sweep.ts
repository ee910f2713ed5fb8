import { expiries, gateById, gateDeadlines, workAt } from "../state/tables.ts";
import type { Planner } from "./request.ts";

/** Acts on the deadlines that have passed by this commit's clock. */
export const sweep: Planner<"sweep"> = ({ state, stamp, emit }) => {
  for (const { at, id } of expiries.values(state)) {
    if (at > stamp.at) break;
    emit({ type: "WorkCancellation", work_id: workAt(state, id).id, cause: "expired" });
  }
  for (const { at, id } of gateDeadlines.values(state)) {
    if (at > stamp.at) break;
    const option = gateById(state, id).default;
    emit({ type: "GateAnswer", gate_id: id, source: "timeout", option });
  }
};
