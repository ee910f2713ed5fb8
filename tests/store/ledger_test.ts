import assert from "node:assert/strict";
import { canonical, sha256 } from "../../lib/protocol/canonical.ts";
import { systemClock } from "../../lib/protocol/clock.ts";
import { checkpointOf } from "../../lib/queue/chain.ts";
import { shardPath } from "../../lib/queue/state/shards.ts";
import { totalsOf, workById } from "../../lib/queue/state/tables.ts";
import { queueCommits } from "../../lib/store/history.ts";
import { memoryFiles } from "../support/memory.ts";
import { branch, digest, submission, testStore } from "./fixture.ts";

const FILE = "work-queue.jsonl";
const ids = (count: number, prefix = "w") =>
  Array.from({ length: count }, (_, n) => `${prefix}${n}`);
const read = async (store, commit: string, path: string) =>
  new TextDecoder().decode(await store.git.file(commit, path));

/** Puts files on the branch behind the store's back. */
async function forge(store, parent: string, files: Record<string, string | null>) {
  await store.force(parent);
  const changes = new Map(
    Object.entries(files).map((
      [path, text],
    ) => [path, text === null ? null : new TextEncoder().encode(text)]),
  );
  await store.git.publish({ branch, expected: parent, changes, message: "forged", timeMs: 0 });
}

/** A clock on which sleeping takes no time. */
function hurriedClock() {
  let slept = 0;
  return {
    ...systemClock,
    elapsed: () => slept,
    sleep: (ms: number) => (slept += ms, systemClock.sleep(0)),
  };
}

Deno.test("a forged checkpoint is refused, even when its hashes agree with each other", async () => {
  await using store = await testStore();
  const ledger = await store.ledger();
  await ledger.request(submission("a"));
  const older = ledger.head!;
  await ledger.request(submission("b"));
  const parent = ledger.head!;
  await ledger.compact();
  const line = await read(store, ledger.head!, FILE);
  const { at, previous, operations: [{ commits, history, state }] } = JSON.parse(line);
  const shard = await read(store, ledger.head!, shardPath(state));
  const lie = shard.replace('"kind":"ready"', '"kind":"done"');
  assert.notEqual(lie, shard);
  const root = { ...state, digest: sha256(lie) };
  const consistent = `${
    canonical(
      checkpointOf({ parent, chain: { commits, history, last: previous }, root, format: 6 }, at),
    )
  }\n`;

  const forgeries: [string, Record<string, string>][] = [
    [parent, { [FILE]: consistent, [shardPath(root)]: lie }],
    [parent, { [FILE]: line, [shardPath(state)]: lie }],
    [parent, { [FILE]: line }],
    [older, { [FILE]: line, [shardPath(state)]: shard }],
  ];
  for (const [on, files] of forgeries) {
    await forge(store, on, files);
    await assert.rejects(store.replay(), { code: "checkpoint_invalid" });
  }
  await forge(store, parent, { [FILE]: line, [shardPath(state)]: shard });
  assert.equal((await store.replay()).stats.work, 2);
});

Deno.test("a ledger's commits ask not to be built or deployed", async () => {
  await using store = await testStore();
  const ledger = await store.ledger();
  await ledger.request(submission("a"));
  await ledger.compact();
  assert.match((await store.git.commit(ledger.head!))!.message, /^\[skip ci\] checkpoint/);
  const vercel = JSON.parse(await read(store, ledger.head!, "vercel.json"));
  assert.deepEqual(vercel, { git: { deploymentEnabled: false } });
});

Deno.test("a commit that edits, drops, tears or invents lines is refused, and nothing is written over it", async () => {
  await using store = await testStore();
  const ledger = await store.ledger();
  await ledger.request(submission("a"));
  await ledger.request(submission("b"));
  const head = ledger.head!;
  const text = await read(store, head, FILE);
  const [first, second] = text.split("\n");
  const cases = [
    ["ledger_forked", `${first}\n`],
    ["ledger_forked", text.replace('"priority":3', '"priority":1')],
    ["ledger_malformed", `${text}${second}\n`],
    ["ledger_malformed", `${text}{"version":4`],
    ["ledger_malformed", `${text}\n`],
    ["ledger_malformed", null],
    ["version_unsupported", `${text}{"version":7}\n`],
  ] as const;
  for (const [code, content] of cases) {
    await forge(store, head, { [FILE]: content });
    const forged = await store.git.head(branch);
    await assert.rejects(ledger.request(submission("c")), { code });
    await assert.rejects(store.replay(), { code });
    assert.equal(await store.git.head(branch), forged);
  }
});

