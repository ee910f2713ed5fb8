/**
 * What the steps of one pass of the mirror share, and what a clone remembers between passes. Losing
 * that memory costs a few requests and nothing else.
 *
 * @module
 */

import type { Clock } from "../../protocol/clock.ts";
import { timestamp } from "../../protocol/time.ts";
import type { CommitId } from "../../protocol/types/mod.ts";
import type { Request } from "../../queue/request.ts";
import type { State } from "../../queue/state/layer.ts";
import type { QueueRecord, WorkRecord } from "../../queue/state/records.ts";
import { type Files, readSealed, writeSealed } from "../../store/files.ts";
import { RateLimited } from "../failure.ts";
import { isHosted } from "../locate.ts";
import type { Forge, Place } from "../port.ts";
import type { Scope } from "./backing.ts";

/** What the mirror needs of the ledger. */
export interface MirrorLedger {
  read<T>(view: (state: State) => T): Promise<T>;
  request(request: Request): Promise<unknown>;
}

/** One pass. */
export interface Pass {
  forge: Forge;
  ledger: MirrorLedger;
  queue: CommitId;
  /** The queue's own, where Issues are opened. */
  repository: string;
  memory: Memory;
  clock: Clock;
  warnings: string[];
}

export const HOUR_MS = 3_600_000;
/** Deliveries use the same token, and they matter more. */
const RESERVED_REQUESTS = 200;
/** Half of what GitHub lets one account create in an hour. */
const MAX_HOURLY_CREATIONS = 250;

/** Throws if mirroring another Issue would eat into what deliveries need. */
export function assertAllowance({ forge, memory, clock }: Pass): void {
  const pause = (untilMs: number): never => {
    const message = `The rest of the rate limit is kept for deliveries until ${timestamp(untilMs)}`;
    throw new RateLimited(message, untilMs);
  };
  const { remaining = Infinity, resetMs = 0 } = forge.allowance() ?? {};
  if (remaining < RESERVED_REQUESTS && resetMs > clock.now()) pause(resetMs);
  memory.createdMs = memory.createdMs.filter((ms) => ms > clock.now() - HOUR_MS);
  if (memory.createdMs.length >= MAX_HOURLY_CREATIONS) pause(memory.createdMs[0]! + HOUR_MS);
}

/** Counts an Issue or comment that is about to be created. */
export function countCreation({ forge, memory, clock }: Pass): void {
  if (isHosted(forge.settings)) memory.createdMs.push(clock.now());
}

/** Records the Issue of each member that has none yet. Sent together, they share a push. */
export function link({ ledger }: Pass, members: WorkRecord[], place: Place): Promise<unknown>[] {
  return members.filter(({ issue }) => issue === undefined).map(({ id, position }) =>
    ledger.request({
      id: `issue-link ${position} ${place.repository}#${place.number}`,
      actor: { role: "reconciler", id: "mirror" },
      kind: "apply",
      parameters: { operations: [{ type: "IssueLink", work_id: id, ...place }] },
    })
  );
}

/** What is known of one Issue. */
export interface Seen {
  /** The digest of what it shows. Absent if that is in doubt, and empty if it is surely wrong. */
  digest?: string;
  /** The forge refused to show this digest, and is not asked again until the next audit. */
  refused?: string;
}

/** The mirror's cache. */
export interface Memory {
  /** The queue, repository and policy that the rest is about. */
  subject: string;
  scope: Scope;
  hasIssues: boolean;
  issues: Record<string, Seen>;
  auditedMs: number;
  pausedUntilMs: number;
  /** When Issues and comments were created, within the last hour. */
  createdMs: number[];
}

const FILE = "mirror.json";

/** The memory of a queue, or an empty one. */
export function recall(files: Files, queue: QueueRecord, repository: string): Memory {
  const subject = `${queue.id} ${repository} ${queue.policy.issues.create}`;
  const memory = readSealed<Memory>(files, FILE);
  if (memory?.subject === subject) return memory;
  return {
    subject,
    scope: { positions: [], through: 0 },
    hasIssues: false,
    issues: {},
    auditedMs: 0,
    pausedUntilMs: 0,
    createdMs: [],
  };
}

/** The last process to write wins, and each version is true of some moment. */
export function remember(files: Files, memory: Memory): void {
  writeSealed(files, FILE, memory);
}
