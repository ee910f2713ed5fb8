/** A queue's methods and their options. The library exports all that is here. @module */

import type { ProjectOptions } from "../project/project.ts";
import type { Clock } from "../protocol/clock.ts";
import type { RepriseError } from "../protocol/errors.ts";
import type { Notice } from "../protocol/notice.ts";
import type {
  Allowance,
  Json,
  JsonObject,
  PauseTarget,
  Policy,
  PolicyInput,
  QueueCommit,
  Via,
  WorkInput,
} from "../protocol/types/mod.ts";
import type { Explanation } from "../queue/views/explain.ts";
import type { GateView } from "../queue/views/gates.ts";
import type { Stats } from "../queue/views/stats.ts";
import type { ListedWork, WorkFilter } from "../queue/views/summary.ts";
import type { RunEvent } from "../run/events.ts";
import type { FunctionWorker } from "../run/launchers/function.ts";
import type { Activity } from "../run/meter.ts";
import type { RunReport, SuperviseOptions } from "../run/supervisor/supervisor.ts";
import type { ScheduleView } from "../schedules/standing.ts";
import type { Replay } from "../store/audit.ts";
import type * as replies from "./replies.ts";

/**
 * A work queue in a Git repository. Every method reads the authority afresh, and one that writes
 * resolves only once the change is durable. A refusal rejects with a `RepriseError`.
 */
export interface Queue extends AsyncDisposable {
  /** Admits one Work. Submitting the same Work again changes nothing. */
  submit(work: WorkInput, options?: SubmitOptions): Promise<replies.Submitted>;
  /** Admits many, all or none. Their edges may point at each other in any order. */
  submitAll(work: WorkInput[], options?: SubmitOptions): Promise<replies.Submitted[]>;
  /** Admits the new entries of a backlog, in Reprise's own format or another tool's, all or none. */
  submitFile(path: string, options?: SubmitFileOptions): Promise<replies.SubmittedFile>;
  /** Has an agent turn a goal into a backlog. It submits only the planner's own Work. */
  plan(goal: string, options?: PlanOptions): Promise<replies.Planned>;
  /** Recovers what a crash left, then works the queue until nothing is running or due soon. */
  run(options?: RunOptions): Promise<RunReport>;
  /** Lists Work in ledger order. */
  status(filter?: WorkFilter): Promise<ListedWork[]>;
  /** Lists the config's schedules, each with its last firing and its next. */
  schedules(): Promise<ScheduleView[]>;
  /** Says what needs a person, what was finished since a time, and what that cost. */
  report(options?: ReportOptions): Promise<replies.Report>;
  /** Counts the queue. */
  stats(): Promise<Stats>;
  /** Tells one Work's story. `Result` is the type that its worker's result schema describes. */
  show<Result = JsonObject>(
    id: string,
    options?: ShowOptions,
  ): Promise<replies.ShownWork<Result>>;
  /** Reads what a Work, or one of its Claims, changed on its branch. */
  diff(id: string, options?: DiffOptions): Promise<replies.Diff>;
  /** Reads a page of what the agent of a Work's Claim said and ran, while it runs too. */
  transcript(id: string, options?: TranscriptOptions): Promise<replies.TranscriptPage>;
  /** Says why a Work is or is not next. */
  explain(id: string): Promise<Explanation>;
  /** Yields the queue commits, oldest first, or only the operations that concern one Work. */
  log(id?: string): AsyncIterable<QueueCommit>;
  /** Verifies the ledger from genesis, up to its head or to a Git or queue commit. */
  replay(options?: { at?: string }): Promise<Replay>;
  /** Reads deliveries back, by Claim or Work id, or all that are pending, and settles those. */
  verify(ids?: string[]): Promise<replies.Verification[]>;
  /** Lists the gates that wait for an answer. */
  gates(): Promise<GateView[]>;
  /** Answers a gate. The first answer stands. */
  answer(gate: string, option: string, options?: { note?: string }): Promise<replies.Change>;
  /** Sends a signal. Calls with the same `requestId` send it only once. */
  signal(
    id: string,
    name: string,
    options?: { data?: Json; requestId?: string },
  ): Promise<replies.Change>;
  /** Acts on a forge's `issues` or `issue_comment` event, as the config's `triggers` say. */
  receive(event: object): Promise<replies.Received>;
  /** Cancels Work for good, all or none. */
  cancel(ids: string | string[], options?: { reason?: string }): Promise<replies.Cancelled>;
  /**
   * Replaces Work that failed, ran out of attempts or no longer matches its worker. Named Work also
   * ends its backoff, or starts its landing again.
   */
  retry(ids: string | string[] | { all: true }): Promise<replies.Retried[]>;
  /** Moves unclaimed Work to another priority. */
  prioritize(id: string, priority: number): Promise<replies.Change>;
  /**
   * Adds to a Work's budgets, and lets parked Work go on. A number is of activations. The default is
   * 200 of those, and as much again of a budget of tokens or dollars that is used up. The reply lists
   * the `blockers` that remain.
   */
  extend(id: string, more?: number | Extension): Promise<replies.Extended>;
  /** Pauses grants, which is the default, or admission, one worker or one Work, whose `id` it gives. */
  pause(target?: PauseTarget): Promise<replies.Change & { id?: string }>;
  /** Lifts a pause. */
  resume(target?: PauseTarget): Promise<replies.Change & { id?: string }>;
  /** Leaves a message for the Work's next Claim. Like the next three, it follows a replaced id. */
  tell(id: string, text: string): Promise<replies.Steered>;
  /** Admits new Work that starts from a verified Claim's result and pin. The original goes on. */
  fork(id: string, options: ForkOptions): Promise<replies.Forked>;
  /** Replaces the Work with a copy that starts from an earlier Claim, and moves its branch back. */
  rewind(id: string, options: { to: string; note?: string }): Promise<replies.Restarted>;
  /** Replaces Work that has ended with a copy that starts where it ended, and gets the note. */
  reopen(id: string, options: { note: string }): Promise<replies.Restarted>;
  /** Lets Work land that waits as `needs_approval`. With `claim`, only if that Claim's return waits. */
  approve(ids: string | string[], options?: { claim?: string }): Promise<replies.Approved>;
  /** Queues the landing of Work that is done, or whose landing is parked. A run carries it out. */
  land(id: string, options: LandOptions): Promise<replies.LandingQueued>;
  /** Does the same for several Work, all or none. */
  landAll(ids: string[], options: LandOptions): Promise<replies.LandingQueued[]>;
  /** Queues new Work that undoes this one's landing, and lands like any other. */
  revert(id: string): Promise<replies.RevertQueued>;
  /** Deploys the named local workers, or all of them. */
  deploy(names?: string[]): Promise<replies.Deployed[]>;
  /** The policy in force, or the one that the first submission will install. */
  policy(): Promise<Policy>;
  /** Replaces the policy, by default with that of the config. */
  applyPolicy(policy?: PolicyInput): Promise<replies.Change>;
  /** Raises the queue to the newest format. Older releases refuse it from then on. */
  upgrade(): Promise<replies.Upgraded>;
  /** Writes a checkpoint now. */
  compact(): Promise<replies.Change>;
  /** Removes the files on this machine that ended Work no longer needs, and says what it keeps. */
  gc(options?: GcOptions): Promise<replies.GcReport>;
  /** Interrupts any run, waits for the calls under way, and refuses all later ones. */
  close(): Promise<void>;
}

