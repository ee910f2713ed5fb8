/** What the verifier asks of a repository, and how the `git` program answers it. @module */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import type { CommitInfo, Oid, TreeEntries } from "../../lib/git/port.ts";
import { runGit } from "../../lib/git/program.ts";
import { catFile, readRef } from "../../lib/git/system/reader.ts";

/** The content of each type of object. */
export interface Contents {
  commit: CommitInfo;
  tree: TreeEntries;
  blob: Uint8Array;
}

/** The refs and objects of one repository. */
export interface Store {
  /** Undefined means that there is no such ref. */
  resolve(ref: string): Promise<Oid | undefined>;
  /** Undefined means that there is no object of that id and type. */
  read<Type extends keyof Contents>(type: Type, oid: Oid): Promise<Contents[Type] | undefined>;
  close(): Promise<void>;
}

/** Whether the text is a whole SHA-1 or SHA-256 id. */
export function isObjectId(text: string): boolean {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
}

/** The hash that made an id, as Git names it. */
export function hashOf(oid: Oid): "sha1" | "sha256" {
  return oid.length === 40 ? "sha1" : "sha256";
}

/** Makes an empty repository that can hold an object with this id. */
export async function initFor(oid: Oid, gitDir: string): Promise<void> {
  const format = `--object-format=${hashOf(oid)}`;
  await runGit(["init", "--quiet", "--bare", "--template=", format], { gitDir });
}

const PARSERS: { [Type in keyof Contents]: (body: Buffer, oid: Oid) => Contents[Type] } = {
  commit(body, oid) {
    const text = body.toString();
    const [, tree = "", parents = ""] = /^tree (\w+)\n((?:parent \w+\n)*)/.exec(text) ?? [];
    const message = /\n\n([^]*)/.exec(text)?.[1] ?? "";
    return { oid, tree, parents: parents.match(/\w{40,}/g) ?? [], message };
  },
  tree(body, oid) {
    const entry = new RegExp(`(\\d+) ([^\\0]*)\\0([^]{${oid.length / 2}})`, "gy");
    const bytes = (text = ""): Buffer => Buffer.from(text, "latin1");
    return new Map(
      body.toString("latin1").matchAll(entry).map(([, mode, name, id]) => [bytes(name).toString(), {
        mode: `${Number(mode)}`,
        oid: bytes(id).toString("hex"),
      }]),
    );
  },
  blob: (body) => new Uint8Array(body),
};

/** Opens a repository. No process starts until something is read. */
export function openWithProgram(gitDir: string): Store {
  const objects = catFile({ gitDir });
  return {
    resolve: (ref) => readRef(ref, { gitDir }),
    async read(type, oid) {
      const object = await objects.read(oid);
      if (object?.type !== type) return undefined;
      const { body } = object;
      // `git cat-file` gives whatever the object's file holds.
      const hash = createHash(hashOf(oid)).update(`${type} ${body.length}\0`).update(body);
      if (hash.digest("hex") !== oid) throw new Error("its hash does not match");
      return PARSERS[type](body, oid);
    },
    close: objects.close,
  };
}
