/** What a Mac would get, as data. The runtime itself writes the profile, and nothing runs it. @module */
import assert from "node:assert/strict";
import { join } from "node:path";
import process from "node:process";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { confine, PLAN_FILE } from "../../lib/host/sandbox/confine.ts";
import { wrap } from "../../lib/host/sandbox/hold.ts";
import { SYSTEMS } from "../../lib/host/sandbox/systems.ts";
import { defineEngine } from "../../lib/workers/engine.ts";
import { tempDir } from "../support/git.ts";

Deno.test("on macOS an agent has its temporary files, loopback and certificates, and no home", async () => {
  await using temp = await tempDir();
  const HOME = Deno.realPathSync(temp.dir);
  const [root, workspace] = [join(HOME, "project"), join(HOME, "workspaces/one/agent")];
  for (const dir of [root, join(workspace, "work")]) Deno.mkdirSync(dir, { recursive: true });
  const env = { HOME, PATH: "/usr/bin:/bin" };
  const project = { root, gitDir: root, workspaceDir: join(HOME, "workspaces/one"), env };
  const occupant = {
    ...defineEngine("claude", true),
    sandbox: { network: [], read: [], write: [] },
    dir: join(workspace, "work"),
    env,
  };
  const paths = {};
  let command;
  const hold = async ({ dir }) => {
    const plan = JSON.parse(Deno.readTextFileSync(join(dir, PLAN_FILE)));
    paths.temp = join(dir, "tmp");
    const set = (name) => new RegExp(`^export ${name}='(.*)'$`, "m").exec(plan.script)[1];
    assert.deepEqual([set("TMPDIR"), set("CLAUDE_CODE_TMPDIR")], [paths.temp, paths.temp]);
    assert.equal(set("TMPPREFIX"), join(paths.temp, "zsh"));

    Object.defineProperty(process, "platform", { value: "darwin" });
    command = await wrap(plan, new Set()).finally(() => SandboxManager.reset());
  };
  await confine(project, occupant, hold, new AbortController().signal, SYSTEMS.darwin);
  const has = (rule: string) => command.replace(/\s+/g, " ").includes(rule);
  const section = (start: string) => command.split(start)[1].split(/\n\((?:allow|deny) /)[0];
  for (
    const rule of [
      "/usr/bin/sandbox-exec",
      '(allow network-bind (local ip "*:*"))',
      '(allow network-outbound (remote ip "localhost:*"))',
      `(allow network-bind (local unix-socket (subpath "${paths.temp}")))`,
      '(allow mach-lookup (global-name "com.apple.trustd.agent"))',
    ]
  ) assert.ok(has(rule), rule);
  for (const rule of ["(allow network*)", '(path-regex #"^/")', "/proc/", "socat TCP"]) {
    assert.ok(!has(rule), rule);
  }
  assert.ok(section("(deny file-read*").includes(`"${HOME}"`));
  const writable = section("(allow file-write*");
  assert.deepEqual([workspace, paths.temp, HOME].map((dir) => writable.includes(`"${dir}"`)), [
    true,
    true,
    false,
  ]);
  // The runtime protects .git/config and .vscode under its own directory, which is not the checkout.
  assert.ok(!section("(deny file-write*").includes(workspace));
});
