/** What the verifier asks of a repository, whichever implementation of Git answers. @module */

import type { CommitInfo, Oid, TreeEntries } from "../../lib/git/port.ts";

/** The content of each type of object. */
export interface Contents {
  commit: CommitInfo;
  tree: TreeEntries;
  blob: Uint8Array;
}

/** Reads an object. Undefined means that there is none of that id and type. */
export type ReadContent = <Type extends keyof Contents>(
  type: Type,
  oid: Oid,
) => Promise<Contents[Type] | undefined>;

/** The refs and objects of one repository. */
export interface Store {
  /** Undefined means that there is no such ref. */
  resolve(ref: string): Promise<Oid | undefined>;
  read: ReadContent;
  close(): Promise<void>;
}

/** Whether the text is a whole SHA-1 or SHA-256 id. */
export function isObjectId(text: string): boolean {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
}

/** The hash that made an id, as Git names it. */
export function hashOf(oid: Oid): "sha1" | "sha256" {
  return oid.length === 40 ? "sha1" : "sha256";
}
