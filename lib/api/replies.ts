/** What the methods of a queue return. The library exports all that is here. @module */

import type { Step } from "../agents/events.ts";
import type { LeftOut } from "../backlog/jobs.ts";
import type { Warning } from "../project/sharing.ts";
import type {
  Allowance,
  Descriptor,
  Flag,
  Format,
  GitOid,
  JsonObject,
  Reason,
  WorkDefinition,
  WorkInput,
  WorkState,
  WorkSummary,
} from "../protocol/types/mod.ts";
import type { Blocker } from "../queue/blockers.ts";
import type { LedgerReport } from "../queue/views/report.ts";
import type { ClaimStory, WorkStory } from "../queue/views/story.ts";
import type { ChangedFile, CommitSubject, Resolutions } from "../repo/diff/read.ts";
import type { TargetCommit } from "../repo/diff/target_log.ts";
import type { KeptCommits } from "../repo/kept/places.ts";
import type { MovedBranch } from "../repo/branches.ts";

/** Whether a command wrote anything. Repeating one is harmless, and writes nothing. */
export interface Change {
  changed: boolean;
}

/** A Work that is in the queue after a submission. Only a dry run gives its whole definition. */
export interface Submitted extends Partial<WorkDefinition> {
  id: string;
  /** False if the same Work was there already. */
  created: boolean;
}

/** What became of a backlog. */
export interface SubmittedFile {
  /** What the file was taken for, such as "Task Master". */
  format: string;
  work: Submitted[];
  left_out: LeftOut[];
  /** The branches that the new Work is to land on, and how. */
  targets: Pick<WorkInput, "land" | "via">[];
  warnings: string[];
}

/** Where the planner's Work stands, and its plan once it is done. */
export interface Planned extends WorkSummary {
  /** The planner's worker file, if this call wrote it. */
  written?: string;
  /** Whether the plan was made before this call. */
  earlier: boolean;
  /** The default branch of `origin`, as `land` names it, if the clone knows one. */
  usual_target?: string;
  plan?: {
    summary: string;
    /** None of it is submitted. */
    work: WorkInput[];
    /** Both of the above, as a YAML file for `submitFile`. */
    yaml: string;
  };
}

/** What came of an event. */
export interface Received {
  /** An event that has been received before is `ignored`. */
  outcome: "submitted" | "answered" | "told" | "approved" | "ignored";
  message: string;
  work_id?: string;
}

/** What needs a person, what was finished, and what it cost. */
export interface Report extends LedgerReport {
  /** The newest commits on a target that no landing made, and how many there are. */
  unchecked: (TargetCommit & { branch: string })[];
  total_unchecked: number;
  /** Why a target could not be read. */
  warnings: string[];
}

/** A Claim, with what this clone holds of it outside the ledger. */
export interface ShownClaim<Result = JsonObject> extends ClaimStory<Result> {
  /** The file with the agent's output. */
  log?: string;
  /** Commits that the agent made and nothing delivered. */
  kept?: KeptCommits;
  /** Its checkout, if what the agent left there could not be kept as commits. */
  kept_directory?: string;
  /** From its grant to its end. Absent while it is open. */
  duration_ms?: number;
  /** The directory in which its agent is at work, or waits. */
  checkout?: string;
  /** What its verified push changed, or why that cannot be read. */
  changes?: Changes;
  changes_absent?: Reason;
}

/** One Work's story. */
export interface ShownWork<Result = JsonObject> extends WorkStory<Result> {
  /** Oldest first. */
  claims: ShownClaim<Result>[];
}

/** Commits and the files that they changed. The lists may be shorter than the totals. */
export interface Changes {
  /** Oldest first. */
  commits: CommitSubject[];
  total_commits: number;
  files: ChangedFile[];
  total_files: number;
  /** Counts of lines, over all the files. */
  added: number;
  deleted: number;
}

/** What a Work or one of its Claims changed on its branch. */
export interface Diff extends Changes {
  /** The Work that was asked for, or its newest replacement. */
  work_id: string;
  claim_id?: string;
  branch?: string;
  /** What is compared. Both are absent if there are no commits to show. */
  from?: GitOid;
  to?: GitOid;
  /** False for commits that a Claim left undelivered, which this clone has kept. */
  delivered: boolean;
  /** Whether any file, or any part of a patch, is left out. */
  truncated: boolean;
  /** For one Claim. A resolution that drops a line of the base changes no file of the branch. */
  resolutions?: Resolutions;
}

