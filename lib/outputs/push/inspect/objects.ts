import fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { constants, inflateSync } from "node:zlib";
import git, { type CommitObject, type TreeEntry } from "isomorphic-git";

/** isomorphic-git loads a pack whole, and advice is not worth more memory than this. */
const MAX_LOADED_FILE_BYTES = 64 * 2 ** 20;
/** Enough of a loose object to inflate the header that gives its size. */
const LOOSE_HEADER_BYTES = 512;

/** The objects of a checkout, with those that it borrows from other repositories. */
export interface Objects {
  /** A commit at the edge of a shallow checkout has no parents. */
  commit(oid: string): Promise<CommitObject>;
  tree(oid: string): Promise<TreeEntry[]>;
  blobBytes(oid: string): Promise<number>;
}

const boundedFs = {
  promises: {
    ...fs.promises,
    async readFile(path: string, options?: BufferEncoding): Promise<Uint8Array | string> {
      const { size } = await fs.promises.stat(path);
      if (size > MAX_LOADED_FILE_BYTES) throw new RangeError(`${path} is too large to load`);
      return await fs.promises.readFile(path, options);
    },
  },
};

/** Reads objects from a Git directory. */
export function openObjects(gitdir: string): Objects {
  const own = join(gitdir, "objects");
  const borrowed = lines(join(own, "info", "alternates")).map((dir) => dirname(resolve(own, dir)));
  const shallow = new Set(lines(join(gitdir, "shallow")));
  const cache = {};

  type Request = { fs: typeof boundedFs; gitdir: string; oid: string; cache: object };
  const find = async <T>(oid: string, read: (request: Request) => Promise<T>): Promise<T> => {
    for (const dir of [gitdir, ...borrowed]) {
      try {
        return await read({ fs: boundedFs, gitdir: dir, oid, cache });
      } catch (error) {
        if (!(error instanceof git.Errors.NotFoundError)) throw error;
      }
    }
    throw new git.Errors.NotFoundError(oid);
  };

  return {
    async commit(oid): Promise<CommitObject> {
      const { commit } = await find(oid, git.readCommit);
      return shallow.has(oid) ? { ...commit, parent: [] } : commit;
    },
    tree: async (oid) => (await find(oid, git.readTree)).tree,
    blobBytes: async (oid) => looseBytes(own, oid) ?? (await find(oid, git.readBlob)).blob.length,
  };
}

/** A blob that is too large must be refused without inflating it. */
function looseBytes(objects: string, oid: string): number | undefined {
  const path = join(objects, oid.slice(0, 2), oid.slice(2));
  if (!fs.existsSync(path)) return undefined;
  using file = Deno.openSync(path);
  const start = new Uint8Array(LOOSE_HEADER_BYTES);
  const length = file.readSync(start) ?? 0;
  const header = inflateSync(start.subarray(0, length), { finishFlush: constants.Z_SYNC_FLUSH });
  return Number(header.toString("latin1", "blob ".length, header.indexOf(0)));
}

function lines(path: string): string[] {
  return fs.existsSync(path) ? fs.readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
}
