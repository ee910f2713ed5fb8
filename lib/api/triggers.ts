/** Lets a label on an Issue submit Work, and a comment steer it. Anyone may have written their texts. @module */

import { forgeSettings, sameRepository } from "../forge/locate.ts";
import { marked, replyMarker } from "../forge/marker.ts";
import { connectForge } from "../forge/mod.ts";
import { codeSpan } from "../forge/text.ts";
import { tokenOf } from "../project/project.ts";
import { shortened } from "../protocol/cut.ts";
import { type ErrorCode, ignoring, isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { GateRecord, WorkRecord } from "../protocol/stored/records.ts";
import type { LabelTrigger, Operation } from "../protocol/types/mod.ts";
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

/** What a comment asks for, on which Issue, and when. */
interface Order {
  verb: "tell" | "approve" | "answer";
  text: string;
  number: number;
  writtenAt: string;
}

/** The operation that carries out an order, and what to say once it has. */
type Obeyed = Received & { op: Operation };

const NO_TRIGGER = "No trigger is for this event";
const MAX_REPLY_CHARS = 2000;
/** A forge gives a comment's time in whole seconds. */
const ROUNDING_MS = 1000;
/**
 * A comment is for Reprise only if it starts with this word. What Reprise writes for an agent starts
 * with a marker, so no agent can give an order, even through a person's token.
 */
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

/** Acts on an event if the config asks for that and its sender may write to the repository. */
export const receive: Method<"receive"> = async (context, given) => {
  const { project } = context;
  if (!("issue" in given)) return ignored(NO_TRIGGER);
  assertSchema(ISSUE_EVENT, given, "the event", "input_invalid");
  const event = given as IssueEvent;
  const act = actionFor(context, event);
  if (act === undefined) return ignored(NO_TRIGGER);
  const { repository: { full_name: repository }, sender: { login }, issue: { number } } = event;
  const settings = forgeSettings(project);
  if (settings === undefined || !sameRepository(settings.repository, repository)) {
    const message = `The event is from ${repository}, which is not this queue's repository`;
    throw new RepriseError("input_invalid", message, 'check "remote" and "forge" in the config');
  }
  const forge = connectForge(settings, tokenOf(project, "PUBLISH"));
  // An Issue's template can set a label for anyone, so a label proves no more than a comment.
  if (!await forge.mayWrite(settings.repository, login)) {
    return ignored(`${login} has no write access`);
  }
  /** The reply is a courtesy: its failure must not hide what became of the event. */
  const reply = async (...sentences: (string | undefined)[]): Promise<void> => {
    const text = codeSpan(shortened(sentences.filter(Boolean).join("; "), MAX_REPLY_CHARS));
    const issue = { repository: settings.repository, number };
    await forge.addComment(issue, marked(replyMarker(), text)).catch(ignoring());
  };

  await context.ledger.refresh();
  const received = await act().catch(async (error) => {
    if (isRepriseError(error)) await reply(`Refused: ${error.message}`, error.hint);
    throw error;
  });
  if (received.outcome !== "ignored") await reply(received.message);
  return received;
};

function actionFor(
  context: QueueContext,
  event: IssueEvent,
): (() => Promise<Received>) | undefined {
  const { labels = {}, comments } = context.project.config.triggers ?? {};
  const { action, label, comment } = event;
  const isOrder = firstWord(comment?.body ?? "")[0].toLowerCase() === COMMAND_WORD;
  if (action === "created" && comments && isOrder) return () => obey(context, event);
  // Labels that differ only in case are one label to GitHub.
  const [, trigger] = Object.entries(labels)
    .find(([name]) => name.toLowerCase() === label?.name.toLowerCase()) ?? [];
  return action === "labeled" && trigger ? () => submitFor(context, event, trigger) : undefined;
}

function ignored(message: string): Received {
  return { outcome: "ignored", message };
}

/** The Issue's text goes into the payload and nowhere else. Later edits do not reach the Work. */
async function submitFor(
  context: QueueContext,
  { issue: { number, title, body, html_url: url, user } }: IssueEvent,
  trigger: LabelTrigger,
): Promise<Received> {
  const { ledger } = context;
  const filled = (text: string): string => text.replaceAll("{number}", String(number));
  const id = filled(trigger.id ?? `${trigger.worker}-{number}`);
  const isKnown = await ledger.read((state) => tables.positions.get(state, id) !== undefined);
  if (isKnown) return { ...ignored(`Work ${id} has been submitted before`), work_id: id };
  const [rival] = await ledger.read((state) => unfinishedOn(state, number));
  if (rival !== undefined) {
    const message = `Work ${rival.id} is still under way on #${number}`;
    throw new RepriseError("input_invalid", message, "set the label again once that has ended");
  }
  const issue = { number, title, body: body ?? "", url: url ?? null, author: user?.login ?? null };
  const branch = trigger.branch && filled(trigger.branch);
  await submit(context, { ...trigger, id, branch, issue: number, payload: { issue } });
  return { outcome: "submitted", message: `Work ${id} is submitted`, work_id: id };
}

async function obey({ ledger }: QueueContext, event: IssueEvent): Promise<Received> {
  const id = `comment/${event.comment!.id}`;
  const isRepeat = await ledger.read((state) => tables.receipts.get(state, id) !== undefined);
  if (isRepeat) return ignored("This comment has been acted on");
  const order = orderIn(event);
  const { op, ...received } = await ledger.read((state) => {
    const found = unfinishedOn(state, order.number);
    if (found.length > 0) return ORDERS[order.verb](state, found, order);
    throw new RepriseError("work_unknown", `No unfinished Work belongs to #${order.number}`);
  });
  const actor = { role: "producer", id: event.sender.login } as const;
  await ledger.request({ id, actor, kind: "apply", parameters: { operations: [op] } });
  return received;
}

function orderIn({ issue: { number }, comment }: IssueEvent): Order {
  const [word, text] = firstWord(firstWord(comment!.body.replace(/\r\n?/g, "\n"))[1]);
  const verb = word.toLowerCase();
  // Words after an approval could be a condition, which nobody would read.
  if (text === "" ? verb === "approve" : verb === "tell" || verb === "answer") {
    return { verb: verb as Order["verb"], text, number, writtenAt: comment!.created_at };
  }
  const forms =
    `"${COMMAND_WORD} answer OPTION", "${COMMAND_WORD} tell TEXT" or "${COMMAND_WORD} approve"`;
  throw new RepriseError("usage", `A comment for Reprise must read ${forms}`);
}

/** The first word of a text, and the rest. */
function firstWord(text: string): [word: string, rest: string] {
  const word = text.split(/\s/, 1)[0]!;
  return [word, text.slice(word.length).trim()];
}

/** The unfinished Work that has an Issue as its own, or a pull request as its target. */
function unfinishedOn(state: State, number: number): WorkRecord[] {
  const isOn = (work: WorkRecord): boolean => {
    const { issue, pull_request } = tables.definitionOf(state, work).work;
    return [issue, pull_request].includes(number) ||
      lineageOf(state, work).some((one) => one.issue?.number === number);
  };
  return [...tables.work.values(state).filter((work) => stageOf(work) !== "ended" && isOn(work))];
}

/** What each order does to the Work that was found on its Issue. */
const ORDERS = {
  tell(_state: State, found: WorkRecord[], order: Order): Obeyed {
    assertMessage(order.text, "The message");
    const work_id = onlyOne(found, order).id;
    const message = `The next Claim of Work ${work_id} will get the message`;
    return {
      outcome: "told",
      work_id,
      message,
      op: { type: "Message", work_id, text: order.text },
    };
  },
  approve(state: State, found: WorkRecord[], order: Order): Obeyed {
    const work = onlyOne(found, order);
    if (awaitedBy(work) !== "approval") throw notAwaitingApproval(state, work);
    const { id: claim_id, completion } = tables.claimById(state, work.returned!);
    assertWrittenAfter(completion!.at, order, "work_state", `the return of Claim ${claim_id}`);
    const work_id = work.id;
    const message = `Work ${work_id} is approved, as Claim ${claim_id} left it`;
    return { outcome: "approved", work_id, message, op: { type: "Approve", work_id, claim_id } };
  },
  answer(state: State, found: WorkRecord[], order: Order): Obeyed {
    const gates = found.flatMap(({ position }) => openGateOf(state, position) ?? []);
    const [{ id: gate_id, opened_at, position, options }, text] = chosenGate(gates, order);
    assertWrittenAfter(opened_at, order, "gate_closed", `the question of gate ${gate_id}`);
    // With options, the first line chooses one, and the other lines are a note.
    const [option = "", ...rest] = options.length === 0 ? [text] : text.split("\n");
    const note = rest.join("\n").trim() || undefined;
    const op = {
      type: "GateAnswer",
      gate_id,
      source: "person",
      option: option.trim(),
      note,
    } as const;
    const work_id = tables.workAt(state, position).id;
    return { outcome: "answered", work_id, message: `Gate ${gate_id} is answered`, op };
  },
};

function onlyOne(found: WorkRecord[], { verb, number }: Order): WorkRecord {
  if (found.length === 1) return found[0]!;
  const message = `Several Work belong to #${number}: ${found.map(({ id }) => id).join(", ")}`;
  throw new RepriseError("usage", message, `use reprise ${verb}, which names one`);
}

/** A job can start late, when what the comment was meant for has long been followed by another. */
function assertWrittenAfter(at: string, { writtenAt }: Order, code: ErrorCode, what: string): void {
  if (Date.parse(at) <= Date.parse(writtenAt) + ROUNDING_MS) return;
  throw new RepriseError(code, `The comment is older than ${what}`);
}

/** The answer may start with the id of its gate, and must if several are open. */
function chosenGate(gates: GateRecord[], { text, number }: Order): [GateRecord, string] {
  const [word, rest] = firstWord(text);
  // An answer cannot be taken back, so a gate's bare id must not pass for free text.
  if (gates.some(({ id, options }) => id === text && !options.includes(text))) {
    throw new RepriseError("usage", `The comment names gate ${text}, and gives no answer after it`);
  }
  const isNamed = /^g\d+$/.test(word) && rest !== "";
  const fitting = isNamed ? gates.filter(({ id }) => id === word) : gates;
  if (fitting.length === 1) return [fitting[0]!, isNamed ? rest : text];
  const none = `No gate ${isNamed ? `${word} ` : ""}is open on #${number}`;
  if (fitting.length === 0) throw new RepriseError("gate_closed", none);
  const ids = gates.map(({ id }) => id).join(", ");
  const message = `Several gates are open on #${number}, so start the answer with one of ${ids}`;
  throw new RepriseError("usage", message);
}
