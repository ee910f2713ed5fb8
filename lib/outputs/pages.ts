/**
 * Cuts a large reply into pages. Coding agents replace a reply of some 20 KB or more by a preview, and
 * the model then never sees the rest.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { digestOf } from "../protocol/canonical.ts";
import { startOf } from "../protocol/cut.ts";
import type { DeliveryRecord, Json, JsonObject, Snapshot } from "../protocol/types/mod.ts";
import { invalidCall } from "./tool.ts";

/** What the content of a page may take. The largest result or payload fits whole. */
const PAGE_BYTES = 17_500;
/** JSON writes a control character in this many bytes. */
const MAX_BYTES_PER_CHAR = 6;

/** A piece of a field. `at` is its path, as in `result_refs[2].value` or `payload.log[0:9000]`. */
export interface Part {
  at: string;
  value: Json;
}

export interface Pages {
  /** The fields that fit on the first page, whole. */
  first: JsonObject;
  /** The pages after it. */
  later: Part[][];
  /** The numbers of the pages that hold each field. The first page is number 1. */
  numbers: Map<string, number[]>;
}

/** Lays a reply out. Fields that come earlier have the better claim to the first page. */
export function paginate(reply: JsonObject): Pages {
  const { first, later, numbers }: Pages = { first: {}, later: [], numbers: new Map() };
  let roomOnFirst = PAGE_BYTES;
  let room = 0;
  for (const [name, value] of Object.entries(reply)) {
    const bytes = bytesOf({ [name]: value });
    if (bytes <= roomOnFirst) {
      roomOnFirst -= bytes;
      first[name] = value;
      numbers.set(name, [1]);
      continue;
    }
    const used = new Set<number>();
    for (const part of split(name, value)) {
      if (bytesOf(part) > room) {
        later.push([]);
        room = PAGE_BYTES;
      }
      room -= bytesOf(part);
      later.at(-1)!.push(part);
      used.add(later.length + 1);
    }
    numbers.set(name, [...used]);
  }
  return { first, later, numbers };
}

/** The value whole if it fits a page, and otherwise in the largest pieces that do. */
function split(at: string, value: Json): Part[] {
  const room = PAGE_BYTES - bytesOf({ at, value: null });
  // A path that fills half a page leaves no room to gain by going deeper.
  if (bytesOf(value) <= room || room < PAGE_BYTES / 2) return [{ at, value }];
  if (typeof value === "string") return splitText(at, value, room);
  if (Array.isArray(value)) {
    return runsOf(value, room).flatMap(({ start, items, isTooLarge }) =>
      isTooLarge
        ? split(`${at}[${start}]`, items[0]!)
        : [{ at: `${at}[${start}:${start + items.length}]`, value: items }]
    );
  }
  return runsOf(Object.entries(value as JsonObject), room).flatMap(({ items, isTooLarge }) => {
    const [key, member] = items[0]!;
    const step = /^[A-Za-z_]\w*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
    return isTooLarge ? split(at + step, member) : [{ at, value: Object.fromEntries(items) }];
  });
}

function splitText(at: string, text: string, room: number): Part[] {
  const parts: Part[] = [];
  for (let start = 0; start < text.length;) {
    let piece = startOf(text.substring(start), room);
    for (let over; (over = bytesOf(piece) - room) > 0;) {
      piece = startOf(piece, piece.length - Math.ceil(over / MAX_BYTES_PER_CHAR));
    }
    parts.push({ at: `${at}[${start}:${start + piece.length}]`, value: piece });
    start += piece.length;
  }
  return parts;
}

/** Neighbours that fit the room together. An item that is too large for it stands alone. */
function runsOf<T>(all: T[], room: number): { start: number; items: T[]; isTooLarge: boolean }[] {
  const runs: ReturnType<typeof runsOf<T>> = [];
  let left = 0;
  for (const [start, item] of all.entries()) {
    const bytes = bytesOf(item) + ",".length;
    if (bytes > left) {
      runs.push({ start, items: [], isTooLarge: bytes > room });
      left = room;
    }
    left -= bytes;
    runs.at(-1)!.items.push(item);
  }
  return runs;
}

function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** A whole answer of `work_queue_read`. */
export interface Reading {
  /** What changes from call to call. It stands first, and has no say in where pages break. */
  live?: object;
  reply: object;
  /** The digests of the sections in it. */
  sent?: DeliveryRecord;
}

/** The pages that have been sent, each as the digest of its reply and its number. */
const pagesSent = new WeakMap<Snapshot, Set<string>>();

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
  const digest = digestOf(plain);
  const seen = pagesSent.get(snapshot) ?? new Set();
  pagesSent.set(snapshot, seen.add(`${digest} ${page}`));
  const isSent = ([name]: [string, string]): boolean =>
    numbers.get(name)!.every((number) => seen.has(`${digest} ${number}`));
  return {
    reply: { page, pages, next, ...content },
    sent: sent && Object.fromEntries(Object.entries(sent).filter(isSent)),
  };
}
