import { dirname, join } from "node:path";
import { ifPresent, listNames } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import { sha256 } from "../protocol/canonical.ts";
import { orNothing } from "../protocol/errors.ts";

/** Small files of one clone. None is the only copy of anything, so a write is allowed to fail. */
export interface Files {
  read(name: string): string | undefined;
  /** Replaces the file in one step, and says whether that worked. */
  write(name: string, text: string): boolean;
  /** Writes over the start of the file, which is much cheaper than replacing it. It must not shrink. */
  overwrite(name: string, text: string): void;
  remove(name: string): void;
  /** The names of the files in a directory. */
  list(directory: string): string[];
}

/** The files under a directory, which is created when first written to. */
export function directoryFiles(root: string): Files {
  const remove = (name: string): void => orNothing(() => Deno.removeSync(join(root, name)));
  const replace = (name: string, text: string): boolean => {
    const temporary = `${name}.${Deno.pid}.tmp`;
    try {
      Deno.writeTextFileSync(join(root, temporary), text);
      Deno.renameSync(join(root, temporary), join(root, name));
      return true;
    } catch {
      remove(temporary);
      return false;
    }
  };
  const write: Files["write"] = (name, text) => {
    if (replace(name, text)) return true;
    orNothing(() => Deno.mkdirSync(dirname(join(root, name)), { recursive: true }));
    return replace(name, text);
  };
  return {
    read: (name) => orNothing(() => Deno.readTextFileSync(join(root, name))),
    write,
    overwrite(name, text): void {
      using file = orNothing(() => Deno.openSync(join(root, name), { write: true }));
      if (file === undefined) write(name, text);
      else orNothing(() => file.writeSync(new TextEncoder().encode(text)));
    },
    remove,
    list: (directory) => orNothing(() => listNames(join(root, directory))) ?? [],
  };
}

/** Writes a value under its digest, so that a torn or edited file reads as no file. */
export function writeSealed(files: Files, name: string, value: unknown): void {
  files.write(name, sealed(value));
}

/** The text that {@link readSealed} accepts. */
export function sealed(value: unknown): string {
  const text = JSON.stringify(value);
  return `${sha256(text)}\n${text}\n`;
}

/** Reads what {@link writeSealed} wrote, if it is still whole. */
export function readSealed<T>(files: Files, name: string): T | undefined {
  const [digest, text] = files.read(name)?.split("\n", 2) ?? [];
  return text !== undefined && sha256(text) === digest ? JSON.parse(text) : undefined;
}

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
