/**
 * Git never runs in a repository that an agent has had. It runs in an empty one that is shown the
 * object files and nothing else, so no config, hook, filter, replace ref, graft, alternate, commit
 * graph or shallow file of the agent's has any effect.
 *
 * @module
 */

import { join } from "node:path";
import { initBare, replaceFile } from "../../git/disk.ts";
import { ifPresent, listNames } from "../../git/files.ts";
import type { ObjectFormat } from "../../git/objects/format.ts";
import type { GitCall, Setting } from "../../git/program.ts";
import { Repository, scratchDir } from "../repository.ts";
import { MAX_PACKING_MS } from "./packs.ts";

/** Files beside the packs could otherwise tell Git what they hold. */
const PLAIN_PACKS: Setting[] = [
  ["core.commitGraph", "false"],
  ["core.multiPackIndex", "false"],
  ["pack.useBitmaps", "false"],
  ["pack.readReverseIndex", "false"],
];

/** Runs `use` with a repository that reads the objects of an agent's, and writes only its own. */
export async function withObjectsOf<T>(
  agentGitDir: string,
  format: ObjectFormat,
  call: GitCall,
  use: (scratch: Repository) => Promise<T>,
): Promise<T> {
  using dir = scratchDir();
  const scratch = new Repository({ ...call, gitDir: dir.path, timeoutMs: MAX_PACKING_MS });
  initBare(scratch.gitDir, format);
  Deno.mkdirSync(join(dir.path, "shown"));
  const objectsDir = join(agentGitDir, "objects");
  for (const name of isDirectory(objectsDir) ? listNames(objectsDir) : []) {
    const from = join(objectsDir, name);
    if (!/^([0-9a-f]{2}|pack)$/.test(name) || !isDirectory(from)) continue;
    Deno.symlinkSync(from, join(dir.path, "shown", name), { type: "junction" });
  }
  replaceFile(dir.path, "objects/info/alternates", "../shown\n");
  return await use(scratch.with({ config: PLAIN_PACKS }));
}

/** Whether the path is a directory, and not a link to one. */
export function isDirectory(path: string): boolean {
  return ifPresent(() => Deno.lstatSync(path))?.isDirectory === true;
}
