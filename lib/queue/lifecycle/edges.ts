import { RepriseError } from "../../protocol/errors.ts";
import type { Subject, WorkDefinition } from "../../protocol/types/mod.ts";
import type { Layer } from "../state/layer.ts";
import {
  currentWork,
  dependents,
  positions,
  successors,
  watches,
  workAt,
} from "../state/tables.ts";
import { readyOrParked, saveWork } from "./work.ts";

/** The name of a subject, in keys and in messages. */
export function subjectName(subject: Subject): string {
  if (subject.kind === "branch") return `branch:${subject.name}`;
  return `${subject.kind}:${subject.repository ?? ""}#${subject.number}`;
}

/** Makes Work wait for an Observation that the subject is ready. */
export function watchSubject(state: Layer, subject: Subject, position: number): string {
  const name = subjectName(subject);
  watches.set(state, [name], watches.get(state, name) ?? { subject, state: "unknown" });
  dependents.set(state, [name, position], position);
  return name;
}

/** Everything outside the ledger that the Work can be waiting for. */
export function subjectsOf({ after, branch, land }: WorkDefinition): Subject[] {
  const branches = [branch, land].filter((name) => name !== undefined);
  return [
    ...after.filter((edge) => typeof edge !== "string"),
    ...branches.map((name): Subject => ({ kind: "branch", name })),
  ];
}

/** Records what new Work waits for, and returns how many such things there are. */
export function linkEdges(state: Layer, work: WorkDefinition, position: number): number {
  const unmet = new Set<number | string>();
  for (const edge of work.after) {
    if (typeof edge !== "string") {
      unmet.add(watchSubject(state, edge, position));
      continue;
    }
    // An edge can only point back in ledger order, so no ledger can hold a cycle.
    if (positions.get(state, edge) === undefined) {
      throw new RepriseError(
        "edge_missing",
        `Work ${JSON.stringify(work.id)} waits for ${JSON.stringify(edge)}, which does not exist`,
        "submit that Work first, or in the same file",
      );
    }
    const predecessor = currentWork(state, edge);
    if (predecessor.phase.kind === "done") continue;
    dependents.set(state, [predecessor.position, position], position);
    unmet.add(predecessor.position);
  }
  recordSuccessor(state, work, position);
  return unmet.size;
}

/** Lists Work under each of its predecessors, so that it is found if one of them is sent back. */
export function recordSuccessor(state: Layer, work: WorkDefinition, position: number): void {
  for (const edge of work.after.filter((edge) => typeof edge === "string")) {
    successors.set(state, [positions.get(state, edge)!, position], position);
  }
}

/** Satisfies every edge to a predecessor. */
export function satisfyEdges(state: Layer, predecessor: number | string): void {
  for (const position of dependents.values(state, predecessor)) {
    dependents.set(state, [predecessor, position], undefined);
    const before = workAt(state, position);
    const work = { ...before, unmet: before.unmet - 1 };
    saveWork(state, work.unmet === 0 && work.phase.kind === "blocked" ? readyOrParked(work) : work);
  }
}

/** Makes the Work that waits for one predecessor wait for its replacement. */
export function redirectEdges(state: Layer, from: number, to: number): void {
  for (const position of dependents.values(state, from)) {
    dependents.set(state, [from, position], undefined);
    dependents.set(state, [to, position], position);
  }
}

/** Stops watching subjects for Work that has been cancelled. */
export function unwatchEdges(state: Layer, work: WorkDefinition, position: number): void {
  for (const name of subjectsOf(work).map(subjectName)) {
    dependents.set(state, [name, position], undefined);
    if (dependents.first(state, name) === undefined) watches.set(state, [name], undefined);
  }
}
