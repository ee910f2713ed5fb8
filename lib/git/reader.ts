/** Opens an authority for reading. No code that publishes is reachable from here. @module */

import { readLayout } from "./local/layout.ts";
import type { Source } from "./local/source.ts";
import { openHistory } from "./objects/history.ts";
import type { Authority, GitReader, Oid, OpenOptions } from "./port.ts";

/** Opens an authority for reading, and loads only the adapter that it needs. */
export async function openReader(
  authority: Authority,
  options: OpenOptions = {},
): Promise<GitReader> {
  const { head, read, close } = await openSource(authority, options);
  const { commit, file } = openHistory(read);
  return { head, commit, file, close };
}

async function openSource(authority: Authority, options: OpenOptions): Promise<Source> {
  if (authority.kind === "local") {
    const { openLocalSource } = await import("./local/source.ts");
    return await openLocalSource(readLayout(authority.gitDir), options);
  }
  const { openMirror } = await import("./remote/mirror.ts");
  const { openTransport } = await import("./remote/transport.ts");
  const mirror = openMirror(authority, await openTransport(authority, options));
  return {
    ...mirror,
    // Nobody maintains a reader, so it keeps its own cache in bounds. The head stands even if that fails.
    async head(branch): Promise<Oid | undefined> {
      const head = await mirror.head(branch);
      await mirror.tidy(branch).catch(() => {});
      return head;
    },
  };
}
