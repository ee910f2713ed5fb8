/** Reads comments, Issues and pull requests back from the forge. Its client cannot write. @module */

import { type ForgeSettings, sameRepository } from "../lib/forge/locate.ts";
import { outputMarker, writingDigest } from "../lib/forge/marker.ts";
import { type ClientOptions, createReader, type Reader } from "../lib/forge/session.ts";
import { type WireComment, type WirePull, wireTime } from "../lib/forge/wire.ts";
import { messageOf } from "../lib/protocol/errors.ts";
import { DELIVERY_WINDOW_MS } from "../lib/protocol/limits.ts";
import { toDetail } from "../lib/protocol/text.ts";
import type { ForgeOutput, ForgeReceipt } from "../lib/protocol/types/mod.ts";
import type { Finding, Readback } from "./verdict.ts";

/** How patient a readback is. */
export interface ReadbackOptions extends ClientOptions {
  /** How long a write may take to show. Until then, what is absent is not refuted. */
  showWithinMs?: number;
}

/** A comment, Issue or pull request. */
type Written = WireComment & Partial<Omit<WirePull, keyof WireComment>>;

/** GitHub ends a request after ten seconds, so one whose reply was lost can land until then. */
const SHOW_WITHIN_MS = 10_000;
/** How far before the Completion to look, since its time is by another clock than the forge's. */
const LOOK_BACK_MS = 3_600_000;

/** Verifies an output by its marker, and by a digest that covers its text and its author. */
export function forgeReadback(
  settings: ForgeSettings,
  token: string | undefined,
  { showWithinMs = SHOW_WITHIN_MS, ...options }: ReadbackOptions = {},
): Readback<ForgeOutput> {
  const client = createReader(settings, token, options);
  const firstMissedMs = new Map<string, number>();

  return async (item, { delivery, index }): Promise<Finding> => {
    const marker = outputMarker(delivery.queue_id, delivery.claim_id, index);
    const completedMs = Date.parse(delivery.completed_at);
    const startedMs = Date.now();
    const what = `${item.type} in ${item.repository}`;
    let isCopied = false;
    try {
      for await (const found of candidates(client, settings, item, completedMs - LOOK_BACK_MS)) {
        const { user, title, body } = found;
        if (!body?.startsWith(marker)) continue;
        isCopied = true;
        if (writingDigest({ author: user?.id, title, body }) !== item.digest) continue;
        firstMissedMs.delete(marker);
        if (await joinsBranches(client, item, found)) {
          return { kind: "verified", receipt: receiptOf(item, found) };
        }
        const detail = `The pull request is not from ${item.head} to ${item.base}`;
        return { kind: "refuted", detail };
      }
    } catch (error) {
      return { kind: "unknown", detail: toDetail(messageOf(error)) };
    }

    // A copy by someone else must not fail the delivery while the real one is still on its way.
    const missedMs = firstMissedMs.get(marker) ?? startedMs;
    const mayShow = startedMs - missedMs < showWithinMs &&
      startedMs - completedMs < DELIVERY_WINDOW_MS + showWithinMs;
    if (mayShow) {
      firstMissedMs.set(marker, missedMs);
      return { kind: "unknown", detail: `The ${what} does not show yet` };
    }
    firstMissedMs.delete(marker);
    if (!isCopied) {
      return { kind: "refuted", detail: `The forge has no such ${what}`, absent: true };
    }
    const detail = `The ${what} has other text or another author than was published`;
    return { kind: "refuted", detail };
  };
}

/** Everything at the output's destination that is new enough to be it. */
async function* candidates(
  client: Reader,
  { kind }: ForgeSettings,
  { type, repository, number, head }: ForgeOutput,
  sinceMs: number,
): AsyncGenerator<Written> {
  const [root, since] = [`/repos/${repository}`, wireTime(sinceMs)];
  if (number !== undefined) {
    return yield* client.list(`${root}/issues/${number}/comments`, { since });
  }
  const filter = kind === "github" ? { head: `${repository.split("/")[0]}:${head}` } : {};
  const newestFirst = type === "create_issue"
    ? client.list<Written & { pull_request?: object }>(`${root}/issues`, { state: "all", since })
    : client.list<Written>(`${root}/pulls`, { state: "all", ...filter });
  for await (const found of newestFirst) {
    if (Date.parse(found.created_at) < sinceMs) return;
    if (!("pull_request" in found && found.pull_request)) yield found;
  }
}

async function joinsBranches(client: Reader, item: ForgeOutput, found: Written): Promise<boolean> {
  if (item.type !== "create_pull_request") return true;
  // With a number, the pull request was open already and the text is a comment on it.
  const { head, base } = item.number === undefined
    ? found as WirePull
    : await client.get<WirePull>(`/repos/${item.repository}/pulls/${item.number}`);
  // Once the branch is deleted, Gitea has its name only in `label`.
  return [head.ref, head.label].includes(item.head!) && base.ref === item.base &&
    sameRepository(head.repo?.full_name, base.repo!.full_name);
}

function receiptOf({ type, repository, number }: ForgeOutput, found: Written): ForgeReceipt {
  const receipt = { type, repository, number: number ?? found.number! };
  return type === "add_comment" ? { ...receipt, comment_id: found.id } : receipt;
}
