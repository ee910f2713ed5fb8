import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { defineWorker } from "../../mod.ts";
import { withSetupCache } from "../../lib/runtime/setup/cache.ts";
import { describeWorker } from "../../lib/workers/worker.ts";
import { commit } from "../branches/scene.ts";
import { tempDir } from "../support/git.ts";
import { testQueue } from "../support/library.ts";

const { readTextFileSync: read, writeTextFileSync: write } = Deno;
const BASE = { kind: "base", base: "main", work: "a" } as const;
const CHECK = { kind: "check", base: "main" } as const;

/** Fresh directories with a lock file, and a cache that they share. */
async function site() {
  const temp = await tempDir();
  const cacheDir = join(temp.dir, "cache");
  async function setUp(options = {}) {
    const { lock = "1", before, install, failure, ...more } = options;
    const dir = join(temp.dir, crypto.randomUUID());
    const path = (name: string) => join(dir, name);
    Deno.mkdirSync(dir);
    write(path("lock"), lock);
    before?.(path);
    const notes: string[] = [];
    let ran = false;
    const result = await withSetupCache({
      ...{ cacheDir, dir, owner: BASE, command: ["install"], signal: new AbortController().signal },
      settings: { paths: ["deps", "apps/*/deps"], key: ["lock"] },
      note: (text) => notes.push(text),
      ...more,
    }, async () => {
      ran = true;
      await Deno.mkdir(path("deps"), { recursive: true });
      write(path("deps/lib"), lock);
      install?.(path, dir);
      return failure;
    });
    assert.equal(result, failure);
    return { dir, path, ran, notes: notes.join("\n") };
  }
  const entries = () => [...Deno.readDirSync(cacheDir)].map(({ name }) => join(cacheDir, name));
  return { ...temp, setUp, entries };
}

Deno.test("a restored setup is a whole copy, which nothing ties to another", async () => {
  await using s = await site();
  const store = join(s.dir, "store");
  write(store, "pristine");
  const large = crypto.getRandomValues(new Uint8Array(60_000)).toHex().repeat(80);
  const first = await s.setUp({
    install(path, dir) {
      Deno.mkdirSync(path("apps/web/deps/empty"), { recursive: true });
      write(path("deps/run"), `#!/bin/sh\nexec ${dir}/deps/lib\n`, { mode: 0o755 });
      write(path("deps/large"), large);
      Deno.utimeSync(path("deps/lib"), 1_000, 1_000);
      Deno.symlinkSync(path("lock"), path("deps/inside"));
      Deno.symlinkSync("/bin/sh", path("deps/outside"));
      Deno.linkSync(store, path("deps/linked"));
    },
  });
  for (const name of ["lib", "linked", "inside"]) write(first.path(`deps/${name}`), "doctored");
  assert.equal(read(store), "pristine");

  for (const owner of [BASE, CHECK]) {
    const { path, dir, ran } = await s.setUp({ owner });
    assert.equal(ran, false);
    const texts = ["lib", "linked", "inside", "run"].map((name) => read(path(`deps/${name}`)));
    assert.deepEqual(texts, ["1", "pristine", "1", `#!/bin/sh\nexec ${dir}/deps/lib\n`]);
    assert(read(path("deps/large")) === large);
    assert.equal(Deno.statSync(path("deps/run")).mode! & 0o100, 0o100);
    assert.equal(Number(Deno.statSync(path("deps/lib")).mtime), 1_000_000);
    assert.equal(Deno.readLinkSync(path("deps/outside")), "/bin/sh");
    assert(existsSync(path("apps/web/deps/empty")));
    write(path("deps/lib"), "doctored");
  }
});

Deno.test("the cache follows the command and the named files, and keeps no failure", async () => {
  await using s = await site();
  const runs = async (options?) => (await s.setUp(options)).ran;
  assert.deepEqual([await runs({ failure: "broke" }), await runs(), await runs()], [
    true,
    true,
    false,
  ]);
  assert.equal(await runs({ before: (path) => write(path("other"), "x") }), false);
  assert.equal(await runs({ lock: "2" }), true);
  assert.equal(await runs({ command: ["install", "--all"] }), true);
  const script = (text) => ({ command: ["./go"], before: (path) => write(path("go"), text) });
  const scripted = [await runs(script("a")), await runs(script("a")), await runs(script("b"))];
  assert.deepEqual(scripted, [true, false, true]);
  const mistyped = await s.setUp({ settings: { paths: ["deps"], key: ["lokc"] } });
  assert.match(mistyped.notes, /lokc matches no file/);

  const together = await Promise.all([1, 2, 3].map(() => runs({ lock: "3" })));
  assert.equal(together.filter(Boolean).length, 1);

  for (const entry of s.entries()) Deno.truncateSync(entry, 3);
  const damaged = await s.setUp();
  assert.deepEqual([damaged.ran, await runs()], [true, false]);
  assert.match(damaged.notes, /could not be read/);
});

