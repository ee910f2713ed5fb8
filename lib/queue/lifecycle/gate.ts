import { RepriseError } from "../../protocol/errors.ts";
import { later } from "../../protocol/time.ts";
import type { Question, Timestamp } from "../../protocol/types/mod.ts";
import type { Layer, State } from "../state/layer.ts";
import type { ClaimRecord, GateRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

/** Above the number of any gate, so that subtracting from it reverses their order. */
const GATE_COUNTDOWN = 999_999_999_999;

/** Refuses a question whose default could never be taken. */
export function assertQuestion(question: Question): void {
  if (question.default === undefined || isAnswer(question, question.default)) return;
  throw new RepriseError("gate_option", "The default of a gate must be one of its options");
}

/** Whether the text is one of the question's options. If it has none, any that is not blank will do. */
export function isAnswer({ options }: Question, text: string): boolean {
  return options.length === 0 ? text.trim() !== "" : options.includes(text);
}

/** Opens the next gate for a Claim's Work, and returns its id. */
export function openGate(
  state: Layer,
  claim: ClaimRecord,
  question: Question,
  at: Timestamp,
): string {
  const number = tables.increment(state, "gates");
  const id = `g${number}`;
  const deadline = question.timeout_ms === undefined ? undefined : later(at, question.timeout_ms);
  const { position } = claim;
  const gate = { ...question, id, position, claim_id: claim.id, opened_at: at, deadline };
  tables.gates.set(state, [number], gate);
  tables.asked.set(state, [position, GATE_COUNTDOWN - number], id);
  tables.openGates.set(state, [number], id);
  if (deadline) tables.gateDeadlines.set(state, [deadline, number], { at: deadline, id });
  return id;
}

/** Closes an open gate. */
export function closeGate(state: Layer, gate: GateRecord, closed: GateRecord["closed"]): void {
  const number = tables.numberOf(gate.id);
  tables.gates.set(state, [number], { ...gate, closed });
  tables.openGates.set(state, [number], undefined);
  if (gate.deadline) tables.gateDeadlines.set(state, [gate.deadline, number], undefined);
}

/** The Work's open gate. It has at most one, and that is its newest. */
export function openGateOf(state: State, position: number): GateRecord | undefined {
  const id = tables.asked.first(state, position);
  const gate = id === undefined ? undefined : tables.gateById(state, id);
  return gate?.closed === undefined ? gate : undefined;
}
