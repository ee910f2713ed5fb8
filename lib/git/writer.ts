/** Opens an authority for publishing. @module */

import type { Authority, GitWriter, OpenOptions } from "./port.ts";

/** Opens an authority for reading and writing, and loads only the adapter that it needs. */
export async function openWriter(
  authority: Authority,
  options: OpenOptions = {},
): Promise<GitWriter> {
  if (authority.kind !== "local") throw new Error("Remotes are not supported yet");
  const { openLocalWriter } = await import("./local/writer.ts");
  return await openLocalWriter(authority.gitDir, options);
}
