/** Publishes to a local repository. @module */

import { RepriseError } from "../../protocol/errors.ts";
import type { Disk } from "../disk.ts";
import { onDisk } from "../files.ts";
import { buildCommit } from "../objects/build.ts";
import { openHistory } from "../objects/history.ts";
import { storeDurably } from "../objects/store.ts";
import { GIT_TIMEOUT_MS } from "../port.ts";
import type { GitWriter, OpenOptions, Proposal, Publication } from "../port.ts";
import { isCheckedOut } from "./checked_out.ts";
import { readLayout } from "./layout.ts";
import { openLocalSource } from "./source.ts";
import { asOnlyWriter, swapRef } from "./swap.ts";

/** Opens a local repository for writing. */
export async function openLocalWriter(gitDir: string, options: OpenOptions): Promise<GitWriter> {
  const layout = readLayout(gitDir);
  const source = await openLocalSource(layout, options);
  const history = openHistory(source.read);
  const disk: Disk = {
    objectsDir: `${gitDir}/objects`,
    stagingDir: `${gitDir}/reprise-writer/publish`,
    format: layout.format,
    sharedMode: layout.sharedMode,
  };
  const target = { gitDir, disk, timeoutMs: options.timeoutMs ?? GIT_TIMEOUT_MS };

  function publish(proposal: Proposal): Promise<Publication> {
    const { branch, expected } = proposal;
    return asOnlyWriter(target, async () => await source.head(branch) !== expected, async () => {
      if (isCheckedOut(layout, branch)) {
        const message = `Cannot move the branch "${branch}": it is checked out`;
        throw new RepriseError("branch_checked_out", message, "git switch --detach");
      }
      const { commit, objects, trees } = await buildCommit(history, proposal, layout.format);
      const outcome = await swapRef(
        target,
        proposal,
        commit.oid,
        () => storeDurably(disk, objects),
      );
      if (outcome.kind === "published") history.remember(commit, trees);
      return outcome;
    });
  }

  return {
    head: source.head,
    commit: history.commit,
    file: history.file,
    close: source.close,
    publish: (proposal) => onDisk(gitDir, () => publish(proposal)),
    clockSkewMs: () => undefined,
    maintain: () => Promise.resolve(),
  };
}
