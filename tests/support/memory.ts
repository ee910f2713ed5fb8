/** A repository and a clone's files, in memory. They use no clock and no randomness. @module */

import { Buffer } from "node:buffer";
import { branchRef } from "../../lib/git/branch_name.ts";
import { buildCommit } from "../../lib/git/objects/build.ts";
import type { GitObject } from "../../lib/git/objects/format.ts";
import { readerOf } from "../../lib/git/objects/history.ts";
import type { GitWriter, Oid, Publication } from "../../lib/git/port.ts";
import type { Files } from "../../lib/store/files.ts";

/** A handle on a repository in memory. Its commits have the ids that they would have on disk. */
export interface MemoryRepository extends GitWriter {
  /** Another handle on the same repository. */
  open(): MemoryRepository;
  /** Moves a branch by force, as a rewind would. Undefined deletes it. */
  setHead(branch: string, oid: Oid | undefined): void;
}

/** Makes an empty repository. */
export function memoryRepository(): MemoryRepository {
  const objects = new Map<Oid, GitObject>();
  const refs = new Map<string, Oid | undefined>();
  const reader = readerOf({
    head: (branch) => Promise.try(() => refs.get(branchRef(branch))),
    read: (oid) => Promise.resolve(objects.get(oid)),
    close: () => Promise.resolve(),
  });
  const open = (): MemoryRepository => ({
    open,
    setHead: (branch, oid) => void refs.set(branchRef(branch), oid),
    ...reader,
    async publish(proposal): Promise<Publication> {
      const ref = branchRef(proposal.branch);
      if (refs.get(ref) !== proposal.expected) return { kind: "lost" };
      const built = await buildCommit(reader, proposal, "sha1");
      if (refs.get(ref) !== proposal.expected) return { kind: "lost" };
      for (const { oid, type, body } of built.objects) {
        objects.set(oid, { type, body: Buffer.from(body) });
      }
      refs.set(ref, built.oid);
      return { kind: "published", oid: built.oid };
    },
    clockSkewMs: () => undefined,
    maintain: () => Promise.resolve(),
  });
  return open();
}

/** Files that last as long as the process. */
export function memoryFiles(files: Map<string, string> = new Map()): Files {
  return {
    read: (name) => files.get(name),
    write: (name, text) => Boolean(files.set(name, text)),
    overwrite: (name, text) => void files.set(name, text),
    remove: (name) => void files.delete(name),
    list: (directory) =>
      files.keys().filter((name) => name.startsWith(`${directory}/`))
        .map((name) => name.slice(directory.length + 1)).toArray(),
  };
}
