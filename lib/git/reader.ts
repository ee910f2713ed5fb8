/** Opens an authority for reading. No code that publishes is reachable from here. @module */

import { resolve } from "node:path";
import { shellWord } from "../protocol/text.ts";
import { branchRef } from "./branch_name.ts";
import { initBare } from "./disk.ts";
import { onDisk } from "./files.ts";
import { openLocalSource, readLayout } from "./local/repository.ts";
import { formatOf } from "./objects/format.ts";
import { readerOf, type Source } from "./objects/history.ts";
import type { Authority, Download, GitReader, Oid, OpenOptions, RemoteAuthority } from "./port.ts";
import { openCache } from "./remote/cache.ts";

/** Opens an authority for reading. */
export async function openReader(authority: Authority, options?: OpenOptions): Promise<GitReader> {
  return readerOf(await openSource(authority, options));
}

async function openSource(authority: Authority, options: OpenOptions = {}): Promise<Source> {
  if (authority.kind === "local") return openLocalSource(readLayout(authority.gitDir), options);
  const cache = await openCache(authority, options);
  return {
    ...cache,
    // Nobody maintains a reader, so it keeps its own cache in bounds. The head stands even if that fails.
    async head(branch): Promise<Oid | undefined> {
      const head = await cache.head(branch);
      await cache.tidy(branch).catch(() => {});
      return head;
    },
  };
}

/** Makes the remote's cache a bare repository, and keeps it filled. */
export async function download(remote: RemoteAuthority): Promise<Download> {
  const gitDir = resolve(remote.cacheDir);
  const source = await openSource(remote);
  return {
    gitDir,
    async head(branch): Promise<Oid | undefined> {
      const head = await source.head(branch);
      if (head !== undefined) await onDisk(gitDir, () => initBare(gitDir, formatOf(head)));
      return head;
    },
    obtain: async (oid, type) => await source.read(oid, type) !== undefined,
    close: source.close,
  };
}

/** The shell command with which a user puts a branch back, since Reprise never forces one. */
export function resetCommand(authority: Authority, branch: string, commit: Oid): string {
  const ref = branchRef(branch);
  if (authority.kind === "local") return `git update-ref ${shellWord(ref)} ${commit}`;
  // The repository itself never fetched the ledger. Only the private cache has it.
  const objects = shellWord(resolve(authority.cacheDir, "objects"));
  const push = `git push --force ${shellWord(authority.url)} ${shellWord(`${commit}:${ref}`)}`;
  return `GIT_ALTERNATE_OBJECT_DIRECTORIES=${objects} ${push}`;
}
