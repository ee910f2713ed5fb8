import assert from "node:assert/strict";
import { join } from "node:path";
import { PRESETS } from "../../lib/workers/presets.ts";
import { ROOT } from "../support/project.ts";
import { withAgents } from "./engines/programs.ts";

/** The agents run only in a network namespace, which only Linux has. */
const ignore = Deno.build.os !== "linux";

for (const [name, preset] of Object.entries(PRESETS)) {
  Deno.test(`${name}'s own help has every flag of its preset`, { ignore }, async () => {
    const words = [...preset.command([]), ...preset.resume([])];
    const subcommand = words[0]!.startsWith("-") ? [] : [words[0]!];
    const { stdout } = await withAgents([name, ...subcommand, "--help"]);
    const declared = stdout.match(/^ {2,6}(-[\w-]+,? )*-[\w-]+/gm)!.join(" ").split(/[ ,]+/);
    const flags = words.flatMap((word) => /^--[\w-]+/.exec(word) ?? []);
    assert.ok(flags.length > 0);
    assert.deepEqual(flags.filter((flag) => !declared.includes(flag)), []);
  });

  Deno.test(`${name} sees all of five large results, in pages`, { ignore }, async () => {
    const deno = [Deno.execPath(), "run", "-A", "--config", join(ROOT, "deno.json")];
    const { stdout } = await withAgents([...deno, join(ROOT, "tests/dist/engines/pages.ts"), name]);
    assert.equal(stdout, "5000\n");
  });

  Deno.test(`${name} waits out a limit, and its usage is the model's`, { ignore }, async () => {
    const deno = [Deno.execPath(), "run", "-A", "--config", join(ROOT, "deno.json")];
    const { stdout } = await withAgents([
      ...deno,
      join(ROOT, "tests/dist/engines/limits.ts"),
      name,
    ]);
    assert.match(stdout, /^waited, went on as itself.*\npaused for a bad key, and went on\n$/);
  });

  Deno.test(`${name} goes on with its conversation on another runner`, { ignore }, async () => {
    const deno = [Deno.execPath(), "run", "-A", "--config", join(ROOT, "deno.json")];
    const { stdout } = await withAgents([
      ...deno,
      join(ROOT, "tests/dist/engines/handover.ts"),
      name,
    ]);
    assert.equal(stdout, "made\n");
  });

  Deno.test(`two ${name} agents ask, resume, commit, yield and return`, { ignore }, async () => {
    const deno = [Deno.execPath(), "run", "-A", "--config", join(ROOT, "deno.json")];
    const { stdout } = await withAgents([...deno, join(ROOT, "tests/dist/engines/drive.ts"), name]);
    assert.equal(stdout, "went-left file-of-a\nwent-right file-of-b\n");
  });
}
