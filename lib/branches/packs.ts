/** Moves packs between `git` and files, without holding them in memory. @module */

import { storageError } from "../git/files.ts";
import { complaint, spawnGit, stopGit } from "../git/program.ts";
import { printable } from "../git/remote/url.ts";
import { MAX_PACKING_MS } from "./limits.ts";
import type { Repository } from "./repository.ts";

/** Packs the objects of a range into a file. Returns why it could not, if it could not. */
export async function writePack(
  repository: Repository,
  range: string,
  path: string,
  maxBytes = Infinity,
): Promise<string | undefined> {
  const args = ["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"];
  const file = await Deno.create(path);
  const child = spawnGit(args, repository);
  let [bytes, fault]: [number, string | undefined] = [0, undefined];
  const stop = (cause: string): void => {
    fault ??= cause;
    stopGit(child);
  };
  const timer = setTimeout(() => stop(`packing took over ${MAX_PACKING_MS} ms`), MAX_PACKING_MS);
  const meter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output): void {
      if ((bytes += chunk.length) <= maxBytes) output.enqueue(chunk);
      else stop(`the pack of new objects is over its limit of ${maxBytes} bytes`);
    },
  });
  const [failure] = await Promise.all([
    finish(child, new Blob([range]).stream(), path),
    child.stdout.pipeThrough(meter).pipeTo(file.writable).catch((error) => {
      throw storageError(error, path);
    }),
  ]).finally(() => clearTimeout(timer));
  return fault ?? failure;
}

/** Gives a pack to a command that stores it. Returns why it failed, if it did. */
export async function readPack(
  repository: Repository,
  args: string[],
  path: string,
): Promise<string | undefined> {
  const file = await Deno.open(path);
  const child = spawnGit(args, repository);
  const [failure] = await Promise.all([
    finish(child, file.readable, repository.gitDir),
    new Response(child.stdout).arrayBuffer(),
  ]);
  return failure;
}

/** A full disk is thrown, because it says nothing about the objects. */
async function finish(
  child: Deno.ChildProcess,
  input: ReadableStream<Uint8Array>,
  place: string,
): Promise<string | undefined> {
  const [{ success }, stderr] = await Promise.all([
    child.status,
    new Response(child.stderr).text(),
    // Git may exit without reading its input, and its exit code then says why.
    input.pipeTo(child.stdin).catch(() => {}),
  ]);
  if (success) return undefined;
  const cause = complaint(printable(stderr, undefined));
  const error = storageError(cause, place);
  if (error.code === "storage_full") throw error;
  return cause;
}

/** How many objects a pack says that it holds. */
export function countObjects(path: string): number {
  using file = Deno.openSync(path);
  const header = new Uint8Array(12);
  file.readSync(header);
  return new DataView(header.buffer).getUint32(8);
}