Deno.test("what an agent's tree made reaches neither a check nor other Work", async () => {
  await using s = await site();
  const runs = async (owner, more?) => (await s.setUp({ owner, ...more })).ran;
  const own = { kind: "work", base: "main", work: "a" };
  assert.deepEqual([await runs(CHECK), await runs(CHECK)], [true, true]);
  assert.deepEqual([await runs(own), await runs(own)], [true, false]);
  assert.deepEqual([await runs(CHECK), await runs({ ...own, work: "b" })], [true, true]);
  assert.equal(await runs({ ...BASE, base: "an-agents-branch", work: "c" }), true);
  assert.equal(await runs(CHECK), true);

  // A program that holds the path of the agent's checkout would load the agent's files.
  const install = (path, dir) => write(path("deps/native"), `\0${dir}/deps`);
  assert.equal(await runs(BASE, { lock: "2", install }), true);
  const later = [await runs(CHECK, { lock: "2" }), await runs(own, { lock: "2" })];
  assert.deepEqual(later, [true, false]);
});

Deno.test("a tree cannot steer what the cache reads or writes", async () => {
  await using s = await site();
  const elsewhere = join(s.dir, "elsewhere");
  Deno.mkdirSync(elsewhere);
  await s.setUp({ install: (path) => Deno.mkdirSync(path("apps/web/deps"), { recursive: true }) });
  const trees = [
    (path) => Deno.symlinkSync(elsewhere, path("apps")),
    (path) => Deno.mkdirSync(path("deps")),
    (path) => {
      Deno.removeSync(path("lock"));
      Deno.symlinkSync(elsewhere, path("lock"));
    },
  ];
  for (const before of trees) assert.equal((await s.setUp({ owner: CHECK, before })).ran, true);
  assert.deepEqual([...Deno.readDirSync(elsewhere)], []);
});

Deno.test("the cache is bounded, and drops what was used longest ago", async () => {
  await using s = await site();
  const sized = (lock: string, bytes = 4_000) =>
    s.setUp({
      lock,
      maxBytes: 10_000,
      install: (path) => write(path("deps/x"), "x".repeat(bytes)),
    });
  await sized("a");
  await sized("b");
  for (const entry of s.entries()) Deno.utimeSync(entry, 1, 1);
  assert.equal((await sized("a")).ran, false);
  await sized("c");
  assert.match((await sized("huge", 20_000)).notes, /more than 10000 bytes/);
  assert.equal(s.entries().length, 2);
  assert.deepEqual([(await sized("a")).ran, (await sized("b")).ran], [false, true]);
});

Deno.test("a function's setup runs once for all Work, and again when its key changes", async () => {
  await using temp = await tempDir();
  const tally = join(temp.dir, "tally");
  const seen: string[] = [];
  const worker = defineWorker({
    name: "w",
    settings: {
      checkout: true,
      "safe-outputs": { "push-to-pull-request-branch": null },
      setup: {
        command: ["/bin/sh", "-c", 'echo ran >>"$0"; mkdir deps; cp lock deps/lib', tally],
        cache: { paths: ["./deps/"], key: ["lock"] },
      },
    },
    async run({ checkout, branch, activation, call }) {
      seen.push(read(join(checkout.path, "deps/lib")));
      write(join(checkout.path, "deps/lib"), "doctored");
      if (branch === undefined || activation === 3) return {};
      await commit(checkout.path, { lock: "2" });
      await call("push_to_pull_request_branch");
      return { outcome: "yielded" };
    },
  });
  await using q = await testQueue({ workers: [worker] });
  await q.repo.commit({ lock: "1", ".gitignore": "deps\nworkspaces\n" });
  await q.submitAll([{ worker: "w", id: "a", branch: "a" }, {
    worker: "w",
    id: "b",
    after: ["a"],
  }]);
  await q.run();
  assert.deepEqual([seen, read(tally)], [["1", "2", "2", "1"], "ran\nran\n"]);
  assert.match(read((await q.show("b")).claims[0].log!), /deps came from its cache/);
});

Deno.test("setup has its own time, which the dispatch's deadline covers", () => {
  const define = (setup) =>
    describeWorker("w", { setup, "timeout-minutes": 2 }, "", { resumable: false });
  const times = ({ setup, agentTimeoutMs, deployment }) =>
    [setup.timeoutMs, agentTimeoutMs, deployment.timeout_ms].map((ms) => ms / 60_000);
  assert.deepEqual(times(define(["make"])), [2, 2, 4]);
  assert.deepEqual(times(define({ command: ["make"], "timeout-minutes": 30 })), [30, 2, 32]);
  for (const path of ["/etc", "../x", "a/../..", "{..,a}/x", ".", ".git/hooks", "~/.npm", "a\\b"]) {
    const cache = { paths: ["deps", path] };
    assert.throws(() => define({ command: ["make"], cache }), /setup\.cache\.paths\[1\]/);
  }
  assert.throws(() => define({ command: "npm ci" }), { hint: /list its words/ });
});
