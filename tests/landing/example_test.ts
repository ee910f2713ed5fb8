import assert from "node:assert/strict";
import { installExample } from "../../examples/install.ts";
import { testProject } from "../support/project.ts";

Deno.test("the example plans, fans out and lands, once its target is no longer checked out", async () => {
  await using project = await testProject();
  installExample("fan_out", project.dir);
  const payload = JSON.stringify({ modules: ["north", "south"] });
  await project.json("submit", "plan", "--land", "main", "--payload", payload);
  const waiting = await project.reprise("run");
  assert.match(waiting.stderr, /cannot land while main is checked out.*git switch --detach/);
  assert.doesNotMatch(waiting.stderr, /cancelled/);

  await project.git("switch", "--detach");
  const { code, stderr } = await project.reprise("run");
  assert.equal(code, 0, stderr);
  assert.match(stderr, /conflict \S+ c\d+ merging with "main" conflicts in "modules\/index\.js"/);
  const tip = await project.git("rev-parse", "main");
  assert.match(stderr, new RegExp(`landed \\S+ c\\d+ on main as ${tip.slice(0, 8)}$`, "m"));
  const index = await project.git("show", "main:modules/index.js");
  assert.equal(index, 'export * from "./north.js";\nexport * from "./south.js";');
  const { stdout } = await project.reprise("show", "south");
  assert.match(stdout, new RegExp(`landed +on main as ${tip}`));
  assert.equal((await project.json("land", "south", "--into", "main")).changed, false);
});
