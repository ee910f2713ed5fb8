/** Copies a remote's objects for a reader that has code of its own to read them. @module */

import { resolve } from "node:path";
import { exists, onDisk } from "./files.ts";
import { formatOf } from "./objects/format.ts";
import type { Download, Oid, RemoteAuthority } from "./port.ts";
import { openSource } from "./reader.ts";
import { initRepository } from "./system/scratch.ts";

/** Makes the remote's cache a bare repository, and keeps it filled. */
export async function download(remote: RemoteAuthority): Promise<Download> {
  const gitDir = resolve(remote.cacheDir);
  const source = await openSource(remote, {});
  return {
    gitDir,
    async head(branch): Promise<Oid | undefined> {
      const head = await source.head(branch);
      if (head !== undefined && !exists(`${gitDir}/HEAD`)) {
        await onDisk(gitDir, () => initRepository(gitDir, formatOf(head)));
      }
      return head;
    },
    obtain: async (oid, type) => await source.read(oid, type) !== undefined,
    close: source.close,
  };
}
