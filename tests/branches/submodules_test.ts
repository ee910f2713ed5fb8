/** A delivered commit points only to commits of other repositories that a clone can fetch. @module */

import assert from "node:assert/strict";
import { join } from "node:path";
import { refuses } from "../outputs/support.ts";
import { git, tempRepository } from "../support/git.ts";
import { functionScene } from "./function_scene.ts";
import { commit, onBoth } from "./scene.ts";

const FILE_URLS = ["-c", "protocol.file.allow=always"];
const gitmodules = (url: string) => `[submodule "lib"]\n\tpath = lib\n\turl = ${url}\n`;

Deno.test("a commit inside a submodule is refused, and one of its remote's is delivered", async () => {
  await using library = await tempRepository({ files: { version: "1" } });
  await using s = await functionScene();
  await s.repo.git(...FILE_URLS, "submodule", "--quiet", "add", library.dir, "lib");
  await s.repo.commit({});
  const upstream = await library.commit({ version: "2" });

  const bumped = await s.job(async (agent) => {
    const { dir, write, push } = agent;
    await agent.git(...FILE_URLS, "submodule", "--quiet", "update", "--init");
    write("lib/version", "mine");
    await refuses(push(), "push_refused", /"lib" \(changed inside\)/);
    await commit(join(dir, "lib"), {});
    await agent.commit({});
    await refuses(push(), "push_refused", /submodule "lib" .* made here/, /patch file/);
    await git(join(dir, "lib"), "switch", "--quiet", "--detach", upstream);
    await agent.commit({});
    await push();
    return {};
  });
  assert.deepEqual([bumped.state, bumped.warnings], ["done", []]);
  assert.equal((await s.clone("job1"))("lib/version"), "2");

  const discarded = await s.job(async (agent) => {
    await agent.git(...FILE_URLS, "submodule", "--quiet", "update", "--init");
    await commit(join(agent.dir, "lib"), { version: "only here" });
    await agent.commit({});
    return { discard: true };
  });
  assert.equal(await s.keptFile(discarded.claims[0], "lib/version"), "only here");
});

Deno.test("a nested repository is refused, and the hint delivers its files", async () => {
  await using s = await functionScene();
  await s.job(async (agent) => {
    await agent.git("init", "--quiet", "app");
    await commit(join(agent.dir, "app"), { index: "scaffolded" });
    await agent.commit({});
    await refuses(agent.push(), "push_refused", /"app" is a nested repository/, /git rm --cached/);
    await agent.git("rm", "--quiet", "--cached", "app");
    Deno.removeSync(join(agent.dir, "app/.git"), { recursive: true });
    await agent.commit({});
    await agent.push();
    return {};
  });
  assert.equal((await s.clone("job1"))("app/index"), "scaffolded");
});

onBoth("publication asks the submodule's own remote", {}, async (s) => {
  const main = await s.there("rev-parse", "main");
  const agent = await s.activate();
  async function link(pinned: string, url?: string) {
    if (url !== undefined) Deno.writeTextFileSync(join(agent.dir, ".gitmodules"), gitmodules(url));
    if (url !== undefined) await agent.git("add", ".gitmodules");
    await agent.git("update-index", "--add", "--cacheinfo", `160000,${pinned},lib`);
    await agent.git("commit", "--quiet", "--message=Link");
  }
  await link("1".repeat(40));
  await agent.refused(/"lib" is a nested repository/);
  await link("1".repeat(40), "./");
  await agent.refused(/nobody else can fetch: .* does not have it/);
  await link(main, join(s.project.workspaceDir, "agent/work"));
  await agent.refused(/a path that only this run or this machine has/);
  await link(main, "./");
  await agent.deliver();

  const next = await s.activate();
  await next.git("rm", "--quiet", ".gitmodules");
  await next.git("commit", "--quiet", "--message=Forget where it is");
  await next.refused(/"lib" is a nested repository/);
});
