import assert from "node:assert/strict";
import { join } from "node:path";
import { testProject, withResult } from "../support/project.ts";
import { verdicts } from "./scene.ts";

Deno.test("a pass is not reused once a file beside the worker's has changed", async () => {
  await using p = await testProject();
  const helper = ".reprise/workers/lib/helper.sh";
  p.write(".reprise/workers/check.sh", '. "$(dirname "$0")/lib/helper.sh"');
  p.write(helper, "true");
  p.worker(
    "w",
    `
    if ((await read()).activation === 3) {
      Deno.writeTextFileSync(${JSON.stringify(join(p.dir, helper))}, "false");
    }
    await save({ n: 1 });
    await finish("yielded");`,
    {
      ...withResult(),
      checkout: true,
      checks: { own: ["sh", "{worker_dir}/check.sh"], plain: ["true"] },
    },
  );
  await p.json("submit", "w", "--id", "a");
  await p.reprise("run", "--max-activations", "3");
  assert.deepEqual((await p.json("show", "a")).claims.map(verdicts), [
    ["own passed", "plain passed"],
    ["own passed before", "plain passed before"],
    ["own failed", "plain passed before"],
  ]);
});
