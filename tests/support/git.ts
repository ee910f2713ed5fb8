/** Temporary repositories, and a `git` that ignores the user's configuration. @module */

import { dirname, join } from "node:path";

/** Variables that make `git` behave the same on every machine. */
export const GIT_ENV: Record<string, string> = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
  GIT_TERMINAL_PROMPT: "0",
  LC_ALL: "C",
};

/** Runs `git` in `cwd` and returns its trimmed output. Throws if it fails. */
export async function git(cwd: string, ...args: string[]): Promise<string> {
  const env = { PATH: Deno.env.get("PATH") ?? "", ...GIT_ENV };
  const output = await new Deno.Command("git", { args, cwd, env, clearEnv: true }).output();
  const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes).trim();
  if (output.success) return text(output.stdout);
  throw new Error(`git ${args.join(" ")} failed: ${text(output.stderr)} ${text(output.stdout)}`);
}

/** A directory that `await using` removes. */
export interface TempDir extends AsyncDisposable {
  dir: string;
  remove(): Promise<void>;
}

/** Makes an empty directory. */
export async function tempDir(): Promise<TempDir> {
  const dir = await Deno.realPath(await Deno.makeTempDir({ prefix: "reprise-test-" }));
  const remove = () => Deno.remove(dir, { recursive: true });
  return { dir, remove, [Symbol.asyncDispose]: remove };
}

/** A repository that `await using` removes. */
export interface TempRepository extends TempDir {
  gitDir: string;
  authority: { kind: "local"; gitDir: string };
  git(...args: string[]): Promise<string>;
  /** Writes files in the work tree, commits everything, and returns the commit's id. */
  commit(files: Record<string, string>, message?: string): Promise<string>;
}

/** Makes a repository on the branch `main`, which is unborn unless `files` are given. */
export async function tempRepository(
  options: { bare?: boolean; files?: Record<string, string>; initArgs?: string[] } = {},
): Promise<TempRepository> {
  const temp = await tempDir();
  const run = (...args: string[]) => git(temp.dir, ...args);
  const flags = [...options.bare ? ["--bare"] : [], ...options.initArgs ?? []];
  await run("init", "--quiet", "--template=", "--initial-branch=main", ...flags);
  async function commit(files: Record<string, string>, message = "Change files") {
    for (const [path, text] of Object.entries(files)) {
      await Deno.mkdir(dirname(join(temp.dir, path)), { recursive: true });
      await Deno.writeTextFile(join(temp.dir, path), text);
    }
    await run("add", "--all");
    await run("commit", "--quiet", "--allow-empty", "--message", message);
    return await run("rev-parse", "HEAD");
  }
  if (options.files) await commit(options.files, "Start");
  const gitDir = options.bare ? temp.dir : join(temp.dir, ".git");
  return { ...temp, gitDir, authority: { kind: "local", gitDir }, git: run, commit };
}

/** The commands by which Git moves and drops objects, in an order that loses what is unreachable. */
export const HOUSEKEEPING = [
  ["repack", "-ad"],
  ["maintenance", "run", "--task=loose-objects"],
  ["maintenance", "run", "--task=loose-objects"],
  ["repack", "-ad"],
  ["gc", "--prune=now"],
  ["repack", "-d", "--geometric=2"],
  ["maintenance", "run", "--task=incremental-repack"],
  ["gc"],
];
