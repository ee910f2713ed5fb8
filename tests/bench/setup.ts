/** A cached `setup` against the `npm ci --offline` that it stands in for. @module */

import assert from "node:assert/strict";
import { join } from "node:path";
import { walk } from "../../lib/runtime/setup/archive.ts";
import { withSetupCache } from "../../lib/runtime/setup/cache.ts";
import { tempDir } from "../support/git.ts";
import type { Row } from "./branch.ts";

const PACKAGES = 200;
const FILES_PER_PACKAGE = 50;
const ROUNDS = 5;
const MANIFESTS = ["package.json", "package-lock.json"];
const COMMAND = ["npm", "ci", "--offline", "--no-audit", "--no-fund"];

async function run(cwd: string, [program, ...args]: string[], env = {}): Promise<undefined> {
  const { success, stderr } = await new Deno.Command(program, { args, cwd, env }).output();
  assert(success, new TextDecoder().decode(stderr));
}

/** Packages of files of about 5 KB, as tarballs, so that no registry is asked. */
async function writePackages(dir: string): Promise<Record<string, string>> {
  const dependencies = {};
  Deno.mkdirSync(join(dir, "package", "lib"), { recursive: true });
  for (let n = 0; n < PACKAGES; n++) {
    const manifest = { name: `p${n}`, version: "1.0.0" };
    Deno.writeTextFileSync(join(dir, "package", "package.json"), JSON.stringify(manifest));
    for (let file = 1; file < FILES_PER_PACKAGE; file++) {
      const lines = Array.from({ length: 200 }, (_, i) => `exports.value${i} = ${n * file * i};\n`);
      Deno.writeTextFileSync(join(dir, "package", "lib", `${file}.js`), lines.join(""));
    }
    await run(dir, ["tar", "-czf", `p${n}.tgz`, "package"]);
    dependencies[manifest.name] = `file:../tarballs/p${n}.tgz`;
  }
  return dependencies;
}

export async function benchSetup(): Promise<Row[]> {
  await using temp = await tempDir();
  const env = { npm_config_cache: join(temp.dir, "npm"), npm_config_update_notifier: "false" };
  const source = join(temp.dir, "source");
  Deno.mkdirSync(source);
  const dependencies = await writePackages(join(temp.dir, "tarballs"));
  Deno.writeTextFileSync(join(source, "package.json"), JSON.stringify({ dependencies }));
  await run(source, ["npm", "install", ...COMMAND.slice(2)], env);

  async function timed(install: (dir: string) => Promise<unknown>): Promise<number> {
    const dir = join(temp.dir, crypto.randomUUID());
    Deno.mkdirSync(dir);
    for (const name of MANIFESTS) Deno.copyFileSync(join(source, name), join(dir, name));
    const start = performance.now();
    await install(dir);
    const ms = performance.now() - start;
    const files = [...walk(dir, ["node_modules"])].filter(([, { isFile }]) => isFile);
    assert(files.length >= PACKAGES * FILES_PER_PACKAGE);
    return ms;
  }
  let installs = 0;
  const cached = (dir: string) =>
    withSetupCache({
      cacheDir: join(temp.dir, "cache"),
      dir,
      owner: { kind: "base", base: "main", work: "job" },
      command: COMMAND,
      settings: { paths: ["node_modules"], key: MANIFESTS },
      signal: new AbortController().signal,
      note() {},
    }, () => {
      installs++;
      return run(dir, COMMAND, env);
    });

  const first = await timed(cached);
  const [plain, restored] = [[], []];
  // The two take turns, so that whatever else the machine does falls on both.
  for (let round = 0; round < ROUNDS; round++) {
    plain.push(await timed((dir) => run(dir, COMMAND, env)));
    restored.push(await timed(cached));
  }
  assert.equal(installs, 1);
  const median = (times: number[]) => times.sort((a, b) => a - b)[ROUNDS >> 1];
  const ratio = median(restored) / median(plain);
  return [
    { name: "npm ci --offline, 10,000 files", value: median(plain), unit: "ms" },
    { name: "the setup that fills the cache", value: first, unit: "ms" },
    { name: "cached setup", value: median(restored), unit: "ms" },
    { name: "cached setup against npm ci", value: ratio, unit: "times", budget: 0.5 },
  ];
}
