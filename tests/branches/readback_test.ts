import assert from "node:assert/strict";
import { join } from "node:path";
import type { PushOutput } from "../../lib/protocol/types/mod.ts";
import { filesUnder, onBoth, PUSH, type Scene, scene } from "./scene.ts";

async function itemFor(s: Scene, revision: string): Promise<PushOutput> {
  const names = [revision, `${revision}^{tree}`, `${revision}^`];
  const [commit, tree, parent] = (await s.there("rev-parse", ...names)).split("\n");
  return { type: PUSH, branch: "topic", expected: parent, commit, tree: tree!, parents: [parent!] };
}

onBoth("readback believes the branch and not the inventory", {}, async (s) => {
  await s.personPushes({ p: "0" }, "topic", "main");
  const commit = await s.personPushes({ p: "1" });
  const item = await itemFor(s, commit);
  const { commit: _, ...unnamed } = item;
  const receipt = { type: PUSH, branch: "topic", commit, tree: item.tree };
  const kindOf = async (changes: Partial<PushOutput>) => {
    const finding = await s.verify({ ...item, ...changes });
    return finding.kind === "refuted" && finding.absent ? "absent" : finding.kind;
  };
  for (const later of ["2", "3"]) {
    assert.deepEqual(await s.verify(item), { kind: "verified", receipt });
    assert.deepEqual(await s.verify(unnamed), { kind: "verified", receipt });
    await s.personPushes({ p: later });
  }
  const madeUp = "1".repeat(40);
  const lies = [
    { commit: madeUp },
    { tree: madeUp },
    { parents: [] },
    { parents: [...item.parents, madeUp] },
    { commit: undefined, tree: madeUp },
    { branch: "main" },
    { branch: "nowhere" },
  ];
  for (const lie of lies) assert.equal(await kindOf(lie), "refuted", JSON.stringify(lie));
  assert.equal(await kindOf({ branch: "nowhere", expected: undefined }), "absent");

  // The commit still exists there, and in the verifier's cache, but the branch no longer holds it.
  await s.there("branch", "elsewhere", "topic");
  await s.there("update-ref", "refs/heads/topic", item.expected!);
  assert.equal(await kindOf({}), "absent");
  await s.personPushes({ other: "1" });
  assert.equal(await kindOf({}), "refuted");
});

Deno.test("a gap in the history is unknown, and not a refutation", async () => {
  await using s = await scene("local");
  const item = await itemFor(s, await s.personPushes({ p: "0" }, "topic", "main"));
  const gap = await s.personPushes({ p: "1" });
  await s.personPushes({ p: "2" });
  Deno.removeSync(join(s.gitDir, "objects", gap.slice(0, 2), gap.slice(2)));
  assert.equal((await s.verify(item)).kind, "unknown");
});

Deno.test("readback downloads no history, and no file twice", async () => {
  await using s = await scene("remote");
  const noise = () => crypto.getRandomValues(new Uint8Array(50_000)).toBase64();
  for (let n = 0; n < 4; n++) await s.personPushes({ big: noise() }, "main");
  await s.there("branch", "topic", "main");
  async function cost() {
    const item = await itemFor(s, await s.personPushes({ p: crypto.randomUUID() }));
    const before = s.remote!.counts.bytesOut;
    assert.equal((await s.verify(item)).kind, "verified");
    return s.remote!.counts.bytesOut - before;
  }
  assert(await cost() < 70_000);
  assert(await cost() < 5_000);
  await s.there("config", "uploadpack.allowFilter", "true");
  const cache = join(s.project.stateDir, "cache");
  for (const path of filesUnder(cache)) {
    Deno.removeSync(path);
    Deno.writeTextFileSync(path, "damaged");
  }
  assert(await cost() < 5_000);
});
