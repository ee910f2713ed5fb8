/** Opens an authority for publishing. @module */

import type { Authority, GitWriter, OpenOptions } from "./port.ts";

/** Opens an authority for reading and writing, and loads only the adapter that it needs. */
export async function openWriter(
  authority: Authority,
  options: OpenOptions = {},
): Promise<GitWriter> {
  if (authority.kind === "remote") {
    const { openRemoteWriter } = await import("./remote/writer.ts");
    return await openRemoteWriter(authority, options);
  }
  const { openLocalWriter } = await import("./local/writer.ts");
  return await openLocalWriter(authority.gitDir, options);
}
