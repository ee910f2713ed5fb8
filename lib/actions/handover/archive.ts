/** A workspace as a tar file, which can be unpacked at another path. @module */

import { Buffer, isUtf8 } from "node:buffer";
import { createReadStream, readFileSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { create, extract } from "tar";
import { isWithin } from "../../host/sandbox/visible.ts";

export const MAX_WORKSPACE_BYTES = 2 ** 31;
/** Launcher scripts and editable installs name their directory, and are far smaller than this. */
const MAX_RELOCATED_BYTES = 4 * 2 ** 20;

/** Where a workspace was packed, and the empty directory that it is to fill. */
interface Move {
  origin: string;
  dir: string;
}

/** What is left to do once an archive's files and directories are there. */
interface Unpacked {
  files: string[];
  links: { path: string; target: string }[];
}

/** Writes everything under `roots`, which are names in `dir`. Sockets and the like are left out. */
export async function writeArchive(
  file: string,
  dir: string,
  roots: string[],
  signal: AbortSignal,
): Promise<void> {
  const limit = sizeLimit(signal);
  const filter = (path: string): boolean => {
    const { isFile, isDirectory, isSymlink, size } = Deno.lstatSync(join(dir, path));
    return (isFile || isDirectory || isSymlink) && limit.admits(isFile ? size : 0);
  };
  // With a bare name, a leading @ would mean another archive.
  await create({ file, cwd: dir, filter, strict: true }, roots.map((root) => `./${root}`));
  limit.assertKept();
}

/** Unpacks a workspace. Links and text that named `origin` name `dir` afterwards. */
export async function restoreArchive(file: string, move: Move, signal: AbortSignal): Promise<void> {
  const limit = sizeLimit(signal);
  const { files, links }: Unpacked = { files: [], links: [] };
  await extract({
    file,
    cwd: move.dir,
    strict: true,
    preserveOwner: false,
    filter(_, { type, path, linkpath = "", size }): boolean {
      if (type === "SymbolicLink") links.push({ path, target: linkpath });
      if (type === "File") files.push(path);
      // The library refuses links that real tools make, such as a virtual environment's to its Python.
      return type !== "SymbolicLink" && limit.admits(size);
    },
  });
  limit.assertKept();
  settleIn({ files, links }, move);
}

type Format5Member =
  | { kind: "directory"; path: string }
  | { kind: "link"; path: string; target: string }
  | { kind: "file"; path: string; bytes: number; mode: number; modifiedMs: number };

const FORMAT5_TRAILER_BYTES = 6;

/**
 * Unpacks a workspace that the format 5 release packed, and returns its origin. That archive is the
 * files' bytes, then a JSON index, then the index's offset.
 */
export async function restoreFormat5Archive(file: string, dir: string): Promise<string> {
  const read = (start: number, end: number): Promise<Buffer[]> =>
    start === end ? Promise.resolve([]) : createReadStream(file, { start, end: end - 1 }).toArray();
  const { size } = Deno.statSync(file);
  const trailerAt = size - FORMAT5_TRAILER_BYTES;
  const indexAt = Buffer.concat(await read(trailerAt, size)).readUIntBE(0, FORMAT5_TRAILER_BYTES);
  const { origin, members }: { origin: string; members: Format5Member[] } = JSON.parse(
    Buffer.concat(await read(indexAt, trailerAt)).toString(),
  );
  const { files, links }: Unpacked = { files: [], links: [] };
  let at = 0;
  for (const member of members) {
    const path = placeOf(member.path, dir);
    if (member.kind === "directory") Deno.mkdirSync(path);
    if (member.kind === "link") links.push(member);
    if (member.kind !== "file") continue;
    const bytes = Buffer.concat(await read(at, at += member.bytes));
    Deno.writeFileSync(path, bytes, { createNew: true, mode: member.mode & 0o777 });
    Deno.utimeSync(path, new Date(member.modifiedMs), new Date(member.modifiedMs));
    files.push(member.path);
  }
  settleIn({ files, links }, { origin, dir });
  return origin;
}

/** Fits what was unpacked to its new place. Links are made last, so no file is written through one. */
function settleIn({ files, links }: Unpacked, { origin, dir }: Move): void {
  if (!isAbsolute(origin)) throw new RangeError("it does not say where it was made");
  for (const path of files) relocate(placeOf(path, dir), origin, dir);
  for (const { path, target } of links) {
    const isOwn = isAbsolute(target) && isWithin(target, origin);
    Deno.symlinkSync(isOwn ? join(dir, relative(origin, target)) : target, placeOf(path, dir));
  }
}

/** Where a member of an archive goes. It must lie in `dir`, and not behind a link. */
function placeOf(member: string, dir: string): string {
  const root = Deno.realPathSync(dir);
  const path = join(root, member);
  const parent = dirname(path);
  if (isWithin(parent, root) && Deno.realPathSync(parent) === parent) return path;
  throw new RangeError(`${JSON.stringify(member)} lies outside the workspace`);
}

/** Admits no more files once they are too large or the signal has fired, and says so afterwards. */
function sizeLimit(signal: AbortSignal): { admits(bytes: number): boolean; assertKept(): void } {
  let total = 0;
  return {
    admits: (bytes) => (total += bytes) <= MAX_WORKSPACE_BYTES && !signal.aborted,
    assertKept(): void {
      signal.throwIfAborted();
      if (total > MAX_WORKSPACE_BYTES) {
        throw new RangeError(`it passes ${MAX_WORKSPACE_BYTES} bytes`);
      }
    },
  };
}

function relocate(path: string, origin: string, dir: string): void {
  const { mode, mtime, size } = Deno.statSync(path);
  if (size > MAX_RELOCATED_BYTES) return;
  const bytes = readFileSync(path);
  if (!bytes.includes(origin) || bytes.includes(0) || !isUtf8(bytes)) return;
  Deno.chmodSync(path, 0o600);
  Deno.writeTextFileSync(path, bytes.toString().replaceAll(origin, () => dir), { mode: mode! });
  // Build tools compare times, and must not take a restored file for newer than its source.
  Deno.utimeSync(path, mtime!, mtime!);
}