/** How to open a queue. */
export interface QueueOptions extends ProjectOptions {
  /** Any directory of the repository. The default is the current one. */
  dir?: string;
  /** Workers that are functions, beside those in `.reprise/workers/`. */
  workers?: FunctionWorker<unknown, unknown>[];
  /** Used in place of the machine's clock, as in tests. */
  clock?: Clock;
  /** Called while Git commits of the ledger are verified, which takes long only on a cold clone. */
  onProgress?(done: number, total: number): void;
  /** Told of each notice that this queue's own methods bring about, once the ledger has it. */
  onNotice?(notice: Notice): void;
  /**
   * Told if `onNotice` or the `notify` command fails, another process holds a write up, or the
   * remote is silent, unless a run is under way to report it.
   */
  onWarning?(problem: RepriseError): void;
}

/** How to submit. */
export interface SubmitOptions {
  /** Refuses what a submission would refuse, and writes nothing. */
  dryRun?: boolean;
}

/** How to submit a backlog. */
export interface SubmitFileOptions extends SubmitOptions {
  /** The fields of each Work that does not give them itself, such as `worker` and `land`. */
  defaults?: Partial<WorkInput>;
  /** What the file holds. With this, the path only names it, and nothing is read from the disk. */
  text?: string;
  /** Where a relative path starts. The default is the root of the repository. */
  dir?: string;
}

/** How to plan. */
export interface PlanOptions {
  /** The worker that will do the jobs. The default is `task`, or else the first that can push. */
  worker?: string;
  /** How to run the planner. With false it is only queued, for a run elsewhere. */
  run?: Omit<RunOptions, "pool"> | false;
}

/** How to work a queue. */
export interface RunOptions extends SuperviseOptions {
  /** Told of each step, once the ledger has it. A throw stops the run, which rejects with it. */
  onEvent?(event: RunEvent): void;
  /** Told what running agents say, run and use, as it happens. A throw stops the run likewise. */
  onActivity?(activity: Activity): void;
}

/** What to report on. */
export interface ReportOptions {
  /**
   * A time with a zone, a local date or time, or a span before now, such as `8h`. The default is a
   * day before the newest Claim. What needs a person is reported however old it is.
   */
  since?: string;
  /** The most finished Work, and unchecked commits, to list. The default is 30. */
  limit?: number;
  /** False leaves out sizes and unchecked commits, which may have to be downloaded. */
  changes?: boolean;
}

/** How much of a story to tell. */
export interface ShowOptions {
  /** Only the newest Claims. */
  maxClaims?: number;
  /** False leaves out what each push changed, which may have to be downloaded. */
  changes?: boolean;
}

/** Which part of a diff to read. */
export interface DiffOptions {
  /** One of the Work's Claims. The default is all that led to the Work's pin. */
  claim?: string;
  /** Only this file, or the files under this directory. */
  path?: string;
  /** Leaves out the patches. */
  stat?: boolean;
  /** The most bytes of patches: 1 MiB by default, and at most 64 MiB. */
  maxBytes?: number;
}

/** Which part of a transcript to read. */
export interface TranscriptOptions {
  /** One of the Work's Claims. The default is its newest. */
  claim?: string;
  /** A `next_offset` of an earlier page. A negative one starts that many bytes before the end. */
  offset?: number;
}

/** What to add to a Work's budgets. */
export interface Extension extends Allowance {
  activations?: number;
}

/** How to fork Work. */
export interface ForkOptions {
  /** The verified Claim whose result and pin the fork starts from. */
  at: string;
  /** The fork's own id. */
  id: string;
  /** The default is the original's branch, a dash and the fork's id. */
  branch?: string;
  /** A message for the fork's first Claim. */
  note?: string;
}

/** Where Work is to land. */
export interface LandOptions {
  into: string;
  via?: Via;
}

/** How much to remove. */
export interface GcOptions {
  /** Only says what would be removed. */
  dryRun?: boolean;
  /** Also removes what ended Work left undelivered, and the logs of Work that failed. */
  force?: boolean;
}
