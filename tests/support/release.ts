/** The releases of Reprise, unpacked from this project's Git history. @module */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { deno } from "../dist/support.ts";
import { ROOT } from "./project.ts";

/** Each release, oldest first, with the format that it wrote and the root of its source tree. */
export const RELEASES = [
  { commit: "e11a0ef", format: 4, root: await unpack("e11a0ef") },
  { commit: "eab8c79", format: 5, root: await unpack("eab8c79") },
];

/** Test files share one copy of each tree, which appears whole or not at all. */
async function unpack(commit: string) {
  const dir = join(tmpdir(), `reprise-${commit}-${Deno.uid()}`);
  if (existsSync(join(dir, "mod.ts"))) return dir;
  const scratch = Deno.makeTempDirSync({ prefix: "reprise-release-" });
  const tree = join(scratch, "tree");
  // An index of its own leaves the project's index and work tree alone.
  const env = { GIT_INDEX_FILE: join(scratch, "index") };
  try {
    for (const args of [["read-tree", commit], ["checkout-index", "-a", `--prefix=${tree}/`]]) {
      const { success, stderr } = await new Deno.Command("git", { args, cwd: ROOT, env }).output();
      if (success) continue;
      throw new Error(
        `These tests need commit ${commit}; in a shallow clone, run ` +
          `\`git fetch --unshallow\`. Git said: ${new TextDecoder().decode(stderr)}`,
      );
    }
    // A release's commands run in a bare environment, in which they may not reach a registry.
    await deno(["install", "--frozen", "--entrypoint", "cli.ts", "mod.ts"], { cwd: tree });
    await Deno.rename(tree, dir).catch((error) => {
      if (!existsSync(join(dir, "mod.ts"))) throw error;
    });
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
  return dir;
}

/** Loads a module of the source tree at `root` into this process. */
export const load = (root: string, path: string) => import(pathToFileURL(join(root, path)).href);

/** Starts one process of the tree at `root`, which runs each command line with `--json`. */
export function startCommands(root: string, { dir, env }, lines: string[], output = "piped") {
  const driver = join(ROOT, "tests/support/run_commands.ts");
  const args = [
    "run",
    "-A",
    "-q",
    "--config",
    join(root, "deno.json"),
    driver,
    root,
    dir,
    ...lines,
  ];
  const options = { args, env, clearEnv: true, stdout: output, stderr: output };
  return new Deno.Command(Deno.execPath(), options).spawn();
}

/** What each command line prints, and its exit status. One that prints nothing fails the test. */
export async function runCommands(root: string, project, lines: string[]) {
  const { stdout, stderr } = await startCommands(root, project, lines).output();
  const printed = new TextDecoder().decode(stdout).split("\0");
  return lines.map((line, index) => {
    const [text, code] = [printed[2 * index]?.trim(), printed[2 * index + 1]];
    assert.ok(text, `${line}: ${new TextDecoder().decode(stderr)}`);
    return { line, text, code };
  });
}
