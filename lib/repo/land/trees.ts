/** Merges the files of commits, with no work tree and none of the user's settings. @module */

import { join } from "node:path";
import { storageError } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import type { Oid } from "../../git/port.ts";
import { complaint } from "../../git/program.ts";
import type { Destination } from "../destination.ts";
import { completeCommits } from "../own.ts";
import { identity, Repository, REPRISE, scratchDir } from "../repository.ts";

/** How Git exits when it does not know an option. */
const USAGE_STATUS = 129;

/** Commits that only steer a merge are thrown away, so any date will do. */
const ANY_DATE = "2000-01-01T00:00:00Z";

/** One side of a merge. */
export interface Side {
  commit: Oid;
  /**
   * What is merged in the commit's place. Git starts a merge from the common ancestors, so further
   * parents make it treat further commits as merged already.
   */
  standIn: Oid;
}

/** A merged tree. Even a merge that is not clean may name no file. */
export interface MergedTree {
  tree: Oid;
  isClean: boolean;
  conflicts: string[];
}

/** A commit that stands only for itself. */
export function plainSide(commit: Oid): Side {
  return { commit, standIn: commit };
}

/**
 * An attribute can name a merge driver or a filter, but it takes a setting to define one. So with no
 * settings only Git's own drivers run, and all machines agree. Commits are dated `at`.
 */
export function withoutSettings(repository: Repository, at = ANY_DATE): Repository {
  const env = {
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_COUNT: "0",
    GIT_ATTR_NOSYSTEM: "1",
    ...identity({ ...REPRISE, DATE: `@${Math.floor(Date.parse(at) / 1000)} +0000` }),
  };
  return repository.with({ config: [["core.attributesFile", ""]], env });
}

/** A repository of Reprise's own, {@link withoutSettings}, in which a destination's commits are merged. */
export class Merger extends Repository {
  constructor(repository: Repository, readonly destination: Destination, at?: string) {
    super(withoutSettings(repository, at).call);
  }

  /** The side, with a stand-in that has other parents, and perhaps other files. */
  async rebuilt(side: Side, parents: Oid[], files = side.standIn): Promise<Side> {
    return { ...side, standIn: await this.writeCommit(files, parents, "Stand in for a merge") };
  }

  /** The side, as if it had merged these commits and kept its own files. */
  async havingMerged(side: Side, merged: Oid[]): Promise<Side> {
    return merged.length === 0 ? side : await this.rebuilt(side, [side.standIn, ...merged]);
  }

  /** Follows the attributes of `ours`. Undefined if the two have no history in common. */
  async merge(ours: Side, theirs: Side): Promise<MergedTree | undefined> {
    const { isLocal, project } = this.destination;
    const bases = await this.mergeBases(ours.standIn, theirs.standIn);
    if (bases.length === 0) return undefined;
    if (isLocal) await completeCommits(project, [ours.commit, theirs.commit, ...bases]);
    using scratch = scratchDir();
    const indexed = await withIndexOf(this, ours.commit, scratch.path);
    // Older versions of Git read attributes from nowhere but a work tree.
    const paths = await indexed.bytes(["ls-files", "-z", ":(glob)**/.gitattributes"]);
    if (paths.length > 0) await indexed.run(["checkout-index", "-z", "--stdin"], paths);
    const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"];
    const { code, stdout, stderr } = await indexed.try([...args, ours.standIn, theirs.standIn]);
    const [tree = "", ...conflicts] = stdout.toString().split("\0").filter(Boolean);
    if (isOid(tree)) return { tree, isClean: code === 0, conflicts };
    const cause = code === USAGE_STATUS ? "landing needs Git 2.38 or later" : complaint(stderr);
    throw storageError(`git merge-tree failed: ${cause}`, this.gitDir);
  }

  /** The side's files with the change between two commits made to them, as by a cherry-pick. */
  async apply(side: Side, { from, to }: { from: Oid; to: Oid }): Promise<MergedTree> {
    const ours = await this.rebuilt(side, [from]);
    return (await this.merge(ours, await this.rebuilt(plainSide(to), [from])))!;
  }
}

/** A tree with some paths as `source` has them. Those that it lacks are removed. `texts` are written. */
export async function withPathsOf(
  repository: Repository,
  tree: Oid,
  source: Oid,
  paths: string[],
  texts: ReadonlyMap<string, string> = new Map(),
): Promise<Oid> {
  using scratch = scratchDir();
  const literal = repository.with({ env: { GIT_LITERAL_PATHSPECS: "1" } });
  const indexed = await withIndexOf(literal, tree, scratch.path);
  const reset = ["reset", "--quiet", source, "--pathspec-from-file=-", "--pathspec-file-nul"];
  if (paths.length > 0) await indexed.run(reset, paths.join("\0"));
  for (const [path, text] of texts) {
    const blob = await indexed.run(["hash-object", "-w", "--stdin"], text);
    await indexed.run(["update-index", "--cacheinfo", `100644,${blob},${path}`]);
  }
  return await indexed.run(["write-tree"]);
}

/** The value of an attribute for each path, by a commit's own `.gitattributes` files and no other. */
export async function attributeOf(
  repository: Repository,
  commit: Oid,
  attribute: string,
  paths: string[],
): Promise<Map<string, string>> {
  using scratch = scratchDir();
  const indexed = await withIndexOf(withoutSettings(repository), commit, scratch.path);
  const args = ["check-attr", "--cached", "-z", "--stdin", attribute];
  const rows = (await indexed.run(args, paths.join("\0"))).matchAll(
    /([^\0]+)\0[^\0]+\0([^\0]*)\0/g,
  );
  return new Map(rows.map(([, path, value]) => [path!, value!]));
}

/** The repository with an index of these files and an empty work tree, both of them in `dir`. */
async function withIndexOf(repository: Repository, files: Oid, dir: string): Promise<Repository> {
  const cwd = join(dir, "tree");
  Deno.mkdirSync(cwd);
  const env = { GIT_WORK_TREE: cwd, GIT_INDEX_FILE: join(dir, "index") };
  const indexed = repository.with({ cwd, env });
  await indexed.run(["read-tree", files]);
  return indexed;
}