/** A page of what an agent said and ran, from about 256 KiB of its output. */
export interface TranscriptPage {
  /** The Work whose Claim it is, which may be a replacement of the one that was named. */
  work_id: string;
  /** Absent while the Work has had no Claim. */
  claim_id?: string;
  /** Whether the Claim's agent may be running, so that more can follow. */
  live: boolean;
  steps: Step[];
  /** The file with the raw output. */
  log?: string;
  /** The page's place in that file, in bytes. There is more while `next_offset` is below `size`. */
  offset: number;
  next_offset: number;
  size: number;
  /** Why this clone has no output: `not_started`, `elsewhere` or `no_output`. */
  absent?: Reason;
}

/** What a fresh read showed of one Claim's delivery. */
export interface Verification {
  claim_id: string;
  work_id: string;
  verdict: "verified" | "refuted" | "unknown";
  detail?: string;
  descriptor?: Descriptor;
  /** What the ledger says of the delivery now. A settlement is never changed. */
  delivery: "pending" | "verified" | "failed";
}

/** What a cancellation came to. */
export interface Cancelled extends Change {
  /** Present if something goes on: a replacement, a workflow run or a pull request. */
  warnings?: string[];
}

/** Work that `retry` replaced. */
export interface Retried {
  id: string;
  replacement: string;
}

/** What was added in tokens and dollars, and whatever still keeps the Work from running. */
export interface Extended extends Change, Allowance {
  blockers?: Blocker[];
}

/** A change to one Work. */
export interface Steered extends Change {
  /** The Work that it was made to: the one that was named, or that one's newest replacement. */
  id: string;
}

/** Work that `fork` admitted. Its `id` is that of the original. */
export interface Forked extends Steered {
  fork: string;
  branch?: string;
}

/** Work that `rewind` or `reopen` replaced. */
export interface Restarted {
  /** The Work that was named, or that one's newest replacement until now. */
  id: string;
  replacement: string;
  /** Whether the replacement has taken over a pause. */
  paused: boolean;
  /** The branch, if a rewind moved it back. */
  branch?: MovedBranch;
  /** Work with an edge to it. What has ended stays as it is, and the rest `waits`. */
  successors: { id: string; state: WorkState; waits: boolean }[];
}

/** What `approve` let through. Nothing `changed` if all of it had been approved already. */
export interface Approved extends Change {
  approved: {
    id: string;
    /** The Claim whose return it is. */
    claim_id: string;
    flags: Flag[];
    /** The commit that is to land, and its target. Absent if the Work delivered none. */
    commit?: string;
    branch?: string;
  }[];
}

/** A landing that has been queued. Nothing `changed` if it was queued, or had happened, already. */
export interface LandingQueued extends Steered {
  /** The target. */
  branch: string;
  /** What would keep it from landing, or would not land with it. */
  warnings: Warning[];
}

/** A revert that has been queued. Nothing `changed` if it was queued, or had landed, already. */
export interface RevertQueued extends Change {
  id: string;
  /** The Work that undoes the landing, and the target that it lands on. */
  revert: string;
  branch: string;
  /** The Work that waited for the reverted one, directly or not. It stays as it is. */
  built_on: string[];
  warnings: Warning[];
}

/** A worker after `deploy`. */
export interface Deployed {
  name: string;
  revision: string;
  contract: string;
  /** After a new `contract`, the Work of the old one waits until it is retried. */
  change: "none" | "new" | "revision" | "contract";
}

/** The queue after `upgrade`. */
export interface Upgraded extends Change {
  format: Format;
}

/** A file or a directory that Reprise made on this machine, or a branch that it made. */
export interface GcItem {
  kind: "log" | "commits" | "checkout" | "cache" | "branch";
  /** For a branch, its name. */
  path: string;
  bytes: number;
  work_id?: string;
  claim_id?: string;
}

/**
 * Why something stays. `unfinished`: Work that has not ended may use it. `in_use`: a run has it, or
 * has yet to recover it. `failed`: it shows why Work failed. `undelivered`: it may be the only copy
 * of what an agent made. `not_removable`: the system refused.
 */
export type KeepReason = "unfinished" | "in_use" | "failed" | "undelivered" | "not_removable";

/** Something that stays, and why. */
export interface KeptItem extends GcItem {
  reason: KeepReason;
  /** What the system said, if it refused. */
  detail?: string;
}

/** What was removed, or in a dry run would be, and what stays. */
export interface GcReport {
  dry_run: boolean;
  removed: GcItem[];
  kept: KeptItem[];
}
