/**
 * The shards of the last checkpoint, and the parts that later lines name, must stay on the branch.
 * A reader that has them cached would not miss them, so each commit is checked for what it removes.
 *
 * @module
 */
import { type GitReader, type Oid, TREE_MODE } from "../git/port.ts";
import { sha256 } from "../protocol/canonical.ts";
import { RepriseError } from "../protocol/errors.ts";
import { LEDGER_FILE, partPath } from "../protocol/names.ts";
import type { Digest } from "../protocol/types/mod.ts";
import { childrenOf, type ShardRef } from "../queue/state/shard.ts";
import { type LoadShard, shardPath } from "../queue/state/shards.ts";

/** The files of a parent, other than the live file, that a commit changes or removes. */
export async function touchedFiles(git: GitReader, parent: Oid, commit: Oid): Promise<string[]> {
  async function under(prefix: string, before: Oid, after: Oid | undefined): Promise<string[]> {
    const now = after === undefined ? undefined : await git.tree(after);
    const paths: string[][] = [];
    for (const [name, old] of await git.tree(before)) {
      const entry = now?.get(name);
      if (entry?.oid === old.oid) continue;
      const subtree = entry?.mode === TREE_MODE ? entry.oid : undefined;
      const path = prefix + name;
      paths.push(old.mode === TREE_MODE ? await under(`${path}/`, old.oid, subtree) : [path]);
    }
    return paths.flat();
  }
  const [before, after] = [(await git.commit(parent))!.tree, (await git.commit(commit))!.tree];
  return (await under("", before, after)).filter((path) => path !== LEDGER_FILE);
}

/** The digest of each file that a state needs, by path. Only the inner shards are loaded. */
export function neededFiles(
  { root, parts }: { root?: ShardRef; parts: Digest[] },
  load: LoadShard,
): Map<string, Digest> {
  const needed = new Map(parts.map((digest) => [partPath(digest), digest]));
  function visit(ref: ShardRef, isLeaf: boolean): void {
    needed.set(shardPath(ref), ref.digest);
    if (isLeaf) return;
    const shard = load(ref);
    for (const child of childrenOf(shard)) visit(child, shard.height === 1);
  }
  if (root !== undefined) visit(root, false);
  return needed;
}

/**
 * Throws unless one of `commits` has the file as it must be. They start with the commit that touched
 * it. A later one counts, so that a person can mend a slip without dropping what was written since.
 */
export async function assertRestored(
  git: GitReader,
  commits: Iterable<Oid>,
  path: string,
  digest: Digest,
): Promise<void> {
  for (const oid of commits) {
    if (sha256(await git.file(oid, path) ?? "") === digest) return;
  }
  const message = `it removes or alters ${path}, and no later commit puts that file back`;
  throw new RepriseError("checkpoint_invalid", message);
}
