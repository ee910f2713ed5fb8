/** Answers a gate, leaves a message or gives an approval, for the Work that an Issue belongs to. @module */

import { type ErrorCode, RepriseError } from "../../protocol/errors.ts";
import type { GateAnswerOp, Operation } from "../../protocol/types/mod.ts";
import { openGateOf } from "../../queue/lifecycle/waits.ts";
import { lineageOf } from "../../queue/lifecycle/lineage.ts";
import { awaitedBy, stageOf } from "../../queue/lifecycle/phases.ts";
import { notAwaitingApproval } from "../../queue/operations/land.ts";
import type { State } from "../../queue/state/layer.ts";
import type { GateRecord, WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { assertMessage } from "../steer.ts";
import { firstWord, type Order } from "./event.ts";

/** A forge gives a comment's time in whole seconds. */
const ROUNDING_MS = 1000;

/** The unfinished Work that has an Issue as its own, or a pull request as its target. */
export function unfinishedOn(state: State, number: number): WorkRecord[] {
  const isOn = (work: WorkRecord): boolean => {
    const { issue, pull_request } = tables.definitionOf(state, work).work;
    return [issue, pull_request].includes(number) ||
      lineageOf(state, work).some((one) => one.issue?.number === number);
  };
  return tables.work.values(state).filter((work) => stageOf(work) !== "ended" && isOn(work))
    .toArray();
}

/** The operation that carries out an order, and what to say once it has. */
export function planOrder(
  state: State,
  { verb, text }: Order,
  { number, writtenAt }: { number: number; writtenAt: string },
): { op: Operation; work_id: string; message: string } {
  const found = unfinishedOn(state, number);
  if (found.length === 0) {
    throw new RepriseError("work_unknown", `No unfinished Work belongs to #${number}`);
  }
  if (verb === "tell") {
    assertMessage(text, "The message");
    const work_id = onlyOne(found, verb, number).id;
    const message = `The next Claim of Work ${work_id} will get the message`;
    return { op: { type: "Message", work_id, text }, work_id, message };
  }
  if (verb === "approve") {
    const work = onlyOne(found, verb, number);
    if (awaitedBy(work) !== "approval") throw notAwaitingApproval(state, work);
    const { id: claim_id, completion } = tables.claimById(state, work.returned!);
    assertWrittenAfter(completion!.at, writtenAt, "work_state", `the return of Claim ${claim_id}`);
    const message = `Work ${work.id} is approved, as Claim ${claim_id} left it`;
    return { op: { type: "Approve", work_id: work.id, claim_id }, work_id: work.id, message };
  }
  const gates = found.flatMap(({ position }) => openGateOf(state, position) ?? []);
  const [gate, answer] = chosenGate(gates, text, number);
  assertWrittenAfter(gate.opened_at, writtenAt, "gate_closed", `the question of gate ${gate.id}`);
  const op: GateAnswerOp = {
    type: "GateAnswer",
    gate_id: gate.id,
    source: "person",
    ...answerTo(gate, answer),
  };
  return {
    op,
    work_id: tables.workAt(state, gate.position).id,
    message: `Gate ${gate.id} is answered`,
  };
}

function onlyOne(found: WorkRecord[], verb: string, number: number): WorkRecord {
  if (found.length === 1) return found[0]!;
  const message = `Several Work belong to #${number}: ${found.map(({ id }) => id).join(", ")}`;
  throw new RepriseError("usage", message, `use reprise ${verb}, which names one`);
}

/** A job can start late, when what the comment was meant for has long been followed by another. */
function assertWrittenAfter(at: string, writtenAt: string, code: ErrorCode, what: string): void {
  if (Date.parse(at) <= Date.parse(writtenAt) + ROUNDING_MS) return;
  throw new RepriseError(code, `The comment is older than ${what}`);
}

/** The answer may start with the id of its gate, and must if several are open. */
function chosenGate(gates: GateRecord[], text: string, number: number): [GateRecord, string] {
  const [word, rest] = firstWord(text);
  // An answer cannot be taken back, so a gate's bare id must not pass for free text.
  if (gates.some(({ id, options }) => id === text && !options.includes(text))) {
    throw new RepriseError("usage", `The comment names gate ${text}, and gives no answer after it`);
  }
  const isNamed = /^g\d+$/.test(word) && rest !== "";
  const fitting = isNamed ? gates.filter(({ id }) => id === word) : gates;
  if (fitting.length === 1) return [fitting[0]!, isNamed ? rest : text];
  if (fitting.length === 0) {
    throw new RepriseError(
      "gate_closed",
      `No gate ${isNamed ? `${word} ` : ""}is open on #${number}`,
    );
  }
  const ids = gates.map(({ id }) => id).join(", ");
  throw new RepriseError(
    "usage",
    `Several gates are open on #${number}, so start the answer with one of ${ids}`,
  );
}

/** With options, the first line chooses one, and the other lines are a note. */
function answerTo({ options }: GateRecord, text: string): Pick<GateAnswerOp, "option" | "note"> {
  if (options.length === 0) return { option: text };
  const [first, ...rest] = text.split("\n");
  return { option: first!.trim(), note: rest.join("\n").trim() || undefined };
}
