/** The queue commits, and the operations of one. @module */
import type { Operation } from "../../protocol/types/mod.ts";
import type { CommitHeader } from "./history.ts";
import { idIn, invalid, type Query } from "./http.ts";
import type { Source } from "./source.ts";

/** Queue commits, newest first, each with its first operations and whether it has more. */
export interface LogPage {
  commits: (CommitHeader & { operations: Operation[]; more: boolean })[];
  next?: number;
}

/** One queue commit, with a page of its operations. */
export interface CommitPage extends CommitHeader {
  operations: Operation[];
  next?: number;
}

const PAGE_COMMITS = 50;
const PREVIEW_OPERATIONS = 6;
const PAGE_OPERATIONS = 200;
/** A cursor is a part and a place in it. No part can hold this many operations. */
const PART_STRIDE_OPERATIONS = 1_000_000;

/** The queue commits from number `cursor` down. */
export async function logPage({ history }: Source, { cursor = Infinity }: Query): Promise<LogPage> {
  const commits: LogPage["commits"] = [];
  let number = Math.min(cursor, await history.length());
  for (; number > 0 && commits.length < PAGE_COMMITS; number--) {
    const { header, parts, operations } = await history.entry(number);
    const [first, more] = firstOf(await operations(1), PREVIEW_OPERATIONS);
    commits.push({ ...header, operations: first, more: more || parts > 1 });
  }
  return { commits, next: number || undefined };
}

/** One queue commit. Of a bulk submission, only one part is read. */
export async function commitPage({ history }: Source, query: Query): Promise<CommitPage> {
  const { cursor = 0 } = query;
  const { header, parts, operations } = await history.find(idIn(query));
  const part = Math.floor(cursor / PART_STRIDE_OPERATIONS) + 1;
  const rest = (await operations(part)).drop(cursor % PART_STRIDE_OPERATIONS);
  const [page, more] = firstOf(rest, PAGE_OPERATIONS);
  if (page.length === 0) invalid(`The cursor is past the end of ${header.id}`);
  const nextPart = part < parts ? part * PART_STRIDE_OPERATIONS : undefined;
  return { ...header, operations: page, next: more ? cursor + PAGE_OPERATIONS : nextPart };
}

function firstOf(all: IteratorObject<Operation>, max: number): [first: Operation[], more: boolean] {
  const first = all.take(max + 1).toArray();
  return [first.slice(0, max), first.length > max];
}
