/**
 * What Reprise asks of a forge. GitHub and Gitea keep this contract, and one test suite holds them
 * to it. Failures are `RepriseError`s with the codes in `lib/protocol/codes.ts`. A write is
 * sent once: `forge_uncertain` means that it may have happened, and any other code that it did not.
 *
 * @module
 */
import type { BranchForge } from "../ports/branch_forge.ts";
import type { ForgeSettings } from "./locate.ts";
import type { Allowance } from "./session.ts";

/** An Issue or pull request. The two share their numbers. */
export interface Place {
  repository: string;
  number: number;
}

/** An Issue, or the part of a pull request that is like one. */
export interface Issue {
  number: number;
  kind: "issue" | "pull_request";
  /** `abandoned` is closed as not planned or as a duplicate. Gitea keeps no reason, so never says it. */
  state: "open" | "completed" | "abandoned";
  /** The id of the account that opened it. */
  author: number | undefined;
  body: string;
  labels: string[];
  comments: number;
}

/** A comment in the conversation of an Issue or pull request. */
export interface Comment {
  id: number;
  author: number | undefined;
  body: string;
}

/** A pull request. */
export interface PullStanding {
  number: number;
  state: "open" | "merged" | "closed";
  url: string;
  body: string;
  /** The commit that it proposes, and the branch that is to get it. */
  head: string;
  base: string;
  /** The commit with which it was merged, or the last of several. */
  merge: string | undefined;
  /** The forge's word for what keeps it from being merged, if any, such as `behind`. */
  obstacle: string | undefined;
}

/** The latest state of one status or check run. */
export interface ForgeCheck {
  name: string;
  state: "pending" | "passed" | "failed";
  said: string;
}

/** The text of a review, or a comment on a line or on the whole. `author` is a login. */
export interface Remark {
  id: string;
  author: string;
  body: string;
  path?: string;
  line?: number;
}

/** A reviewer's verdict on one commit. */
export interface Review {
  author: string;
  verdict: "approved" | "changes_requested";
  commit: string;
}

/** What anyone has published on a pull request. Reviews are oldest first. */
export interface Discussion {
  remarks: Remark[];
  reviews: Review[];
}

/** The pull requests of the queue's own repository. */
export interface PullRequests {
  /** This alone can also be asked about another repository. */
  standing(number: number, repository?: string): Promise<PullStanding>;
  headOf: BranchForge["pullRequest"];
  /** The open one between two branches of the repository. */
  find(head: string, base: string): Promise<number | undefined>;
  create(
    pull: { head: string; base: string; title: string; body: string; draft: boolean },
  ): Promise<number>;
  checks(commit: string): Promise<ForgeCheck[]>;
  /** The first few jobs of Actions that failed on a commit, each with the end of its log. */
  failedJobs(commit: string): AsyncGenerator<{ name: string; log: string }>;
  discussion(number: number): Promise<Discussion>;
  close(number: number): Promise<void>;
  /** Has the forge merge the base into the pull request's branch, which is to be at that head. */
  update(number: number, head: string): Promise<void>;
  /** Merges only that head, by the first of the methods that the repository allows. */
  merge(
    number: number,
    head: string,
    methods: readonly ("merge" | "squash" | "rebase")[],
  ): Promise<void>;
}

/** How a request to start a workflow ended. */
export type DispatchOutcome =
  /** Gitea and older GitHub servers do not say which run they started. */
  | { kind: "accepted"; run_id?: number }
  /** No run was started. If it is `passing`, as a rate limit is, a later request may succeed. */
  | { kind: "rejected"; detail: string; passing: boolean }
  /** A run may have been started, so the request must not be sent again. */
  | { kind: "uncertain"; detail: string };

/** The latest attempt of a workflow run. */
export interface WorkflowRun {
  id: number;
  /** Only `completed` means that it has ended. */
  status: string;
  conclusion: string | undefined;
  attempt: number;
  /** Such as `.github/workflows/audit.lock.yml`, with no ref. Gitea gives only the file's name. */
  path: string;
  event: string;
  display_title: string;
  head_branch: string | undefined;
}

/** The workflows of the queue's own repository. A workflow is named by its file's name. */
export interface Actions {
  /** Asks once for a run. It never throws. */
  dispatch(workflow: string, ref: string, inputs: Record<string, string>): Promise<DispatchOutcome>;
  /** Asks a run to stop. It is no failure if it has ended. Gitea cannot, and says `forge_missing`. */
  cancel(id: number): Promise<void>;
  /** Undefined if there is no such run. */
  run(id: number): Promise<WorkflowRun | undefined>;
  /** The runs that were dispatched at or after a time, newest first. Gitea may add older ones. */
  dispatchRuns(workflow: string, since: string): Promise<WorkflowRun[]>;
  /** The branch whose workflows run unless another is named. */
  defaultBranch(): Promise<string>;
}

/** The Issues of any repository on the forge. */
export interface Issues {
  issue(place: Place): Promise<Issue>;
  /** Issues and pull requests with a label, open or not. With `since`, only those changed since. */
  labelled(repository: string, label: string, since?: string): Promise<Issue[]>;
  /** Labels that the repository lacks are created. */
  createIssue(
    repository: string,
    issue: { title: string; body: string; labels: string[] },
  ): Promise<number>;
  closeIssue(place: Place, reason: "completed" | "not_planned"): Promise<void>;
  addLabel(place: Place, label: string): Promise<void>;
  /** It is no failure if the label is not there. */
  removeLabel(place: Place, label: string): Promise<void>;
  /** Oldest first. */
  comments(place: Place): Promise<Comment[]>;
  addComment(place: Place, body: string): Promise<number>;
  editComment(repository: string, id: number, body: string): Promise<void>;
  deleteComment(repository: string, id: number): Promise<void>;
}

/** Whether rules guard a branch. It is `closed` if they surely keep the token from pushing. */
export type Protection = "none" | "protected" | "closed";

/** A forge, as one token sees it. */
export interface Forge extends Issues, Pick<BranchForge, "createCommit"> {
  settings: ForgeSettings;
  /** The id of the token's account. */
  self(): Promise<number>;
  /** Whether the account may push to the repository. */
  mayWrite(repository: string, login: string): Promise<boolean>;
  /** As much of a title as the forge will keep. */
  title(text: string, isDraft?: boolean): string;
  defaultBranch(): Promise<string>;
  protection(branch: string): Promise<Protection>;
  pulls: PullRequests;
  actions: Actions;
  /** What the last reply said of the rate limit. */
  allowance(): Allowance | undefined;
}
