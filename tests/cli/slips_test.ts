import assert from "node:assert/strict";
import { pushing } from "../forge/project.ts";
import { testProject } from "../support/project.ts";

Deno.test("a text that starts with a dash is never taken for one of the program's options", async () => {
  await using p = await testProject({ files: { "sub/a": "" } });
  p.worker("w", "");
  await p.json("submit", "w", "--id", "a", "-C", "sub");
  assert.match(await p.refused("usage", "tell", "a", "-Very slow"), /after `--`/);
  await p.reprise("tell", "a", "--", "-Very slow");
  assert.equal((await p.json("show", "a")).messages[0].text, "-Very slow");
  await p.json("cancel", "a", "--reason", "-Very slow");
  await p.json("reopen", "a", "--note", "-Check the tests");
  const { stdout } = await p.reprise("--json", "show", "a~2");
  assert.equal(JSON.parse(stdout).messages.at(-1).text, "-Check the tests");
  for (const flag of ["-V", "--version"]) {
    assert.deepEqual(await p.reprise("status", flag), await p.reprise("-V"));
  }
});

Deno.test("check refuses a schedule or a label whose Work could not be delivered", async () => {
  await using p = await testProject();
  p.worker("w", "", pushing());
  const scheduled = (work: object) => (
    { schedules: { bump: { cron: "0 3 * * *", work: { worker: "w", ...work } } } }
  );
  const labelled = (work: object) => ({
    triggers: { labels: { agent: { worker: "w", ...work } } },
  });
  for (
    const [config, source] of [[scheduled, "Schedule bump"], [labelled, "Label agent"]] as const
  ) {
    p.config(config({ branch: "main" }));
    assert.match(await p.refused("push_refused", "check"), RegExp(`${source}: .*default branch`));
    p.config(config({ branch: "topic", land: "mian" }));
    assert.match(await p.refused("input_resolution", "check"), /"mian"/);
    p.config(config({ worker: "gone" }));
    assert.match((await p.reprise("check")).stderr, RegExp(`${source} names worker gone`));
  }
  p.config({
    ...scheduled({ branch: "bump/{time}", land: "main" }),
    ...labelled({ id: "i{number}", branch: "issue/{number}" }),
  });
  assert.equal((await p.json("check")).workers.length, 1);
});
