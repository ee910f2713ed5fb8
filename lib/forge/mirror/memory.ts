/** What a clone remembers of its mirroring. Losing it costs a few requests and nothing else. @module */

import type { QueueRecord } from "../../queue/state/records.ts";
import { type Files, readSealed, writeSealed } from "../../store/files.ts";
import type { Scope } from "./backing.ts";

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
  const scope = { positions: [], through: 0 };
  return {
    subject,
    scope,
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
