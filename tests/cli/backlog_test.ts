import assert from "node:assert/strict";
import { testProject } from "../support/project.ts";

const PUSHES = { checkout: true, "safe-outputs": { "push-to-pull-request-branch": null } };

Deno.test("the worker and options of submit apply to each entry of a file that lacks its own", async () => {
  await using p = await testProject();
  p.worker("w", "", PUSHES);
  p.write("jobs.yaml", "- {id: a}\n- {id: b, priority: 1}\n");
  const options = ["submit", "w", "--file", "jobs.yaml", "--land", "main", "--priority", "4"];
  assert.match(await p.refused("usage", ...options, "--id", "c"), /--id is for one Work/);

  const { code, stderr } = await p.reprise(...options);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /Nothing can land on "main" .* checked out\nhint: git switch --detach/);
  const shown = [await p.json("show", "a"), await p.json("show", "b")];
  assert.deepEqual(shown.map(({ land, priority }) => [land, priority]), [["main", 4], ["main", 1]]);

  await p.git("switch", "--detach");
  assert.equal((await p.reprise(...options)).stderr, "");
});

Deno.test("a run shows what the failed check printed, and not its pass on the starting commit", async () => {
  await using p = await testProject({
    files: { state: "fine" },
    config: { policy: { retry: { max_attempts: 1 } } },
  });
  const tests = ["sh", "-c", 'echo "state is $(cat state)"; test "$(cat state)" = fine'];
  p.worker(
    "w",
    `Deno.writeTextFileSync("state", "broken");
     git("commit", "--all", "--message", "Break it");
     await call("push_to_pull_request_branch");
     await finish();`,
    { ...PUSHES, checks: { tests } },
  );
  await p.json("submit", "w", "--branch", "work");
  const { stderr } = await p.reprise("run");
  assert.match(stderr, /\| state is broken\n +all output/);
  assert.doesNotMatch(stderr, /state is fine/);
});
