/** The tools that only read the snapshot. @module */

import { shortened } from "../../protocol/cut.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { ClaimView, DeliveryRecord, Snapshot, WorkSummary } from "../../protocol/types/mod.ts";
import { newAnswers, sectionDigests, SECTIONS } from "../delivery.ts";
import { paged } from "../pages.ts";
import { claimArguments, closed, LABEL } from "../schema.ts";
import { claimIndex, invalidCall, type QueryTool, stagedTypes } from "../tool.ts";

const DEFAULT_PAGE_WORK = 50;
const MAX_PAGE_WORK = 200;
const SHOWN_HASH_CHARS = 12;
/** Any option fits. Of free text, the start is enough to recall it. */
const HELD_ANSWER_CHARS = 200;

type Read = {
  claim_handle?: string;
  work?: string;
  full?: boolean;
  list?: boolean;
  limit?: number;
  offset?: number;
  page?: number;
};

/** Shows an assigned Claim in full, or other Work in summary. */
export const read: QueryTool<Read> = {
  name: "work_queue_read",
  description: "Read your Claim: its payload, its predecessors' results, where it resumes, and " +
    'any answers and signals. After a gate, a section that you hold reads {"unchanged": hash}.',
  inputSchema: claimArguments({
    work: { ...LABEL, description: "A Work's id. Work that is not yours is only summarised." },
    full: { type: "boolean", description: "Send everything again, with your instructions." },
    list: { type: "boolean", description: "List the queue instead." },
    limit: { type: "integer", minimum: 1, maximum: MAX_PAGE_WORK, description: "Only with list." },
    offset: { type: "integer", minimum: 0, description: "Only with list." },
    page: { type: "integer", minimum: 1, description: "A page of a reply that has several." },
  }),

  answer({ snapshot, claims, args }, { prompt, resumable }) {
    const index = select(snapshot, args);
    if (args.list) return paged(snapshot, args, { reply: listing(snapshot, args) });
    if (index === -1) return { reply: { work_id: args.work, ...summaryOf(snapshot, args.work!) } };

    const view = snapshot.claims[index]!;
    // Only a worker with one Claim is ever continued.
    const sent = resumable !== false && claims.length === 1 ? sectionDigests(view) : undefined;
    const { payload, resume, replaces, result_refs, answers, signals, last_attempt, ...small } =
      view;
    // A client that cuts a reply short keeps its start, so what can be large comes last.
    const reply = {
      ...small,
      worker_agent_id: snapshot.worker_agent_id,
      deadline: snapshot.deadline,
      checkout: snapshot.checkout,
      // The prompt has the patch.
      reviewing: view.reviewing && { ...view.reviewing, diff: undefined },
      ...{ last_attempt, answers, signals, payload, resume, replaces, result_refs },
      ...snapshot.epoch > 0 && !args.full && sent && abridged(snapshot, view, sent),
      prompt: args.full ? prompt : undefined,
    };
    const live = { staged: stagedTypes(claims[index]!), outcome: claims[index]!.outcome };
    return paged(snapshot, args, { live, reply, sent });
  },
};

/** The position of the Claim to show, or -1 when the call is about other Work. */
function select(snapshot: Snapshot, args: Read): number {
  const stray = (args.list ? ["work"] as const : ["limit", "offset"] as const)
    .filter((key) => args[key] !== undefined);
  if (stray.length > 0) {
    throw invalidCall(
      `${stray[0]} ${args.list ? "cannot go with" : "needs"} "list": true`,
      `leave out ${stray.join(" and ")}${args.list ? "" : ", unless you want a listing"}`,
    );
  }
  const owner = snapshot.claims.findIndex((claim) => claim.work_id === args.work);
  if (args.claim_handle === undefined && (args.list || args.work !== undefined)) return owner;
  const index = claimIndex(snapshot, args.claim_handle);
  if (args.work === undefined || owner === index) return index;
  throw invalidCall("work is not the Work of claim_handle", "give only one of the two");
}

function listing({ queue }: Snapshot, { limit = DEFAULT_PAGE_WORK, offset = 0 }: Read): object {
  const end = offset + limit;
  return {
    total: queue.total,
    work: queue.work.slice(offset, end),
    next_offset: end < queue.work.length ? end : undefined,
    workers: queue.workers,
  };
}

/** What stands in for content that the worker holds. An old answer keeps only its option. */
function abridged(snapshot: Snapshot, view: ClaimView, digests: DeliveryRecord): object {
  const stubs = SECTIONS.filter((name) =>
    digests[name] && digests[name] === snapshot.delivered[name]
  )
    .map((name) => [name, { unchanged: digests[name]!.slice(0, SHOWN_HASH_CHARS) }]);
  const fresh = newAnswers(snapshot, view);
  const answers = view.answers.map((answer) =>
    fresh.includes(answer) ? answer : {
      gate_id: answer.gate_id,
      option: answer.option && shortened(answer.option, HELD_ANSWER_CHARS),
    }
  );
  return { ...Object.fromEntries(stubs), answers };
}

export const explain: QueryTool<{ work: string }> = {
  name: "work_queue_explain",
  description: "Say where a Work stood when this activation began, and what it waits for.",
  inputSchema: closed({ work: { ...LABEL, description: "The Work's id." } }, ["work"]),

  answer({ snapshot, args }) {
    const summary = summaryOf(snapshot, args.work);
    const explanation = summary.reason?.message ?? `The Work is ${summary.state}`;
    return { reply: { work_id: summary.id, ...summary, explanation } };
  },
};

function summaryOf({ queue: { work, total } }: Snapshot, id: string): WorkSummary {
  const summary = work.find((listed) => listed.id === id);
  if (summary !== undefined) return summary;
  const scope = work.length >= total ? "the queue" : `the ${work.length} newest Work`;
  throw new RepriseError(
    "work_unknown",
    `work is not in ${scope} as of this activation`,
    'call work_queue_read with {"list": true}',
  );
}
