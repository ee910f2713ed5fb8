/** The queue commits, and one of them with its operations in full. @module */
import type { ComponentChild, VNode } from "preact";
import type { Operation } from "../../../protocol/types/mod.ts";
import type { CommitPage, LogPage } from "../../routes/log.ts";
import { abridged, dollars, plural } from "../kit/format.ts";
import { code, commitLink, oid, phrase, quote, soft, time, workLink } from "../kit/inline.tsx";
import { awaited, facts, Pager, type Row, Section, Table } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useReply, useScene } from "../kit/scene.ts";

const WIDTHS = ["124px", "176px", "190px", "auto", "124px"];
const MAX_UNFOLDED_OPERATIONS = 8;
const MAX_VALUE_CHARS = 160;

export function LedgerView(): VNode {
  const { params, overview: { at, head, commits: total } } = useScene();
  const extent = phrase`${plural(total, "queue commit")}, up to Git commit ${oid(head)}`;
  return awaited(
    useReply("log", { cursor: params.cursor ?? at?.number }),
    ({ commits, next }) => (
      <Section name="Ledger" aside={extent}>
        <Table name="ledger" widths={WIDTHS} rows={commits.map(rowOf)} />
        <Pager next={next} />
      </Section>
    ),
  );
}

function rowOf({ id, number, at, actor, operations, more }: LogPage["commits"][number]): Row {
  const cells = {
    Commit: commitLink(id),
    Time: soft(time(at)),
    Actor: phrase`${actor.role} ${soft(actor.id)}`,
    Operations: [
      operations.map((op) => <div class="one-line">{gistOf(op)}</div>),
      more && <a href={to("commit", { id: `q${number}` })}>and more</a>,
    ],
    ">": <a class="soft" href={to("queue", { at: `q${number}` })}>queue then →</a>,
  };
  return { key: id, cells };
}

export function CommitView(): VNode {
  const { id, cursor } = useScene().params;
  return awaited(useReply("commit", { id, cursor }), (commit) => <Commit {...commit} />);
}

function Commit({ id, number, at, actor, request, operations, next }: CommitPage): VNode {
  const then = to("queue", { at: `q${number}` });
  return (
    <>
      <header class="title row">
        <h1 class="id">{id}</h1>
        <div class="buttons">
          <a class="button" href={then}>Show the queue as it was then</a>
        </div>
      </header>
      <dl>
        {facts({
          time: time(at),
          actor: `${actor.role} ${actor.id}`,
          request: phrase`${request.kind} ${code(request.id)}`,
        })}
      </dl>
      <Section name="Operations" aside={useScene().params.cursor && "continued"}>
        <div class="operations panel">
          {operations.map((op) => (
            <details open={operations.length <= MAX_UNFOLDED_OPERATIONS} data-row>
              <summary class="one-line">{gistOf(op)}</summary>
              <pre class="soft">{JSON.stringify(op, null, 2)}</pre>
            </details>
          ))}
        </div>
        <Pager next={next} first="First" onward="Next" />
      </Section>
    </>
  );
}

/** An operation in one line. */
function gistOf(op: Operation): ComponentChild[] {
  return [
    <strong>{op.type}</strong>,
    ...wordsOf(op).filter(Boolean).flatMap((word) => [" ", word]),
  ];
}

function wordsOf(op: Operation): ComponentChild[] {
  switch (op.type) {
    case "Work":
      return [workLink(op.work.id), "for", op.work.worker];
    case "Claim":
      return [op.claim_id, "of", workLink(op.work_id)];
    case "Deployment":
      return [op.worker];
    case "Dispatch":
      return [op.dispatch_id, op.step.state];
    case "Suspend":
    case "Resume":
      return [op.dispatch_id, `epoch ${op.epoch}`];
    case "Completion":
      return [op.claim_id, op.outcome, op.refused];
    case "Result":
      return [op.claim_id, "verified"];
    case "DeliveryFailure":
      return [op.claim_id, op.cause, op.detail];
    case "GateAnswer":
      return [op.gate_id, op.option, op.source === "timeout" && "by timeout", quote(op.note)];
    case "Usage":
      return [op.claim_id, op.usage?.cost_usd !== undefined && dollars(op.usage.cost_usd)];
    case "Check":
      return [
        op.claim_id,
        op.verdicts.map(({ name, passed }) => `${name} ${passed ? "passed" : "failed"}`).join(", "),
      ];
    case "Gate":
      return [op.gate_id, "of", op.claim_id, op.gate.question];
    default:
      return valuesOf(op);
  }
}

/** The values of any operation, with its ids first. */
function valuesOf({ type: _type, ...fields }: Operation): ComponentChild[] {
  const { ids = [], rest = [] } = Object.groupBy(
    Object.entries(fields),
    ([name]) => name.endsWith("_id") ? "ids" : "rest",
  );
  return [...ids, ...rest].map(([name, value]) => {
    if (name === "work_id" || name === "replacement_id") return workLink(value);
    return abridged(typeof value === "string" ? value : JSON.stringify(value), MAX_VALUE_CHARS);
  });
}
