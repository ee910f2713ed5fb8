/** What is asked of either way to talk to a remote: smart HTTP, or the `git` program. @module */

import type { HttpClient } from "../http/client.ts";
import type { NamedObject } from "../objects/format.ts";
import type { Oid, Publication } from "../port.ts";
import type { SystemClient } from "../system/client.ts";

/** A request for a commit and its ancestors, less what the `haves` reach. */
export interface FetchRequest {
  ref: string;
  want: Oid;
  haves: Oid[];
  /** A have of which the cache may hold nothing, so no delta may lean on it or on its ancestors. */
  boundary?: Oid;
  /** An empty directory for the transport's files. */
  scratchDir: string;
}

/** Reads a remote. */
export interface Transport {
  client: HttpClient | SystemClient;
  /** The ref's value now. Undefined means that a listing succeeded without it. */
  list(ref: string): Promise<Oid | undefined>;
  /** Downloads into the scratch directory, and returns the paths of the packs. */
  fetch(request: FetchRequest): Promise<string[]>;
  /** Undefined if the remote cannot be asked for single objects. */
  picker?(): Promise<Picker | undefined>;
}

/** Downloads one object, with as little else as the remote allows. It gives no pack if there is none. */
export type Picker = (oid: Oid, scratchDir: string) => Promise<string[]>;

/** A commit to send, and the exact value that it replaces. */
export interface Push {
  branch: string;
  expected: Oid | undefined;
  oid: Oid;
  objects: NamedObject[];
}

/** How a push ended. A rejection may be a lost race or a refusal. */
export type PushOutcome = Publication | { kind: "rejected"; reason: string };
