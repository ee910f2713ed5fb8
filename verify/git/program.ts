/** Reads, through the `git` program, what isomorphic-git cannot open. @module */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { GIT_TIMEOUT_MS, type Oid } from "../../lib/git/port.ts";
import { complaint, runGit, spawnGit, stopGit } from "../../lib/git/program.ts";
import { type Contents, hashOf, type Store } from "./store.ts";

/** A running `git cat-file --batch`, which takes one question at a time. */
interface Batch {
  ask(oid: Oid): Promise<{ type: string; body: Buffer } | undefined>;
  end(): Promise<unknown>;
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
  let batch: Batch | undefined;
  let turn: Promise<unknown> = Promise.resolve();

  async function end(): Promise<void> {
    const running = batch;
    batch = undefined;
    await running?.end();
  }

  return {
    async resolve(ref): Promise<Oid | undefined> {
      const args = ["for-each-ref", "--format=%(objectname) %(refname)", ref];
      const rows = (await runGit(args, { gitDir })).split("\n");
      return rows.find((row) => row.endsWith(` ${ref}`))?.split(" ")[0];
    },
    async read(type, oid) {
      const answer = turn.then(() => (batch ??= startBatch(gitDir)).ask(oid));
      turn = answer.catch(end);
      const object = await answer;
      if (object?.type !== type) return undefined;
      const { body } = object;
      // `git cat-file` gives whatever the object's file holds.
      const hash = createHash(hashOf(oid)).update(`${type} ${body.length}\0`).update(body);
      if (hash.digest("hex") !== oid) throw new Error("its hash does not match");
      return PARSERS[type](body, oid);
    },
    close: () => turn.then(end),
  };
}

function startBatch(gitDir: string): Batch {
  const child = spawnGit(["cat-file", "--batch"], { gitDir });
  const questions = child.stdin.getWriter();
  const answers = child.stdout.getReader();
  const stderr = new Response(child.stderr).text();

  async function more(): Promise<Uint8Array> {
    const { value } = await answers.read();
    if (value === undefined) throw new Error(`git cat-file ended: ${complaint(await stderr)}`);
    return value;
  }

  async function answer(): ReturnType<Batch["ask"]> {
    let start = Buffer.alloc(0);
    while (!start.includes("\n")) start = Buffer.concat([start, await more()]);
    const from = start.indexOf("\n") + 1;
    const [, type = "", size] = start.toString("latin1", 0, from).split(" ");
    if (size === undefined) return undefined;
    const to = from + Number(size);
    const chunks: Uint8Array[] = [start];
    // A newline follows the body.
    for (let length = start.length; length <= to; length += chunks.at(-1)!.length) {
      chunks.push(await more());
    }
    return { type, body: Buffer.concat(chunks).subarray(from, to) };
  }

  return {
    async ask(oid) {
      // In a partial clone, Git may go to the network for the answer.
      const timer = setTimeout(() => stopGit(child), GIT_TIMEOUT_MS);
      // If Git has ended, reading its answer says why.
      await questions.write(Buffer.from(`${oid}\n`)).catch(() => {});
      return await answer().finally(() => clearTimeout(timer));
    },
    end: () => Promise.allSettled([questions.close(), answers.cancel(), stderr, child.status]),
  };
}
