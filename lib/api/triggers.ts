/** Lets a label on an Issue submit Work, and a comment steer it. Anyone may have written their texts. @module */

import { sameRepository } from "../forge/locate.ts";
import { marked, replyMarker } from "../forge/marker.ts";
import { connectForge, type Forge, forgeSettings } from "../forge/mod.ts";
import { codeSpan } from "../forge/text.ts";
import { tokenOf } from "../project/project.ts";
import { shortened } from "../protocol/cut.ts";
import { type ErrorCode, isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { GateRecord, WorkRecord } from "../protocol/stored/records.ts";
import type { GateAnswerOp, LabelTrigger, Operation } from "../protocol/types/mod.ts";
import { assertSchema } from "../protocol/validate.ts";
import { lineageOf } from "../queue/lifecycle/lineage.ts";
import { awaitedBy, stageOf } from "../queue/lifecycle/phases.ts";
import { openGateOf } from "../queue/lifecycle/waits.ts";
import { notAwaitingApproval } from "../queue/operations/land.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import type { Method, QueueContext } from "./context.ts";
import type { Received } from "./replies.ts";
import { assertMessage } from "./steer.ts";
import { submit } from "./submit.ts";

const MAX_REPLY_CHARS = 2000;
const OUTCOMES = { tell: "told", answer: "answered", approve: "approved" } as const;

/** Acts on an event if the config asks for that and its sender may write to the repository. */
export const receive: Method<"receive"> = async (context, given) => {
  const { project } = context;
  const event = asIssueEvent(given);
  const act = event && actionFor(context, event);
  if (event === undefined || act === undefined) return ignored("No trigger is for this event");
  const settings = forgeSettings(project);
  if (settings === undefined || !sameRepository(settings.repository, event.repository.full_name)) {
    const message =
      `The event is from ${event.repository.full_name}, which is not this queue's repository`;
    throw new RepriseError("input_invalid", message, 'check "remote" and "forge" in the config');
  }
  const forge = connectForge(settings, tokenOf(project, "PUBLISH"));
  const { login } = event.sender;
  // An Issue's template can set a label for anyone, so a label proves no more than a comment.
  if (!await forge.mayWrite(settings.repository, login)) {
    return ignored(`${login} has no write access`);
  }

  await context.ledger.refresh();
  const received = await act().catch(async (error) => {
    if (isRepriseError(error)) {
      await reply(
        forge,
        event,
        [`Refused: ${error.message}`, error.hint].filter(Boolean).join("; "),
      );
    }
    throw error;
  });
  if (received.outcome !== "ignored") await reply(forge, event, received.message);
  return received;
};

function actionFor(
  context: QueueContext,
  event: IssueEvent,
): (() => Promise<Received>) | undefined {
  const { labels = {}, comments } = context.project.config.triggers ?? {};
  const { action, label, comment } = event;
  if (action === "created" && comments && comment !== undefined && isOrder(comment.body)) {
    return () => obey(context, event, comment);
  }
  // Labels that differ only in case are one label to GitHub.
  const [, trigger] = Object.entries(labels)
    .find(([name]) => name.toLowerCase() === label?.name.toLowerCase()) ?? [];
  return action === "labeled" && trigger ? () => submitFor(context, event, trigger) : undefined;
}

/** The Issue's text goes into the payload and nowhere else. Later edits do not reach the Work. */
async function submitFor(
  context: QueueContext,
  { issue }: IssueEvent,
  trigger: LabelTrigger,
): Promise<Received> {
  const { number, title, body, html_url: url, user } = issue;
  const filled = (text: string): string => text.replaceAll("{number}", String(number));
  const id = filled(trigger.id ?? `${trigger.worker}-{number}`);
  const isKnown = await context.ledger.read((state) =>
    tables.positions.get(state, id) !== undefined
  );
  if (isKnown) return { ...ignored(`Work ${id} has been submitted before`), work_id: id };
  const [rival] = await context.ledger.read((state) => unfinishedOn(state, number));
  if (rival !== undefined) {
    const hint = "set the label again once that has ended";
    throw new RepriseError(
      "input_invalid",
      `Work ${rival.id} is still under way on #${number}`,
      hint,
    );
  }
  const payload = {
    issue: { number, title, body: body ?? "", url: url ?? null, author: user?.login ?? null },
  };
  const branch = trigger.branch && filled(trigger.branch);
  await submit(context, { ...trigger, id, ...branch && { branch }, issue: number, payload });
  return { outcome: "submitted", message: `Work ${id} is submitted`, work_id: id };
}

async function obey(
  { ledger }: QueueContext,
  { issue: { number }, sender }: IssueEvent,
  comment: NonNullable<IssueEvent["comment"]>,
): Promise<Received> {
  const id = `comment/${comment.id}`;
  const isRepeat = await ledger.read((state) => tables.receipts.get(state, id) !== undefined);
  if (isRepeat) return ignored("This comment has been acted on");
  const order = orderIn(comment.body);
  const { op, ...about } = await ledger.read((state) =>
    planOrder(state, order, { number, writtenAt: comment.created_at })
  );
  const actor = { role: "producer", id: sender.login } as const;
  await ledger.request({ id, actor, kind: "apply", parameters: { operations: [op] } });
  return { outcome: OUTCOMES[order.verb], ...about };
}

/** The reply is a courtesy: its failure must not hide what became of the event. */
async function reply(forge: Forge, { issue: { number } }: IssueEvent, text: string): Promise<void> {
  const body = marked(replyMarker(), codeSpan(shortened(text, MAX_REPLY_CHARS)));
  await forge.addComment({ repository: forge.settings.repository, number }, body).catch((error) => {
    if (!isRepriseError(error)) throw error;
  });
}

function ignored(message: string): Received {
  return { outcome: "ignored", message };
}

/** The parts of an `issues` or `issue_comment` event that are read. */
interface IssueEvent {
  action: string;
  repository: { full_name: string };
  sender: { login: string };
  issue: {
    number: number;
    title: string;
    body?: string | null;
    html_url?: string;
    user?: { login: string } | null;
  };
  label?: { name: string };
  comment?: { id: number; body: string; created_at: string };
}

/** What a comment asks for. */
type Order =
  | { verb: "tell"; text: string }
  | { verb: "answer"; text: string }
  | { verb: "approve"; text: "" };

/** A comment is for Reprise only if it starts with this word. */
const COMMAND_WORD = "/reprise";

const TEXT = { type: "string" };
const NUMBER = { type: "integer", minimum: 1 };
const having = (properties: object, optional: object = {}): object => (
  { type: "object", required: Object.keys(properties), properties: { ...properties, ...optional } }
);

const ISSUE_EVENT = having({
  action: TEXT,
  repository: having({ full_name: TEXT }),
  sender: having({ login: { ...TEXT, pattern: String.raw`^\w[\w.\[\]-]*$` } }),
  issue: having({ number: NUMBER, title: TEXT }, {
    body: { type: ["string", "null"] },
    html_url: TEXT,
    user: { ...having({ login: TEXT }), type: ["object", "null"] },
  }),
}, {
  label: having({ name: TEXT }),
  comment: having({ id: NUMBER, body: TEXT, created_at: TEXT }),
});

/** The event, unless it is about something other than an Issue. */
function asIssueEvent(event: object): IssueEvent | undefined {
  if (!("issue" in event)) return undefined;
  assertSchema(ISSUE_EVENT, event, "the event", "input_invalid");
  return event as IssueEvent;
}

/**
 * Whether a comment is meant for Reprise. What Reprise writes for an agent starts with a marker, so
 * no agent can give an order, even through a person's token.
 */
function isOrder(body: string): boolean {
  return body.split(/\s/, 1)[0]!.toLowerCase() === COMMAND_WORD;
}

/** Reads a comment that is meant for Reprise. */
function orderIn(body: string): Order {
  const [word, text] = firstWord(firstWord(body.replace(/\r\n?/g, "\n"))[1]);
  const verb = word.toLowerCase();
  if ((verb === "tell" || verb === "answer") && text !== "") return { verb, text };
  // Words after it could be a condition, which nobody would read.
  if (verb === "approve" && text === "") return { verb, text };
  const forms =
    `"${COMMAND_WORD} answer OPTION", "${COMMAND_WORD} tell TEXT" or "${COMMAND_WORD} approve"`;
  throw new RepriseError("usage", `A comment for Reprise must read ${forms}`);
}

/** The first word of a text, and the rest. */
function firstWord(text: string): [word: string, rest: string] {
  const word = text.split(/\s/, 1)[0]!;
  return [word, text.slice(word.length).trim()];
}

/** A forge gives a comment's time in whole seconds. */
const ROUNDING_MS = 1000;

/** The unfinished Work that has an Issue as its own, or a pull request as its target. */
function unfinishedOn(state: State, number: number): WorkRecord[] {
  const isOn = (work: WorkRecord): boolean => {
    const { issue, pull_request } = tables.definitionOf(state, work).work;
    return [issue, pull_request].includes(number) ||
      lineageOf(state, work).some((one) => one.issue?.number === number);
  };
  return tables.work.values(state).filter((work) => stageOf(work) !== "ended" && isOn(work))
    .toArray();
}

/** The operation that carries out an order, and what to say once it has. */
function planOrder(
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
