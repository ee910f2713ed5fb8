/** Opens an authority for reading. No code that publishes is reachable from here. @module */

import { openHistory } from "./objects/history.ts";
import type { Authority, GitReader, OpenOptions } from "./port.ts";

/** Opens an authority for reading, and loads only the adapter that it needs. */
export async function openReader(
  authority: Authority,
  options: OpenOptions = {},
): Promise<GitReader> {
  if (authority.kind !== "local") throw new Error("Remotes are not supported yet");
  const { readLayout } = await import("./local/layout.ts");
  const { openLocalSource } = await import("./local/source.ts");
  const { head, read, close } = await openLocalSource(readLayout(authority.gitDir), options);
  const { commit, file } = openHistory(read);
  return { head, commit, file, close };
}
