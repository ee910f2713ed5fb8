import { join } from "node:path";
import { ifPresent, listNames } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import { directoryFiles } from "./files.ts";

const LOCATION_FILE = "location";
/** These name processes and directories outside the repository, which a copy does not own. */
const OWNED_DIRECTORIES = ["supervisors", "workspaces"];

/**
 * Records where a clone's own files are. If they were copied here from a place that still exists,
 * they forget the original's runs, whose agents a recovery would kill and whose checkouts it would
 * remove. A clone that was only renamed keeps everything.
 */
export function claimLocation(dir: string): void {
  const files = directoryFiles(dir);
  const recorded = files.read(LOCATION_FILE);
  if (recorded === dir) return;
  try {
    if (recorded !== undefined && isOriginal(recorded, dir)) {
      for (const queue of listNames(dir)) {
        for (const name of OWNED_DIRECTORIES) remove(join(dir, queue, name));
      }
    }
  } catch {
    // A copy that cannot be written to cannot run anything either.
    return;
  }
  files.write(LOCATION_FILE, dir);
}

/** A link or a mount can give one directory two paths. */
function isOriginal(recorded: string, dir: string): boolean {
  const [there, here] = [recorded, dir].map((path) => ifPresent(() => Deno.statSync(path)));
  return there !== undefined && (there.ino !== here?.ino || there.dev !== here.dev);
}
