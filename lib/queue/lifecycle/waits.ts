/**
 * What Work can wait for, other than time and other Work: a gate, a subject or a red target. A
 * subject is something outside the ledger: an Issue, a pull request or a branch.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { later } from "../../protocol/time.ts";
import type { Question, Subject, Timestamp } from "../../protocol/types/mod.ts";
import type { Layer, State } from "../state/layer.ts";
import type { ClaimRecord, GateRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { termsOf } from "./landing.ts";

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

/** The name of a subject, in keys and in messages. */
export function subjectName(subject: Subject): string {
  if (subject.kind === "branch") return `branch:${subject.name}`;
  return `${subject.kind}:${subject.repository ?? ""}#${subject.number}`;
}

/** Has Observations of a subject taken from now on, and returns its name. */
export function watch(state: Layer, subject: Subject): string {
  const name = subjectName(subject);
  const known = tables.watches.get(state, name);
  tables.watches.set(state, [name], known ?? { subject, state: "unknown" });
  return name;
}

/** Stops watching subjects for Work that has been cancelled. */
export function unwatch(state: Layer, work: WorkRecord): void {
  const { after, branch } = tables.definitionOf(state, work).work;
  const subjects: Subject[] = after.filter((edge) => typeof edge !== "string");
  for (const name of [branch, work.land]) if (name) subjects.push({ kind: "branch", name });
  for (const name of subjects.map(subjectName)) {
    tables.dependents.set(state, [name, work.position], undefined);
    if (tables.dependents.first(state, name) === undefined) {
      tables.watches.set(state, [name], undefined);
    }
  }
}

/** The name under which Work waits for a target, as it would for a predecessor. */
export function targetEdge(branch: string): string {
  return `target:${branch}`;
}

/** Whether the Work's target is red, and the Work is not one that may mend it. */
export function hasRedTarget(state: State, work: WorkRecord): boolean {
  const isRed = work.land !== undefined && tables.redTargets.get(state, work.land) !== undefined;
  return isRed && !termsOf(state, work).allow?.includes("red_target");
}

export function waitsForTarget(state: State, work: WorkRecord): boolean {
  return work.land !== undefined && waitsFor(state, work, targetEdge(work.land));
}

export function waitsFor(state: State, { unmet, position }: WorkRecord, name: string): boolean {
  return unmet > 0 && tables.dependents.get(state, name, position) !== undefined;
}

/** The Work once it waits for the subject or target with this name. */
export function waitingFor(state: Layer, work: WorkRecord, name: string): WorkRecord {
  tables.dependents.set(state, [name, work.position], work.position);
  return { ...work, unmet: work.unmet + 1, phase: { kind: "blocked" } };
}
