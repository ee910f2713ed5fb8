/** Finds what keeps two clones from seeing the same queue. @module */

import { join } from "node:path";
import { exists, listNames, readText } from "../git/files.ts";
import { localHead } from "../git/locate.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { shellWord } from "../protocol/text.ts";
import type { Project } from "./project.ts";

/** Something that works as asked, and is probably not what the person wants. */
export interface Warning {
  message: string;
  hint: string;
}

/** Warns a clone with no queue of its own that it has fetched one, which its config does not name. */
export function unusedQueue({ gitDir, branch, url }: Project): Warning | undefined {
  if (url !== undefined || localHead(gitDir, branch) !== undefined) return undefined;
  const remote = remotesWith(gitDir, branch)[0];
  if (remote === undefined) return undefined;
  return {
    message: `the remote ${remote} has a queue, and this clone is not set to use it`,
    hint: `set "remote": ${JSON.stringify(remote)} in ${CONFIG_FILE}, ` +
      `which \`reprise init --remote ${shellWord(remote)}\` writes if there is none`,
  };
}

/** Warns if Git would leave the config or the workers out of a commit. */
export async function ignoredFiles(project: Project): Promise<Warning | undefined> {
  const { root } = project;
  const { WORKERS_DIR } = await import("../workers/file.ts");
  const workers = listNames(join(root, WORKERS_DIR)).filter((name) => name.endsWith(".md"));
  const paths = [CONFIG_FILE, ...workers.map((name) => `${WORKERS_DIR}/${name}`)]
    .filter((path) => exists(join(root, path)));
  const [ignored] = await ignoredAmong(project, paths);
  if (ignored === undefined) return undefined;
  return {
    message: `Git ignores ${ignored}, so other clones will not get it`,
    hint: "add the lines `!/.reprise/` and `!/.reprise/**` to the end of .gitignore",
  };
}

/** Those of the paths that Git would leave out of a commit. */
export async function ignoredAmong({ root }: Project, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  const { runGit } = await import("../git/program.ts");
  // Git fails if nothing is ignored. With no git or no work tree, there is nothing to commit.
  const call = { cwd: root, stdin: paths.join("\0") };
  const ignored = await runGit(["check-ignore", "-z", "--stdin"], call).catch(() => "");
  return ignored.split("\0").filter(Boolean);
}

function remotesWith(gitDir: string, branch: string): string[] {
  const remotes = join(gitDir, "refs", "remotes");
  const loose = listNames(remotes).filter((name) => readText(join(remotes, name, branch)));
  const refs = (readText(join(gitDir, "packed-refs")) ?? "").matchAll(
    / refs\/remotes\/([^/\n]+)\/(.+)/g,
  );
  return [...loose, ...refs.filter(([, , name]) => name === branch).map(([, remote]) => remote!)];
}
