/** A job that runs Reprise from its source loses the registry before it has all of its libraries. @module */
import assert from "node:assert/strict";
import { existsSync, globSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { actionsScene } from "../actions/scene.ts";
import { pushing } from "../forge/project.ts";
import { tempDir } from "../support/git.ts";
import { run } from "./support.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const FROM_SOURCE = [
  ...[Deno.execPath(), "run", "-q", "-A", "--frozen", "--config", join(ROOT, "deno.json")],
  ...["--unstable-npm-lazy-caching", "--unstable-lazy-dynamic-imports", join(ROOT, "cli.ts")],
];

/** Copies what this machine has cached of the locked libraries, apart from one. */
async function cacheWithout(missing: string, denoDir: string) {
  const cached = fileURLToPath(import.meta.resolve("yaml")).replace(/\/yaml\/\d.*/, "");
  const dir = join(denoDir, "npm", basename(cached));
  const { npm } = JSON.parse(Deno.readTextFileSync(join(ROOT, "deno.lock")));
  for (const key of Object.keys(npm)) {
    const [, name, version] = /^(.[^@]*)@([^_]*)/.exec(key);
    if (name === missing || !existsSync(join(cached, name, version))) continue;
    Deno.mkdirSync(join(dir, name), { recursive: true });
    const from = [version, "registry.json"].map((part) => join(cached, name, part));
    await run(["cp", "-R", ...from.filter(existsSync), join(dir, name)]);
  }
}

Deno.test("an outage of the registry during publication is named, and costs no attempt", async () => {
  await using scene = await actionsScene({}, FROM_SOURCE);
  const { project, queue, runs, fresh } = scene;
  const engine = { command: ["sh", "-c", "echo a >a"], protocol: "exit" };
  project.write(".reprise/workers/w.md", `---\n${stringify({ engine, ...pushing() })}---\nGo.\n`);
  await queue.submit({ worker: "w", id: "a", branch: "topic" });
  await scene.sweep("dispatch");
  const { snapshot, activation } = await scene.activate(runs[0]);
  const outcome = fresh();
  await scene.succeeds(runs[0], ["agent", snapshot, "--out", outcome]);

  // Every request to the registry ends here.
  await using proxy = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response(null, { status: 503 }),
  );
  const { port } = proxy.addr;
  await using cache = await tempDir();
  await cacheWithout("picomatch", cache.dir);
  const { code, stderr } = await scene.job(runs[0], ["publish", activation, outcome], {
    ...scene.tokens,
    DENO_DIR: cache.dir,
    HTTPS_PROXY: `http://127.0.0.1:${port}/`,
  });
  assert.equal(code, 1);
  assert.match(stderr, /^error\[machine_fault\]: Cannot download picomatch@[\d.]+: [^\\]*\nhint: /);
  assert.notDeepEqual(globSync(join(outcome, "commits/*.pack")), []);

  Object.assign(runs[0], { status: "completed", conclusion: "failure" });
  await scene.sweep("reconcile");
  const { claims, attempts } = await queue.show("a");
  assert.deepEqual([claims.map(({ cause }) => cause), attempts], [["late_bad_luck"], 0]);
});
