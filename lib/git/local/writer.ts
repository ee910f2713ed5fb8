/** Publishes to a local repository. @module */

import type { Disk } from "../disk.ts";
import { onDisk } from "../files.ts";
import { buildCommit } from "../objects/build.ts";
import { openHistory } from "../objects/history.ts";
import { storeDurably } from "../objects/store.ts";
import { GIT_TIMEOUT_MS } from "../port.ts";
import type { GitWriter, OpenOptions, Proposal, Publication } from "../port.ts";
import { remove } from "../remove.ts";
import { resetCommand } from "../reset_command.ts";
import { checkedOutError, isCheckedOut } from "./checked_out.ts";
import { shieldFromGc } from "./gc.ts";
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
  const reftable = layout.reftable
    ? (await import("../system/reftable.ts")).reftableRefs(gitDir, options)
    : undefined;

  async function maintain(branch: string): Promise<void> {
    const { tidy } = await import("../tidy.ts");
    const workDir = `${gitDir}/reprise-writer/tidy`;
    await tidy({ disk, workDir }, branch, () => source.head(branch));
  }

  function publish(proposal: Proposal): Promise<Publication> {
    const { branch, expected } = proposal;
    return asOnlyWriter(target, async () => await source.head(branch) !== expected, async () => {
      const busy = reftable?.isCheckedOut(branch) ?? isCheckedOut(layout, branch);
      if (await busy) throw checkedOutError(branch);
      const { commit, objects, trees } = await buildCommit(history, proposal, layout.format);
      let shield: string | undefined;
      const store = async (): Promise<void> => {
        await storeDurably(disk, objects);
        shield = await shieldFromGc(gitDir, disk, objects);
      };
      const outcome = await (reftable?.swapRef ?? swapRef)(target, proposal, commit.oid, store)
        .finally(() => shield && remove(shield));
      if (outcome.kind === "published") history.remember(commit, trees);
      return outcome;
    });
  }

  return {
    head: source.head,
    commit: history.commit,
    file: history.file,
    resetCommand: (branch, commit) => resetCommand({ kind: "local", gitDir }, branch, commit),
    close: source.close,
    publish: (proposal) => onDisk(gitDir, () => publish(proposal)),
    clockSkewMs: () => undefined,
    maintain: (branch) => onDisk(gitDir, () => maintain(branch)),
  };
}
