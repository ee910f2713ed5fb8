/** The released Reprise, which wrote format 4, unpacked from this project's Git history. @module */
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT, type TestProject } from "./project.ts";

export const RELEASE_COMMIT = "e11a0ef";

/** The release's source tree. Test files share one copy, which appears whole or not at all. */
export const RELEASE = await unpack(join(tmpdir(), `reprise-${RELEASE_COMMIT}-${Deno.uid()}`));

async function unpack(dir: string) {
  if (existsSync(join(dir, "mod.ts"))) return dir;
  const scratch = Deno.makeTempDirSync({ prefix: "reprise-release-" });
  const tree = join(scratch, "tree");
  // An index of its own leaves the project's index and work tree alone.
  const env = { GIT_INDEX_FILE: join(scratch, "index") };
  try {
    for (
      const args of [["read-tree", RELEASE_COMMIT], ["checkout-index", "-a", `--prefix=${tree}/`]]
    ) {
      const { success, stderr } = await new Deno.Command("git", { args, cwd: ROOT, env }).output();
      if (success) continue;
      throw new Error(
        `These tests need commit ${RELEASE_COMMIT}; in a shallow clone, run ` +
          `\`git fetch --unshallow\`. Git said: ${new TextDecoder().decode(stderr)}`,
      );
    }
    await Deno.rename(tree, dir).catch((error) => {
      if (!existsSync(join(dir, "mod.ts"))) throw error;
    });
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
  return dir;
}

/** Loads a module of the release, or of the tree at `root`, into this process. */
export const load = (path: string, root = RELEASE) => import(pathToFileURL(join(root, path)).href);

/** Runs the release's command line on a test project. */
export async function released({ dir, env }: TestProject, ...command: string[]) {
  const program = [
    "run",
    "-A",
    "-q",
    "--config",
    join(RELEASE, "deno.json"),
    join(RELEASE, "cli.ts"),
  ];
  const args = [...program, "-C", dir, ...command];
  const output = await new Deno.Command(Deno.execPath(), { args, env, clearEnv: true }).output();
  const [stdout, stderr] = [output.stdout, output.stderr].map((b) => new TextDecoder().decode(b));
  return { code: output.code, stdout, stderr };
}
