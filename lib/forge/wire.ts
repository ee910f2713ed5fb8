/** The parts of the forges' replies that Reprise reads. GitHub and Gitea spell them alike. @module */

/** A comment. `user` is null once its account has been deleted. */
export interface WireComment {
  id: number;
  user: { id: number } | null;
  body?: string | null;
  created_at: string;
}

/** An Issue, or a pull request in a list of Issues. */
export interface WireIssue extends WireComment {
  number: number;
  title: string;
  state: string;
  state_reason?: string | null;
  labels: { name: string }[] | null;
  comments: number;
  pull_request?: object | null;
}

/** One end of a pull request. */
export interface WireEnd {
  ref: string;
  label: string;
  sha: string;
  repo: { full_name: string } | null;
}

/** A pull request. */
export interface WirePull extends WireComment {
  number: number;
  title: string;
  state: string;
  html_url: string;
  draft?: boolean;
  merged_at: string | null;
  merge_commit_sha: string | null;
  mergeable?: boolean | null;
  /** Only GitHub says whether its rules allow a merge. */
  mergeable_state?: string;
  head: WireEnd;
  base: WireEnd;
}

/** A workflow run. */
export interface WireRun {
  id: number;
  status: string | null;
  conclusion?: string | null;
  run_attempt?: number;
  path: string;
  event: string;
  display_title: string;
  head_branch?: string | null;
}

/** A time as both forges read it in a query: whole seconds, rounded down. */
export function wireTime(ms: number): string {
  return new Date(Math.max(0, ms)).toISOString().replace(/\.\d+Z$/, "Z");
}
