/** Moves packs between `git` and files, without holding them in memory. @module */

import { assertAnswered } from "../../git/faults.ts";
import { onDisk } from "../../git/files.ts";
import { complaint, streamGit } from "../../git/program.ts";
import { MAX_PACK_BYTES } from "../../outputs/push/limits.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { asLines, PACK_OBJECTS, type Repository } from "../repository.ts";

/** How long `git` may take over an agent's objects, one of which could be a pipe that never ends. */
export const MAX_PACKING_MS = 120_000;

export const PACK_TOO_LARGE =
  `the pack of new objects is over its limit of ${MAX_PACK_BYTES} bytes`;

/**
 * Packs the objects of a range into a file. Returns why it could not, if it could not. A fault of the
 * machine is thrown, because it says nothing about the objects.
 */
export async function writePack(
  { call }: Repository,
  range: string[],
  path: string,
): Promise<string | undefined> {
  Deno.writeTextFileSync(path, "");
  const { status, stderr, passed } = await streamGit(
    [...PACK_OBJECTS, "--revs", "--stdout"],
    { ...call, stdin: asLines(range) },
    { bytes: MAX_PACK_BYTES, ms: MAX_PACKING_MS },
    (chunk) => onDisk(path, () => Deno.writeFile(path, chunk, { append: true })),
  );
  if (passed === "bytes") return PACK_TOO_LARGE;
  if (passed) throw new RepriseError("machine_fault", `Packing took over ${MAX_PACKING_MS} ms`);
  assertAnswered("pack-objects", status, stderr, path);
  return status.success ? undefined : complaint(stderr);
}

/** Stores the pack that a file holds. Returns why Git would not, if it would not. */
export async function readPack(
  repository: Repository,
  path: string,
  ...options: string[]
): Promise<string | undefined> {
  using file = await Deno.open(path);
  const { code, stderr } = await repository.try(
    ["index-pack", "--stdin", ...options],
    file.readable,
  );
  return code === 0 ? undefined : complaint(stderr);
}
