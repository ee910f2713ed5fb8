/**
 * Reads a repository through isomorphic-git. That library loads a whole pack to read one object of
 * it, and never lets go. So it is shown one pack at a time, each with a cache that can be dropped.
 *
 * @module
 */

import {
  Errors,
  type PromiseFsClient,
  readBlob,
  readCommit,
  readTree,
  resolveRef,
} from "isomorphic-git";
import { ifPresent, listNames, readText } from "../../lib/git/files.ts";
import type { Oid } from "../../lib/git/port.ts";
import { oneAtATime } from "../../lib/git/turns.ts";
import { type Contents, isObjectId, type Store } from "./store.ts";

/** A pack's index takes about this many times its size on disk, once it is parsed. */
const INDEX_GROWTH = 8;
/** What a parsed commit, or one entry of a tree, is taken to weigh. */
const RECORD_BYTES = 512;
/** Each checkpoint is a pack, which a running queue reads once and never again. */
const MAX_LOADED_PACKS = 4;
/** An object can move from a file to a pack, and on to another pack, during one search. */
const SEARCHES = 5;

/** How much memory the library may use for one repository. */
export interface MemoryBound {
  /** A pack that would take more than this, with its parsed index, is not opened. */
  packBytes: number;
  /** Past this, the packs and objects that were used longest ago are let go. */
  totalBytes: number;
}

/** A store that may not see everything. */
export interface BoundedStore extends Store {
  /** How much it holds now, by its own reckoning. */
  heldBytes(): number;
}

/** What the library is given to read an object. */
interface Place {
  fs: PromiseFsClient;
  gitdir: string;
  cache: object;
}

interface Pack extends Place {
  /** What it has loaded since its cache was last dropped. */
  bytes: number;
  /** Whether that is more than its index. */
  isLoaded?: true;
}

type Readers = { [Type in keyof Contents]: (at: Place, oid: Oid) => Promise<Contents[Type]> };

const READERS: Readers = {
  async commit(at, oid) {
    const { commit, oid: found } = await readCommit({ ...at, oid });
    // The library follows a tag to its commit, but no branch can point at a tag.
    if (found !== oid) throw new Errors.ObjectTypeError(oid, "tag", "commit");
    return { oid, tree: commit.tree, parents: commit.parent, message: commit.message };
  },
  async tree(at, oid) {
    const { tree } = await readTree({ ...at, oid });
    return new Map(tree.map(({ path, mode, oid }) => [path, { mode: `${Number(mode)}`, oid }]));
  },
  blob: async (at, oid) => (await readBlob({ ...at, oid })).blob,
};

