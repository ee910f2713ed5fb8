/** The log of one Work comes from an index, and is what a reading of the whole ledger gives. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { openReader } from "../../lib/git/reader.ts";
import { authorityOf } from "../../lib/project/project.ts";
import { searchFor } from "../../lib/queue/views/mentions.ts";
import { openContext } from "../../lib/api/context.ts";
import { directoryFiles } from "../../lib/store/files.ts";
import { searchCommits } from "../../lib/store/history.ts";
import { defineWorker } from "../../mod.ts";
import { counter, testQueue } from "../support/library.ts";

const endless = defineWorker({
  name: "endless",
  result: { schema: { type: "object" } },
  run: ({ activation }) => ({ outcome: "yielded", result: { activation } }),
});
const work = (id: string) => ({ worker: "counter", id });

/** Filters the whole log, and knows nothing of the index. */
async function slowLog(q, whole, id: string) {
  const own = (await q.show(id)).claims.flatMap((claim) => [claim.claim_id, claim.dispatch_id]);
  const concerns = (op) =>
    [op.work?.id, op.work_id, op.replacement_id, op.control?.work_id].includes(id) ||
    own.includes(op.claim_id ?? op.dispatch_id);
  return whole.map((commit) => ({ ...commit, operations: commit.operations.filter(concerns) }))
    .filter(({ operations }) => operations.length > 0);
}

Deno.test("a Work's log is complete with any state of the index", async () => {
  await using q = await testQueue({ workers: [counter, endless] });
  // The second has the id of a Claim, the third lies in a part, and the last has many Claims.
  const ids = ["a", "c1", "bulk-1099", "late", 'long "é"'];
  await q.submit({ worker: "endless", id: ids.at(-1) });
  await q.run({ maxActivations: 5 });
  await q.compact();
  await q.run({ maxActivations: 5 });
  await q.cancel(ids.at(-1));
  await q.submitAll(ids.slice(0, 2).map(work));
  await q.submitAll(Array.from({ length: 1_100 }, (_, n) => work(`bulk-${n}`)));
  for (let round = 0; round < 3; round++) {
    await q.run({ maxActivations: 2 });
    await q.compact();
  }
  await q.submit(work("late"));
  await q.extend("bulk-1099");
  await q.compact();
  await q.cancel(["late"]);

  const whole = await Array.fromAsync(q.log());
  const expected = await Promise.all(ids.map((id) => slowLog(q, whole, id)));
  const logs = () => Promise.all(ids.map((id) => Array.fromAsync(q.log(id))));
  assert.deepEqual(await logs(), expected);

  await using context = await contextOf(q);
  const index = join(context.project.stateDir, "cache", "mentions-1");
  const [lost, ...torn] = Array.from(Deno.readDirSync(index), ({ name }) => join(index, name));
  Deno.removeSync(lost);
  for (const path of torn) Deno.truncateSync(path, 70);
  assert.deepEqual(await logs(), expected);
});

Deno.test("a Work's log reads no file that does not mention it, even the first time", async () => {
  await using q = await testQueue({ workers: [counter] });
  await q.submit(work("a"));
  await q.run();
  for (let round = 0; round < 10; round++) {
    await q.compact();
    await q.submit(work(`other-${round}`));
  }
  const reads = async () => {
    await using context = await contextOf(q);
    const { project, ledger } = context;
    await ledger.refresh();
    const git = await openReader(authorityOf(project, "ledger", "QUEUE"));
    let count = 0;
    const counting = { ...git, file: (oid, path) => (count++, git.file(oid, path)) };
    const cache = directoryFiles(join(project.stateDir, "cache"));
    const search = await ledger.read((state) => searchFor(state, "a"));
    await Array.fromAsync(searchCommits(counting, cache, ledger.head, search)).finally(git.close);
    return count;
  };
  assert.equal(await reads(), 2, "the writer has indexed what it folded");
  {
    await using context = await contextOf(q);
    Deno.removeSync(join(context.project.stateDir, "cache"), { recursive: true });
  }
  assert.equal(await reads(), 2, "a cold reader has indexed what it verified");
});

async function contextOf(q) {
  const context = await openContext({ dir: q.repo.dir, env: {} });
  return { ...context, [Symbol.asyncDispose]: () => context.ledger.close() };
}
