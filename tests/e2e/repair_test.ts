import assert from "node:assert/strict";
import { join } from "node:path";
import { httpRemote } from "../support/http_remote.ts";
import { type TestProject, testProject, until } from "../support/project.ts";

async function shell(p: TestProject, command: string) {
  const options = { args: ["-c", command], cwd: p.dir, env: p.env, clearEnv: true };
  const { success, stderr } = await new Deno.Command("sh", options).output();
  assert.ok(success, new TextDecoder().decode(stderr));
}

/** Runs the command that an error's hint quotes. */
const follow = (p: TestProject, said: string) => shell(p, /back with `(.*?)`/.exec(said)![1]!);

for (const place of ["local", "remote"]) {
  Deno.test(`${place}: the hint's command repairs a rewound, deleted or edited ledger`, async () => {
    await using remote = await httpRemote();
    await using p = await testProject({ config: place === "remote" ? { remote: remote.url } : {} });
    const { git } = place === "remote" ? remote : p;
    const ref = "refs/heads/work-queue";
    p.worker("w", "");
    await p.json("submit", "w", "--id", "a");
    await p.json("submit", "w", "--id", "b");
    const head = await git("rev-parse", ref);
    const emptied = await git("commit-tree", "-p", head, "-m", "Tidy", `${head}~1^{tree}`);

    for (
      const [code, ...change] of [
        ["ledger_rewound", ref, `${head}~1`],
        ["ledger_deleted", "-d", ref],
        ["ledger_forked", ref, emptied],
      ]
    ) {
      await git("update-ref", ...change);
      await follow(p, await p.refused(code!, "status"));
      assert.equal(await git("rev-parse", ref), head);
    }
    assert.equal((await p.json("stats")).states.queued, 2);
  });
}

Deno.test("a refused credential is named by its variable", async () => {
  await using remote = await httpRemote({ token: "right" });
  await using p = await testProject({ config: { remote: remote.url } });
  assert.match(await p.refused("remote_refused", "status"), /It needs REPRISE_QUEUE_TOKEN/);
  p.env.REPRISE_QUEUE_TOKEN = "old";
  assert.match(await p.refused("remote_refused", "status"), /REPRISE_QUEUE_TOKEN, which may have/);
  remote.faults.status = 404;
  assert.match(await p.refused("remote_refused", "status"), /Check the address; a private/);
});

Deno.test("a run in a copy of the repository leaves the original's agent and checkout alone", async () => {
  await using p = await testProject();
  const go = join(p.outside, "go");
  p.worker(
    "w",
    `
    note(Deno.cwd());
    await waitFor(${JSON.stringify(go)});
    await finish();`,
  );
  await p.json("submit", "w", "--id", "a");
  const run = p.start(["run"]);
  await until(() => p.notes().length === 1);
  const dir = join(p.outside, "copy");
  await shell(p, `cp -R . "${dir}"`);
  assert.equal((await p.start(["run", "--max-activations", "0"], { dir }).done).code, 0);
  assert.ok(Deno.statSync(p.notes()[0]).isDirectory);

  await Deno.writeTextFile(go, "");
  await run.done;
  const { state, claims } = await p.json("show", "a");
  assert.deepEqual([state, claims.length], ["done", 1]);
});
