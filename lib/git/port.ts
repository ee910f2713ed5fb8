/**
 * What Reprise asks of Git. Every adapter keeps this contract, and one test suite holds them to it.
 * Failures are `RepriseError`s with the codes in `lib/protocol/codes.ts`.
 *
 * @module
 */

import type { RepriseError } from "../protocol/errors.ts";

/** A Git object id, in lower-case hexadecimal. */
export type Oid = string;

/** What a commit object says. */
export interface CommitInfo {
  oid: Oid;
  tree: Oid;
  parents: Oid[];
  message: string;
}

/** A tree's entries by name. A name that is not ASCII is spelled as its reader sees fit. */
export type TreeEntries = ReadonlyMap<string, { mode: string; oid: Oid }>;

/** The mode of a tree entry that is itself a tree. */
export const TREE_MODE = "40000";

/** The repository whose refs count: a local one, or a remote. */
export type Authority = { kind: "local"; gitDir: string } | RemoteAuthority;

/** An authority behind a URL, which is seen through a private cache. */
export interface RemoteAuthority {
  kind: "remote";
  url: string;
  cacheDir: string;
  token?: string;
  /** Where the user puts the token, for messages. */
  tokenName?: string;
  /** A local repository whose own SSH, HTTP and credential settings apply to the remote. */
  gitDir?: string;
}

/** How to open an authority. */
export interface OpenOptions {
  /** Chooses the system adapter, which runs `git`, even where the embedded one would do. */
  usesGit?: boolean;
  /** How long a remote may stay silent, or another process may hold the branch's lock. */
  timeoutMs?: number;
  /** Told once of each process, lock or silent remote that holds things up for some seconds. */
  onWait?(problem: RepriseError): void;
  /** Variables for the `git` program, over those of this process. */
  env?: Readonly<Record<string, string>>;
}

/** The default of {@link OpenOptions.timeoutMs}. */
export const GIT_TIMEOUT_MS = 60_000;

/** Reads an authority. */
export interface GitReader {
  /**
   * Asks the authority for the branch's head now, and makes that commit and its ancestors readable.
   * Undefined means that a listing succeeded and the branch was not in it.
   */
  head(branch: string): Promise<Oid | undefined>;
  /** Reads a commit. Undefined means that the object is not there. */
  commit(oid: Oid): Promise<CommitInfo | undefined>;
  /** Reads a tree that a commit or another tree names. */
  tree(oid: Oid): Promise<TreeEntries>;
  /** Reads a file of a commit. Undefined means that the commit has no such file. */
  file(commit: Oid, path: string): Promise<Uint8Array | undefined>;
  /** The command with which a user points the branch at a commit that this handle can read. */
  resetCommand?(branch: string, commit: Oid): string;
  /** Ends any process or handle that the adapter holds. */
  close(): Promise<void>;
}

/** A bare repository on this machine, into which a remote's objects are copied as they are needed. */
export interface Download extends Pick<GitReader, "head" | "close"> {
  gitDir: string;
  /** Fetches an object that is missing or damaged. False means that the remote does not give it. */
  obtain(oid: Oid, type: "commit" | "tree" | "blob"): Promise<boolean>;
}

/** A commit to put on a branch. */
export interface Proposal {
  branch: string;
  /** The only parent, and the exact head to replace. Undefined creates the branch. */
  expected: Oid | undefined;
  /** New contents by path, applied to the parent's tree. Null deletes a file. */
  changes: ReadonlyMap<string, Uint8Array | null>;
  message: string;
  /** The author and committer time, in milliseconds since the epoch. */
  timeMs: number;
}

/** How a compare-and-swap ended. A definite refusal or outage is thrown instead. */
export type Publication =
  /** The commit is on the branch, and durable. */
  | { kind: "published"; oid: Oid }
  /** The head was not the expected one, so nothing changed. */
  | { kind: "lost" }
  /** The push may have landed: only a fresh read can tell. */
  | { kind: "unknown"; cause: string };

/** How a push ended. A rejection may be a lost race or a refusal. */
export type PushOutcome = Publication | { kind: "rejected"; reason: string };

/** Reads and writes an authority. */
export interface GitWriter extends GitReader {
  /** Builds the commit and swaps it in for the expected head. */
  publish(proposal: Proposal): Promise<Publication>;
  /** The remote's clock minus ours at its last answer, if it is an HTTP remote that sent a date. */
  clockSkewMs(): number | undefined;
  /** Bounds loose objects and caches. It is cheap when nothing is due, and safe beside other processes. */
  maintain(branch: string): Promise<void>;
}
