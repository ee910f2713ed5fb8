/**
 * What `setup` made, as one file: the files' bytes, then a JSON index, then the index's offset. No
 * link can lead from a restored copy into it, and a reader is not disturbed when it is evicted.
 *
 * @module
 */

import { Buffer, isUtf8 } from "node:buffer";
import fs from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { setImmediate } from "node:timers/promises";

type Member =
  | { kind: "directory"; path: string }
  | { kind: "link"; path: string; target: string }
  | FileMember;

interface FileMember {
  kind: "file";
  path: string;
  bytes: number;
  mode: number;
  /** Build tools compare times, and must not take a restored file for newer than its source. */
  modifiedMs: number;
  /** Set on text that names the directory, as a launcher script or an editable install does. */
  relocates?: true;
}

/** What an archive holds. */
export interface Index {
  /** The directory that the members came from. */
  origin: string;
  roots: string[];
  members: Member[];
}

/** What writing an archive came to. */
export type Archived =
  | { kind: "too_large" }
  /** `tiedBy` is a file that names the directory and cannot be rewritten, such as a program. */
  | { kind: "written"; tiedBy?: string };

const CHUNK_BYTES = 4 * 2 ** 20;
const OFFSET_BYTES = 6;
/** Single calls are synchronous, which is several times faster, so others get a turn this often. */
const MEMBERS_PER_TURN = 64;
/** Python corrects the path in such a file when it loads it. */
const SELF_CORRECTING = /\.pyc$/;

/** Writes everything under `roots`, which are paths within `origin`, to a new file. */
export async function writeArchive(
  path: string,
  origin: string,
  roots: string[],
  { maxBytes, signal }: { maxBytes: number; signal: AbortSignal },
): Promise<Archived> {
  using archive = await Deno.open(path, { write: true, createNew: true });
  const members: Member[] = [];
  let offset = 0;
  let tiedBy: string | undefined;
  for (const [name, stat] of walk(origin, roots)) {
    await takeTurns(members.length, signal);
    const source = join(origin, name);
    if (stat.isDirectory) members.push({ kind: "directory", path: name });
    if (stat.isSymlink) members.push({ kind: "link", path: name, target: linkOf(origin, source) });
    if (!stat.isFile) continue;
    if (offset + stat.size > maxBytes) return { kind: "too_large" };
    const { bytes, naming } = await appendFile(archive, source, origin);
    const member: FileMember = {
      kind: "file",
      path: name,
      bytes,
      mode: (stat.mode ?? 0o644) & 0o777,
      modifiedMs: Number(stat.mtime),
    };
    if (naming === "text") member.relocates = true;
    if (naming === "binary" && !SELF_CORRECTING.test(name)) tiedBy ??= name;
    members.push(member);
    offset += bytes;
  }
  const trailer = Buffer.alloc(OFFSET_BYTES);
  trailer.writeUIntBE(offset, 0, OFFSET_BYTES);
  writeAll(archive, Buffer.from(JSON.stringify({ origin, roots, members } satisfies Index)));
  writeAll(archive, trailer);
  await archive.sync();
  return { kind: "written", tiedBy };
}

/** Reads the list of what an archive holds. */
export function readIndex(archive: Deno.FsFile): Index {
  const trailerAt = archive.seekSync(-OFFSET_BYTES, Deno.SeekMode.End);
  const indexAt = readExactly(archive, OFFSET_BYTES).readUIntBE(0, OFFSET_BYTES);
  archive.seekSync(indexAt, Deno.SeekMode.Start);
  return JSON.parse(readExactly(archive, trailerAt - indexAt).toString());
}

/** Makes an archive's members in `dir`, where none of them may exist. */
export async function restoreArchive(
  archive: Deno.FsFile,
  index: Index,
  dir: string,
  signal: AbortSignal,
): Promise<void> {
  archive.seekSync(0, Deno.SeekMode.Start);
  const relocate = (text: string): string => text.replaceAll(index.origin, () => dir);
  for (const root of index.roots) Deno.mkdirSync(dirname(join(dir, root)), { recursive: true });
  for (const [position, member] of index.members.entries()) {
    await takeTurns(position, signal);
    const path = join(dir, member.path);
    if (member.kind === "directory") Deno.mkdirSync(path);
    else if (member.kind === "link") fs.symlinkSync(member.target, path);
    else await restoreFile(archive, member, path, relocate);
  }
}

/** Everything under `roots`, parents first. Links are not followed. */
export function* walk(dir: string, roots: string[]): Generator<[string, Deno.FileInfo]> {
  for (const name of roots) {
    const stat = Deno.lstatSync(join(dir, name));
    yield [name, stat];
    if (!stat.isDirectory) continue;
    yield* walk(dir, fs.readdirSync(join(dir, name)).sort().map((inner) => join(name, inner)));
  }
}

async function takeTurns(position: number, signal: AbortSignal): Promise<void> {
  if (position % MEMBERS_PER_TURN === 0) await setImmediate();
  signal.throwIfAborted();
}

/** A link into the directory becomes relative, so that each copy's link stays in that copy. */
function linkOf(origin: string, link: string): string {
  const target = Deno.readLinkSync(link);
  const isInside = isAbsolute(target) && `${target}${sep}`.startsWith(`${origin}${sep}`);
  return isInside ? relative(dirname(link), target) || "." : target;
}

/** Copies a file to the archive's end, and says whether it names `origin`. */
async function appendFile(
  archive: Deno.FsFile,
  source: string,
  origin: string,
): Promise<{ bytes: number; naming?: "text" | "binary" }> {
  using file = Deno.openSync(source);
  const bytes = file.statSync().size;
  let naming: "text" | "binary" | undefined;
  let overlap: Buffer = Buffer.alloc(0);
  for (let left = bytes; left > 0; left -= CHUNK_BYTES) {
    if (left < bytes) await setImmediate();
    const chunk = readExactly(file, Math.min(left, CHUNK_BYTES));
    writeAll(archive, chunk);
    if (Buffer.concat([overlap, chunk]).includes(origin)) {
      naming = bytes <= CHUNK_BYTES && isUtf8(chunk) && !chunk.includes(0) ? "text" : "binary";
    }
    overlap = chunk.subarray(-Buffer.byteLength(origin));
  }
  return { bytes, naming };
}

async function restoreFile(
  archive: Deno.FsFile,
  { bytes, mode, modifiedMs, relocates }: FileMember,
  path: string,
  relocate: (text: string) => string,
): Promise<void> {
  using file = Deno.openSync(path, { write: true, createNew: true, mode });
  for (let left = bytes; left > 0; left -= CHUNK_BYTES) {
    if (left < bytes) await setImmediate();
    const chunk = readExactly(archive, Math.min(left, CHUNK_BYTES));
    writeAll(file, relocates ? Buffer.from(relocate(chunk.toString())) : chunk);
  }
  file.utimeSync(new Date(modifiedMs), new Date(modifiedMs));
}

function readExactly(file: Deno.FsFile, bytes: number): Buffer {
  const buffer = Buffer.allocUnsafe(bytes);
  for (let filled = 0; filled < bytes;) {
    const read = file.readSync(buffer.subarray(filled));
    if (read === null) throw new RangeError("the file ends early");
    filled += read;
  }
  return buffer;
}

function writeAll(file: Deno.FsFile, data: Uint8Array): void {
  for (let written = 0; written < data.length;) written += file.writeSync(data.subarray(written));
}
