import { digestOf } from "../../protocol/canonical.ts";
import type { DeliveryRecord, JsonObject, Snapshot } from "../../protocol/types/mod.ts";
import { paginate } from "../pages.ts";
import { invalidCall } from "../tool.ts";

/** A whole answer of `work_queue_read`. */
export interface Reading {
  /** What changes from call to call. It stands first, and has no say in where pages break. */
  live?: object;
  reply: object;
  /** The digests of the sections in it. */
  sent?: DeliveryRecord;
}

/** The pages that have been sent of each reply, by its digest. */
const pagesSent = new WeakMap<Snapshot, Map<string, Set<number>>>();

/** The page that the call asks for, or everything if it names none. */
export function paged(
  snapshot: Snapshot,
  { page, ...args }: { page?: number },
  { live, reply, sent }: Reading,
): Omit<Reading, "live"> {
  const whole = { reply: { ...live, ...reply }, sent };
  if (page === undefined) return whole;
  const plain: JsonObject = JSON.parse(JSON.stringify(reply));
  const { first, later, numbers } = paginate(plain);
  const pages = later.length + 1;
  if (page > pages) throw invalidCall(`page must be at most ${pages}`);
  if (pages === 1) return whole;

  const call = JSON.stringify({ ...args, page: page + 1 });
  const next = page < pages ? `Call work_queue_read with ${call} for more.` : undefined;
  const on_later_pages = Object.fromEntries([...numbers].filter(([name]) => !(name in first)));
  const content = page === 1 ? { on_later_pages, ...live, ...first } : { parts: later[page - 2] };
  // A section counts as sent only once all of its pages are.
  const seen = seenPages(snapshot, digestOf(plain)).add(page);
  const isSent = ([name]: [string, string]): boolean =>
    numbers.get(name)!.every((number) => seen.has(number));
  return {
    reply: { page, pages, next, ...content },
    sent: sent && Object.fromEntries(Object.entries(sent).filter(isSent)),
  };
}

function seenPages(snapshot: Snapshot, reply: string): Set<number> {
  const replies = pagesSent.get(snapshot) ?? new Map();
  pagesSent.set(snapshot, replies);
  if (!replies.has(reply)) replies.set(reply, new Set());
  return replies.get(reply);
}
