import assert from "node:assert/strict";
import { join } from "node:path";
import { connectForge } from "../../lib/forge/mod.ts";
import { commented, labeled } from "../actions/events.ts";
import { ASKS_AND_GOES_ON, resuming } from "../actions/handover.ts";
import { projectOn, pushing } from "../forge/project.ts";
import { githubStandIn } from "../support/github.ts";
import { REPRISE } from "../support/project.ts";
import { act, type Attempt, runProgram } from "./actions/act.ts";

Deno.test("a label submits Work, a comment answers its gate, and its worker resumes as itself, under act", async () => {
  await using github = await githubStandIn();
  await github.git("config", "uploadpack.allowFilter", "true");
  await using project = await projectOn(github);
  const config = JSON.parse(Deno.readTextFileSync(join(project.dir, ".reprise/config.jsonc")));
  const triggers = { labels: { agent: { worker: "w", branch: "issue/{number}" } }, comments: true };
  project.write(".reprise/config.jsonc", JSON.stringify({ ...config, triggers }));
  resuming(project, "w", ASKS_AND_GOES_ON, pushing());
  // The bundle is a script that starts the Reprise under test.
  const [program, ...args] = REPRISE;
  const bundle = `// REPRISE_BINARY_SHA256
    const args = [...${JSON.stringify(args)}, ...Deno.args];
    Deno.exit((await new Deno.Command(${JSON.stringify(program)}, { args }).spawn().status).code);`;
  Deno.writeTextFileSync(join(project.outside, "reprise.js"), bundle);
  await project.json("compile", "--bundle", join(project.outside, "reprise.js"));
  assert.deepEqual(await runProgram("actionlint", { cwd: project.dir }), {
    success: true,
    log: "",
  });
  await project.commit({});
  await github.git("fetch", "--quiet", project.dir, "main:main");
  await connectForge(github.settings, github.token)
    .createIssue("acme/site", { title: "A title", body: "", labels: ["agent"] });

  const succeeds = async (attempt: Attempt) => {
    const { success, log } = await act(github, project, attempt, {});
    assert.ok(success, log);
    return log;
  };
  let id = 1000;
  const happens = (name: string, payload: object) =>
    succeeds({
      id: ++id,
      attempt: 1,
      workflow: "reprise-dispatcher.lock.yml",
      inputs: {},
      trigger: { name, payload },
    });
  const hostile = "'\"$(exit 1) `exit 1` ${{ github.token }}\n::error::x";
  const { runs } = github.actions;

  assert.doesNotMatch(await happens("issues", labeled("bug", hostile)), /Install Reprise/);
  await happens("issues", labeled("agent", hostile));
  await succeeds(runs[0]!);
  assert.doesNotMatch(await happens("issue_comment", commented("Thanks")), /Install Reprise/);
  await happens("issue_comment", commented(`/reprise answer left\n${hostile}`));
  await succeeds(runs[1]!);

  const { state, payload, result, claims } = await project.json("show", "w-1");
  assert.deepEqual([state, payload.issue.body, result, claims.length], [
    "done",
    hostile,
    { n: 1 },
    1,
  ]);
  assert.deepEqual(project.notes(), [{ memory: claims[0].worker_agent_id, answer: "left" }]);
  assert.equal(await github.git("log", "--format=%s", "main..issue/1"), "After\nBefore");
});
