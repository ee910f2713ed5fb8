/** What branch delivery asks of a forge. @module */

import type { Oid } from "../git/port.ts";
import type { RepositoryName } from "../protocol/types/mod.ts";
import type { EffectOutcome } from "./delivery.ts";

/** Where the commits of a pull request are. */
export interface PullRequestHead {
  /** Undefined when the head is in the queue's own repository. */
  repository: RepositoryName | undefined;
  branch: string;
  open: boolean;
  /** The branch that it is to be merged into, which is in the queue's own repository. */
  base?: string;
}

/** A commit for the forge to create and sign. */
export interface CommitRequest {
  /** Absent for the queue's own repository. */
  repository?: RepositoryName;
  branch: string;
  /** The exact head to replace. Undefined means that the branch is to be created at `parent`. */
  expected: Oid | undefined;
  parent: Oid;
  message: string;
  /** Regular files that are new or changed, each with its whole contents. */
  additions: { path: string; contents: Uint8Array }[];
  deletions: string[];
}

/** Pull requests, and commits that the forge signs. */
export interface BranchForge {
  pullRequest(number: number): Promise<PullRequestHead>;
  /** The address at which Git reaches a repository on the forge. */
  repositoryUrl(repository: RepositoryName): string;
  createCommit(request: CommitRequest): Promise<EffectOutcome>;
}
