import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT } from "../support/project.ts";
import { withOpencode } from "./engines/programs.ts";

/** The agent runs only in a network namespace, which only Linux has. */
const ignore = Deno.build.os !== "linux";

Deno.test("opencode asks, resumes, commits, yields and returns over ACP", { ignore }, async () => {
  const deno = [Deno.execPath(), "run", "-A", "--config", join(ROOT, "deno.json")];
  const { stdout } = await withOpencode([...deno, join(ROOT, "tests/dist/engines/acp.ts")]);
  assert.equal(stdout, "went-left made-here\n");
});