Deno.test("a bulk submission goes into parts, is folded at once, and no blob passes 1 MB", async () => {
  await using store = await testStore();
  const sizes: number[] = [];
  const wrap = (git) => ({
    ...git,
    publish: (
      proposal,
    ) => (sizes.push(...proposal.changes.values().map((bytes) => bytes?.length ?? 0)),
      git.publish(proposal)),
  });
  const ledger = await store.ledger({ wrap });
  await ledger.request(submission("bulk", ids(200), "x".repeat(16_000)));
  const bulk = ledger.head!;
  await Promise.all(
    ids(100, "single").map((id) => ledger.request(submission(id, [id], "y".repeat(16_000)))),
  );
  assert.ok(Math.max(...sizes) <= 1_000_000);

  const { parts, operations } = JSON.parse(await read(store, bulk, FILE));
  assert.deepEqual([parts.length, operations], [4, []]);
  assert.equal(await store.git.file(ledger.head!, `parts/${parts[0]}.jsonl`), undefined);
  assert.equal((await store.replay()).digest, await digest(ledger));
  const logged = (await Array.fromAsync(queueCommits(store.git, ledger.head!))).flatMap((commit) =>
    commit.operations
  );
  assert.equal(logged.filter((op) => op.type === "Work").length, 300);
});

Deno.test("the cache is disposable, bounded, and spares a new process the history", async () => {
  await using store = await testStore();
  const files = new Map<string, string>();
  const cache = memoryFiles(files);
  const writer = await store.ledger({ cache, compactAtBytes: 20_000 });
  for (let round = 0; round < 30; round++) {
    await writer.request(submission(`r${round}`, ids(20, `r${round}-`), "x".repeat(900)));
  }
  await writer.close();
  const expected = await digest(writer);
  const stateBytes = files.values().reduce((sum, text) => sum + text.length, 0);
  assert.ok(stateBytes < 600 * 2_000, `${stateBytes} bytes are cached`);

  let reads = 0;
  const wrap = (git) => ({ ...git, file: (...args) => (reads++, git.file(...args)) });
  const reopen = async (options = {}) => {
    reads = 0;
    const ledger = await store.ledger({ cache, wrap, ...options });
    await ledger.refresh();
    assert.equal((await ledger.read((state) => workById(state, "r3-3"))).position, 64);
    const startup = reads;
    assert.equal(await digest(ledger), expected);
    return startup;
  };
  assert.equal(await reopen(), 0);
  for (const name of cache.list("shards")) files.set(`shards/${name}`, "damaged");
  assert.ok(await reopen() <= 4);
  assert.ok(await reopen({ cache: memoryFiles(), anchor: writer.head }) <= 10);
  files.set("replica-6.json", files.get("replica-6.json")!.replace('"work":600', '"work":1'));
  assert.ok(await reopen() >= 30);
  await reopen({ cache: { ...memoryFiles(), write: () => false } });
});

Deno.test("a push whose reply is lost is found again, and one that never arrived is made again", async () => {
  await using store = await testStore();
  const faults = ["landed", "vanished", "vanished"];
  const wrap = (git) => ({
    ...git,
    async publish(proposal) {
      const fault = faults.shift();
      const outcome = fault === "vanished" ? undefined : await git.publish(proposal);
      return fault === undefined ? outcome : { kind: "unknown", cause: "reset" };
    },
  });
  const ledger = await store.ledger({ wrap, clock: hurriedClock() });
  assert.equal((await ledger.request(submission("a"))).status, "recovered");
  assert.equal((await ledger.request(submission("b"))).status, "committed");
  assert.equal((await store.replay()).commits, 2);
});

Deno.test("a request outlasts any number of lost races, gives up only at its deadline, and leaves no trace", async () => {
  await using store = await testStore();
  const clock = hurriedClock();
  const rival = await store.ledger({ clock: hurriedClock() });
  let [races, raceMs] = [0, 0];
  const wrap = (git) => ({
    ...git,
    async publish(proposal) {
      await clock.sleep(raceMs);
      if (++races !== 101) await rival.request(submission(`rival${races}`));
      return git.publish(proposal);
    },
  });
  const ledger = await store.ledger({ wrap, clock });
  assert.equal((await ledger.request(submission("patient"))).status, "committed");
  raceMs = 100_000;
  await assert.rejects(ledger.request(submission("late")), { code: "publication_timeout" });
  await assert.rejects(ledger.read((state) => workById(state, "late")), { code: "work_unknown" });
  assert.equal(await digest(ledger), (await store.replay()).digest);
});

Deno.test("a cap on pushes makes requests wait and share a commit", async () => {
  await using store = await testStore();
  const clock = hurriedClock();
  const pushes: number[] = [];
  const wrap = (git) => ({
    ...git,
    publish: (proposal) => (pushes.push(clock.elapsed()), git.publish(proposal)),
  });
  const ledger = await store.ledger({ wrap, clock, maxPushesPerMinute: 6 });
  for (let round = 0; round < 20; round++) {
    await Promise.all(ids(3, `r${round}-`).map((id) => ledger.request(submission(id))));
  }
  assert.equal((await ledger.read(totalsOf)).work, 60);
  assert.equal(pushes.length, 20);
  assert.ok(pushes.slice(6).every((at, index) => at - pushes[index] >= 60_000));
});

Deno.test("a reader never sees a request that is not on the branch yet", async () => {
  await using store = await testStore();
  const seen: number[] = [];
  const wrap = (git) => ({
    ...git,
    publish: async (
      proposal,
    ) => (seen.push((await ledger.read(totalsOf)).work), git.publish(proposal)),
  });
  const ledger = await store.ledger({ wrap });
  for (const id of ids(3)) await ledger.request(submission(id));
  assert.deepEqual(seen, [0, 1, 2]);
});