/** Opens a repository. It finds no object of SHA-256, of an alternate or in too large a pack. */
export function openIsomorphic(gitdir: string, bound: MemoryBound): BoundedStore {
  const packDir = `${gitdir}/objects/pack`;
  const loose: Place = { gitdir, cache: {}, fs: fileView(readFile) };
  /** By the name of the index, with the one that was used last at the end. */
  const packs = new Map<string, Pack>();

  function openPack(name: string): Pack {
    const read = (path: string): Uint8Array | undefined => {
      if (!/\.(idx|pack)$/.test(path)) return undefined;
      const bytes = readFile(path);
      pack.bytes += (bytes?.length ?? 0) * (path.endsWith(".idx") ? INDEX_GROWTH : 1);
      return bytes;
    };
    const pack: Pack = { gitdir, cache: {}, bytes: 0, fs: fileView(read, [name]) };
    return pack;
  }

  function fits(name: string): boolean {
    const [index = NaN, pack = NaN] = [name, name.replace(/idx$/, "pack")]
      .map((file) => ifPresent(() => Deno.statSync(`${packDir}/${file}`).size));
    return index * INDEX_GROWTH + pack <= bound.packBytes;
  }

  /** Follows the pack directory, and says whether that changed. */
  function rescan(): boolean {
    const names = listNames(packDir).filter((name) => /^[^.].*\.idx$/.test(name));
    const gone = [...new Set(packs.keys()).difference(new Set(names))];
    const added = names.filter((name) => !packs.has(name) && fits(name));
    for (const name of gone) packs.delete(name);
    for (const name of added) packs.set(name, openPack(name));
    return gone.length + added.length > 0;
  }

  const heldBytes = (): number => packs.values().reduce((sum, { bytes }) => sum + bytes, 0);

  /** Lets go of the packs that were used longest ago. */
  function keepInBound(): void {
    let excess = heldBytes() - bound.totalBytes;
    let old = packs.size - MAX_LOADED_PACKS;
    for (const [name, { bytes, isLoaded }] of packs) {
      const isOld = old-- > 0;
      if (excess <= 0 && !(isOld && isLoaded)) continue;
      packs.set(name, openPack(name));
      excess -= bytes;
    }
  }

  async function search<Type extends keyof Contents>(
    type: Type,
    oid: Oid,
  ): Promise<Contents[Type] | undefined> {
    let damage: unknown;
    const readAt = (place: Place): Promise<Contents[Type] | undefined> =>
      READERS[type](place, oid).catch((error) => {
        const isAbsent = [Errors.NotFoundError.code, Errors.ObjectTypeError.code]
          .includes(error.code);
        // Another file may have a sound copy, and a pack that has just been deleted looks damaged.
        if (!isAbsent) damage = error;
        return undefined;
      });
    for (let round = 0; round < SEARCHES; round++) {
      damage = undefined;
      const unpacked = await readAt(loose);
      if (unpacked !== undefined) return unpacked;
      // The first round tries only the pack that was used last, which nearly always has the object.
      const hasChanged = round === 0 || rescan();
      for (const name of [...packs.keys()].reverse().slice(0, round === 0 ? 1 : undefined)) {
        const pack = packs.get(name)!;
        const before = pack.bytes;
        const content = await readAt(pack);
        if (content !== undefined) {
          // The library keeps each object that it has rebuilt from a pack.
          pack.bytes += weigh(content);
          pack.isLoaded = true;
          packs.delete(name);
          packs.set(name, pack);
        }
        if (pack.bytes > before) keepInBound();
        if (content !== undefined) return content;
      }
      if (!hasChanged && round > 1) break;
    }
    if (damage !== undefined) throw damage;
  }

  // One search at a time, or several packs could be loading at once.
  const inTurn = oneAtATime();
  return {
    resolve: (ref) => resolve(gitdir, ref),
    read: (type, oid) => inTurn(() => search(type, oid)),
    heldBytes,
    close: () => Promise.resolve(packs.clear()),
  };
}

function readFile(path: string): Uint8Array | undefined {
  return ifPresent(() => Deno.readFileSync(path));
}

function weigh(content: Contents[keyof Contents]): number {
  if (content instanceof Uint8Array) return content.length;
  return RECORD_BYTES * ("size" in content ? content.size : 1);
}

/**
 * The library reads `packed-refs` first, and would give an old value if `git pack-refs` ran between
 * its two reads. So the files are read here in the safe order, and it is shown only the one that counts.
 */
async function resolve(gitdir: string, ref: string): Promise<Oid | undefined> {
  const loose = readText(`${gitdir}/${ref}`);
  const name = loose === undefined ? "packed-refs" : ref;
  const content = loose ?? readText(`${gitdir}/${name}`);
  if (loose === undefined && !content?.includes(` ${ref}\n`)) return undefined;
  const fs = fileView((path) => path.endsWith(`/${name}`) ? content : undefined);
  const oid = await resolveRef({ fs, gitdir, ref, depth: 1 }).catch(() => "");
  if (isObjectId(oid)) return oid;
  throw new Error(`${name} does not hold a commit id`);
}

/** A file system that has the files that `read` gives, and lists `names` in any directory. */
function fileView(
  read: (path: string) => Uint8Array | string | undefined,
  names: string[] = [],
): PromiseFsClient {
  const refuse = (): Promise<never> => Promise.reject(new Error("The verifier only reads"));
  return {
    promises: {
      // The library first calls this with no path, to learn whether it returns a promise.
      readFile: (path?: string) => Promise.try(() => path && read(path)),
      readdir: () => Promise.resolve(names),
      // The library asks this only of the Git directory, in case that is a file that points to one.
      stat: () => Promise.resolve({ isDirectory: () => true }),
      lstat: refuse,
      readlink: refuse,
      writeFile: refuse,
      symlink: refuse,
      unlink: refuse,
      mkdir: refuse,
      rmdir: refuse,
    },
  };
}
