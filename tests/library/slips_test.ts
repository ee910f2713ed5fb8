import assert from "node:assert/strict";
import { join } from "node:path";
import { diagnose } from "../../lib/api/doctor.ts";
import { openContext } from "../../lib/api/context.ts";
import { scaffold } from "../../lib/api/scaffold.ts";
import { defineWorker } from "../../mod.ts";
import { refuses } from "../outputs/support.ts";
import { git } from "../support/git.ts";
import { counter, testQueue } from "../support/library.ts";
import { testProject } from "../support/project.ts";

const pusher = defineWorker({
  name: "pusher",
  settings: { checkout: true, "safe-outputs": { "push-to-pull-request-branch": null } },
  run: () => ({}),
});

Deno.test("branches that Git cannot hold together are refused at submission", async () => {
  await using q = await testQueue({ workers: [pusher] });
  const on = (...branches) =>
    q.submitAll(branches.map((branch) => ({ worker: "pusher", id: branch, branch })));
  await refuses(on("feat/tests", "feat"), "push_refused", /"feat".* beside "feat\/tests"/);
  await on("feat", "fix/a", "fix/b", "feature");
  for (const branch of ["feat/tests/unit", "fix", "Feat"]) {
    await refuses(on(branch), "push_refused", /the branch of Work "(feat|fix\/b)"/);
  }
  await q.submit({ worker: "pusher", id: "again", branch: "feat" });
  await q.cancel(["feat", "again"]);
  await on("feat/tests");
});

Deno.test("a pool that nothing is in, and rival branches from a worker, are pointed out", async () => {
  const replies = [];
  const asker = defineWorker({
    name: "asker",
    async run({ call }) {
      for (const pool of ["defualt", "default"]) {
        const request = { pool, max_claims: 1, max_dispatches: 1 };
        replies.push((await call("work_queue_dispatch_next", request)).warning);
      }
      const nodes = ["reprise/a", "reprise/a/b"].map((branch) => ({ id: branch, branch }));
      replies.push(await call("work_queue_submit", { nodes }).catch((error) => error.code));
      return {};
    },
  });
  await using q = await testQueue({ workers: [asker] });
  await q.submit({ worker: "asker" });
  const warnings = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event);
  await q.run({ pool: "slwo", onEvent });
  assert.deepEqual(warnings.map(({ message, hint }) => [message, hint]), [
    ['No worker or Work is in pool "slwo"', "the pools are default"],
  ]);
  await q.run({ pool: "default" });
  assert.match(replies[0], /The pools are default\./);
  assert.deepEqual(replies.slice(1), [undefined, "push_refused"]);
});

Deno.test("an ignored config is pointed out, and so is a queue that a clone does not use", async () => {
  await using q = await testQueue({ workers: [counter] });
  const { dir } = q.repo;
  await q.repo.commit({ ".gitignore": "/*\n!/.gitignore\n" });
  const [ignored] = (await scaffold(dir, {})).warnings;
  assert.match(ignored.message, /^Git ignores \.reprise\/config\.jsonc/);
  const sharing = async (dir) => {
    const context = await openContext({ dir, env: { REPRISE_WORKSPACES: join(dir, "ws") } });
    const checks = await diagnose(() => Promise.resolve(context));
    await context.ledger.close();
    return checks.filter(({ name }) => name === "sharing").map(({ message }) => message);
  };
  assert.deepEqual(await sharing(dir), [ignored.message]);

  await q.submit({ worker: "counter" });
  await using p = await testProject();
  const clone = join(p.outside, "clone");
  await git(p.outside, "clone", "--quiet", dir, clone);
  const { stderr } = await p.start(["status"], { dir: clone }).done;
  assert.match(stderr, /^warning: the remote origin has a queue.*\nhint: set "remote": "origin"/);
  assert.equal((await sharing(clone)).length, 1);
  assert.deepEqual((await scaffold(clone, { remote: "origin" })).warnings.length, 1);
  assert.deepEqual(await sharing(clone), [ignored.message]);

  const lines = [...ignored.hint.matchAll(/`(.+?)`/g)].map(([, line]) => `${line}\n`);
  await Deno.writeTextFile(join(dir, ".gitignore"), lines.join(""), { append: true });
  assert.deepEqual(await sharing(dir), []);
});
