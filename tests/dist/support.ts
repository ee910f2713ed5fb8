/** Runs the programs that build, pack and install Reprise. @module */
import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { tempRepository } from "../support/git.ts";
import { ROOT } from "../support/project.ts";

export const CACHE = join(Deno.env.get("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "reprise");

/** Runs a command, by default in the checkout, whatever its status. */
export async function attempt([program, ...args]: string[], options: Deno.CommandOptions = {}) {
  const env = { NO_COLOR: "1", ...options.env };
  const output = await new Deno.Command(program!, { args, cwd: ROOT, ...options, env }).output();
  const [stdout, stderr] = [output.stdout, output.stderr].map((b) => new TextDecoder().decode(b));
  return { code: output.code, stdout: stdout!, stderr: stderr! };
}

/** Runs a command that must succeed. */
export async function run(command: string[], options: Deno.CommandOptions = {}) {
  const result = await attempt(command, options);
  assert.equal(result.code, 0, `${command.join(" ")}\n${result.stdout}\n${result.stderr}`);
  return result;
}

export const deno = (args: string[], options?: Deno.CommandOptions) =>
  run([Deno.execPath(), ...args], options);

/** Does the work on the first call, and gives every call its result. */
export function once<T>(work: () => Promise<T>) {
  let result: Promise<T> | undefined;
  return () => result ??= work();
}

/** Deno's module cache, for a process that has another home. */
export const denoDir = once(async (): Promise<string> =>
  JSON.parse((await deno(["info", "--json"])).stdout).denoDir
);

/** A repository of what a build reads, as it is now, so that no test writes in the checkout. */
export async function copyOfSource() {
  const repo = await tempRepository();
  const { publish } = JSON.parse(Deno.readTextFileSync(join(ROOT, "deno.json")));
  const forNpm = [".gitignore", "bin", "deno.lock", "package.json", "scripts"];
  for (const name of [...publish.include, ...forNpm]) {
    const from = join(ROOT, name);
    if (existsSync(from)) cpSync(from, join(repo.dir, name), { recursive: true });
  }
  await repo.commit({});
  return repo;
}
