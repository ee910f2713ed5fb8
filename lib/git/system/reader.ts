/** Asks the `git` program for the refs and objects of a repository on this machine. @module */

import { Buffer } from "node:buffer";
import { GIT_TIMEOUT_MS, type Oid } from "../port.ts";
import { complaint, type GitCall, runGit, spawnGit, stderrOf, stopGit } from "../program.ts";
import { oneAtATime } from "../turns.ts";

/** An object as Git gives it, which is whatever its file holds: Git does not check the hash. */
interface Answer {
  type: "commit" | "tree" | "blob" | "tag";
  body: Buffer;
}

/** A `git cat-file --batch`. */
export interface CatFile {
  /** Undefined means that there is no such object. */
  read(oid: Oid): Promise<Answer | undefined>;
  close(): Promise<void>;
}

/** The value of a ref, by its full name. Undefined means that there is no such ref. */
export async function readRef(ref: string, call: GitCall): Promise<Oid | undefined> {
  const rows = await runGit(["for-each-ref", "--format=%(objectname) %(refname)", ref], call);
  return rows.split("\n").find((row) => row.endsWith(` ${ref}`))?.split(" ")[0];
}

/** Its process starts when something is read, and again after a failure. */
export function catFile(call: GitCall): CatFile {
  const inTurn = oneAtATime();
  let running: CatFile | undefined;

  async function end(): Promise<void> {
    await running?.close();
    running = undefined;
  }

  return {
    read: (oid) =>
      inTurn(() =>
        (running ??= start(call)).read(oid).catch(async (error) => {
          await end();
          throw error;
        })
      ),
    close: () => inTurn(end),
  };
}

/** The process takes one question at a time. */
function start(call: GitCall): CatFile {
  const child = spawnGit(["cat-file", "--batch"], call);
  const questions = child.stdin.getWriter();
  const answers = child.stdout.getReader();
  const stderr = stderrOf(child, call);

  async function more(): Promise<Uint8Array> {
    const { value } = await answers.read();
    if (value === undefined) throw new Error(`git cat-file ended: ${complaint(await stderr)}`);
    return value;
  }

  async function answer(): Promise<Answer | undefined> {
    let first = Buffer.alloc(0);
    while (!first.includes("\n")) first = Buffer.concat([first, await more()]);
    const from = first.indexOf("\n") + 1;
    const [, type, size] = first.toString("latin1", 0, from).split(" ");
    if (size === undefined) return undefined;
    const to = from + Number(size);
    const chunks: Uint8Array[] = [first];
    // A newline follows the body.
    for (let length = first.length; length <= to; length += chunks.at(-1)!.length) {
      chunks.push(await more());
    }
    return { type: type as Answer["type"], body: Buffer.concat(chunks).subarray(from, to) };
  }

  return {
    async read(oid): Promise<Answer | undefined> {
      // In a partial clone, Git may go to the network for the answer.
      const timer = setTimeout(() => stopGit(child), call.timeoutMs ?? GIT_TIMEOUT_MS);
      // If Git has ended, reading its answer says why.
      await questions.write(Buffer.from(`${oid}\n`)).catch(() => {});
      return await answer().finally(() => clearTimeout(timer));
    },
    async close(): Promise<void> {
      await Promise.allSettled([questions.close(), answers.cancel(), stderr, child.status]);
    },
  };
}
