/** A queue whose function worker has a checkout, for tests of what reaches a clone and what is kept. @module */

import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { defineWorker, openQueue } from "../../mod.ts";
import { git, GIT_ENV, tempDir, tempRepository } from "../support/git.ts";
import { commit, FILES, PUSH } from "./scene.ts";

const LFS = ["-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true"];

/** Runs `git` as a person who has run `git lfs install`. */
export const gitLfs = (dir: string, ...args: string[]) => git(dir, ...LFS, ...args);

/** `remote` is `"path"` for a bare repository beside the clone, or the address of a server. */
export async function functionScene(
  { files = FILES, remote, settings = {}, env: more = {}, maxAttempts = 1 }: {
    files?: Record<string, string>;
    remote?: string;
    settings?: object;
    env?: Record<string, string>;
    maxAttempts?: number;
  } = {},
) {
  const [repo, temp] = await Promise.all([tempRepository(), tempDir()]);
  for (const [path, text] of Object.entries(files)) write(repo.dir, path, text);
  await gitLfs(repo.dir, "add", "--all");
  await gitLfs(repo.dir, "commit", "--quiet", "--message=Start");
  const url = remote === "path" ? join(temp.dir, "remote.git") : remote;
  if (remote === "path") {
    await git(temp.dir, "clone", "--quiet", "--bare", repo.dir, url!);
    await gitLfs(repo.dir, "lfs", "push", "--all", `file://${url}`);
  }
  const env = {
    ...GIT_ENV,
    PATH: Deno.env.get("PATH")!,
    REPRISE_WORKSPACES: join(temp.dir, "workspaces"),
    ...more,
  };
  const config = { remote: url, policy: { retry: { backoff_ms: 0, max_attempts: maxAttempts } } };
  let jobs = 0;

  /** Runs one Work to its end. A failed assertion in the agent fails the test. */
  async function job(agent, work: object = {}) {
    const id = `job${++jobs}`;
    let failure: unknown;
    const worker = defineWorker({
      name: "w",
      settings: {
        checkout: true,
        "safe-outputs": { "push-to-pull-request-branch": null },
        ...settings,
      },
      async run(claim) {
        const dir = claim.checkout!.path;
        try {
          return await agent({
            claim,
            dir,
            git: (...args: string[]) => git(dir, ...args),
            commit: (files, message?) => commit(dir, files, message),
            write: (path: string, text: string) => write(dir, path, text),
            read: (path: string) => Deno.readTextFileSync(join(dir, path)),
            push: () => claim.call(PUSH),
            finish: (args = {}) => claim.call("work_queue_claim_finish", args),
          });
        } catch (error) {
          failure ??= error;
          throw error;
        }
      },
    });
    const warnings: { message: string; hint?: string }[] = [];
    await using queue = await openQueue({ dir: repo.dir, env, config, workers: [worker] });
    await queue.submit({ worker: "w", id, branch: id, ...work });
    await queue.run({
      onEvent: (event) => void (event.type === "warning" && warnings.push(event)),
    });
    if (failure !== undefined) throw failure;
    return { ...await queue.show(id), warnings };
  }

  /** A fresh clone of a branch, with its submodules and the contents of its Git LFS files. */
  async function clone(branch: string, from = `file://${url ?? repo.dir}`) {
    const dir = join(temp.dir, crypto.randomUUID());
    const options = ["--quiet", "--recurse-submodules", "--branch", branch];
    await gitLfs(temp.dir, "-c", "protocol.file.allow=always", "clone", ...options, from, dir);
    return (path: string) => Deno.readTextFileSync(join(dir, path));
  }

  /** A file of what a Claim left, fetched as `show` says. */
  async function keptFile({ kept }: { kept? }, path: string, ref = kept?.ref) {
    assert(kept, "nothing is kept");
    await repo.git("fetch", "--quiet", "--no-recurse-submodules", kept.where, ref);
    return await repo.git("show", `FETCH_HEAD:${path}`);
  }

  return {
    ...{ repo, temp, url, job, clone, keptFile },
    [Symbol.asyncDispose]: () => repo.remove().then(temp.remove),
  };
}

function write(dir: string, path: string, text: string) {
  Deno.mkdirSync(dirname(join(dir, path)), { recursive: true });
  Deno.writeTextFileSync(join(dir, path), text);
}
