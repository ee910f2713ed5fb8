/** Takes files away. It is apart from `files.ts`, which the agent's server may load. @module */

import { exists, ifPresent, listNames } from "./files.ts";

/** Removes a file or a directory, if it exists. */
export function remove(path: string): void {
  ifPresent(() => Deno.removeSync(path, { recursive: true }));
}

/** Moves what is at `from` to `to`. Directories are merged, and a file that is there already stays. */
export function mergeInto(from: string, to: string): void {
  if (!exists(to)) return ifPresent(() => Deno.renameSync(from, to));
  for (const name of listNames(from)) mergeInto(`${from}/${name}`, `${to}/${name}`);
  remove(from);
}
