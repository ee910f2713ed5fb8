import assert from "node:assert/strict";
import { COMMIT, projectOn, pushing } from "../../forge/project.ts";
import { api, openIssue } from "../../forge/subject.ts";
import { giteaSubject } from "../../forge_live/subject.ts";
import { startGitea } from "../../support/gitea.ts";
import { serve } from "../support.ts";
import { launchChromium } from "./chromium.ts";
import { confirm, open, shows } from "./tab.ts";

Deno.test("the page on a queue in Gitea, with Issue edges, from a clone that ran nothing", async () => {
  await using gitea = await startGitea();
  const subject = await giteaSubject(gitea);
  await using runner = await projectOn(subject);
  await using watcher = await projectOn(subject);
  const [closed, pending] = [await openIssue(subject), await openIssue(subject)];
  runner.worker(
    "fix",
    `${COMMIT} await call("push_to_pull_request_branch"); await finish();`,
    pushing(),
  );
  await runner.json("submit", "fix", "--id", "a", "--branch", "a", "--after-issue", `${closed}`);
  await runner.json("submit", "fix", "--id", "b", "--branch", "b", "--after-issue", `${pending}`);
  await api(subject, "PATCH", `/issues/${closed}`, { state: "closed" });

  await using browser = await launchChromium();
  await using ui = await serve({ dir: watcher.dir, env: watcher.env });
  await using tab = await open(browser, ui, "graph");
  const { page } = tab;
  await shows(page, ".graph .id", ["a", "issue #1", "b", "issue #2"]);
  await runner.json("run");
  await tab.visit("work?id=a");
  await shows(page, ".edge-standing", ["issue #1 satisfied"]);
  await page.getByRole("button", { name: "Changes" }).click();
  await shows(page, "ins.line", ["Done"]);
  await page.getByRole("button", { name: "Transcript" }).click();
  await page.locator(".absent").getByText("another clone").waitFor();

  await tab.visit("work?id=b");
  await shows(page, ".edge-standing", ["issue #2 pending"]);
  await page.getByRole("button", { name: "Cancel" }).click();
  await confirm(page);
  await shows(page, ".title .badge", ["cancelled"]);
  assert.equal((await runner.json("show", "b")).state, "cancelled");
});
