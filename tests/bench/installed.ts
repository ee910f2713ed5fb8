/** Reprise as npm installs it, and how the commands of such a copy are timed. @module */

import { cpSync } from "node:fs";
import { join } from "node:path";
import { copyOfSource, run } from "../dist/support.ts";
import { tempDir } from "../support/git.ts";

/**
 * Node reads this file as it starts, which can triple the time that it takes. It is the machine's
 * setting, so both sides of a comparison get it. Run with `env -u` for the figures without it.
 */
export const NODE_ENV: Record<string, string> = Deno.env.has("NODE_EXTRA_CA_CERTS")
  ? { NODE_EXTRA_CA_CERTS: Deno.env.get("NODE_EXTRA_CA_CERTS")! }
  : {};

/** Packs the source tree at `root`, or else this one, and installs it in a directory of its own. */
export async function install(root?: string) {
  await using source = root === undefined ? await copyOfSource() : await tempDir();
  if (root !== undefined) cpSync(root, source.dir, { recursive: true });
  const prefix = await tempDir();
  const packed = await run(["npm", "pack", "--json"], { cwd: source.dir });
  const tarball = `./${JSON.parse(packed.stdout)[0].filename}`;
  const options = ["--global", "--prefix", prefix.dir, "--no-audit", "--prefer-offline"];
  await run(["npm", "install", ...options, tarball], { cwd: source.dir });
  return { ...prefix, reprise: join(prefix.dir, "bin", "reprise") };
}

/** The milliseconds that a command takes, with no variables but `env`. */
export async function timed(command: string[], cwd: string, env: Record<string, string>) {
  const start = performance.now();
  await run(command, { cwd, env: { ...env, ...NODE_ENV }, clearEnv: true });
  return performance.now() - start;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
