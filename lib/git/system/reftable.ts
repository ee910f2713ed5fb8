/** Moves branches that are stored in a reftable, which only Git can do. @module */

import { branchRef } from "../branch_name.ts";
import { storageError } from "../files.ts";
import type { swapRef } from "../local/swap.ts";
import type { OpenOptions, Publication } from "../port.ts";
import { complaint, runGit, type Setting, tryGit } from "../program.ts";

/** The steps of a local publication that depend on how refs are stored. */
export interface ReftableRefs {
  isCheckedOut(branch: string): Promise<boolean>;
  swapRef: typeof swapRef;
}

/** Uses `git update-ref`, which compares and swaps under Git's own lock. */
export function reftableRefs(gitDir: string, { env }: OpenOptions): ReftableRefs {
  return {
    async isCheckedOut(branch): Promise<boolean> {
      const listing = await runGit(["worktree", "list", "--porcelain"], { gitDir, env });
      return listing.split("\n").includes(`branch ${branchRef(branch)}`);
    },
    async swapRef({ timeoutMs }, { branch, expected }, oid, objects): Promise<Publication> {
      await objects.store();
      await objects.secure();
      const config: Setting[] = [
        ["core.fsync", "reference"],
        ["reftable.lockTimeout", String(timeoutMs)],
      ];
      const args = ["update-ref", "--no-deref", branchRef(branch), oid, expected ?? ""];
      const { code, stderr } = await tryGit(args, { gitDir, env, config });
      if (code === 0) {
        return await objects.secure().then(
          () => ({ kind: "published", oid }),
          (error) => ({ kind: "unknown", cause: `Cannot store the objects of ${oid}: ${error}` }),
        );
      }
      if (/but expected|already exists|unable to resolve reference/.test(stderr)) {
        return { kind: "lost" };
      }
      throw storageError(complaint(stderr), gitDir);
    },
  };
}
