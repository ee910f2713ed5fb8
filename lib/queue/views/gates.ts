import type { State } from "../state/layer.ts";
import type { GateRecord } from "../state/records.ts";
import { gateById, openGates, workAt } from "../state/tables.ts";

/** A question, and its answer once it has one. */
export interface GateView extends Omit<GateRecord, "id" | "position" | "timeout_ms"> {
  gate_id: string;
  work_id: string;
}

export function gateView(state: State, id: string): GateView {
  const gate = gateById(state, id);
  const { claim_id, question, options, opened_at, deadline, closed } = gate;
  const asked = { question, options, default: gate.default, opened_at, deadline, closed };
  return { gate_id: id, work_id: workAt(state, gate.position).id, claim_id, ...asked };
}

/** The gates that wait for an answer, oldest first. */
export function listOpenGates(state: State): GateView[] {
  return Array.from(openGates.values(state), (id) => gateView(state, id));
}
