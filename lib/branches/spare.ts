/**
 * Writing the files of a large repository can take longer than all the rest of an activation. So
 * while an agent works, the files that it started with are written a second time, to a spare
 * directory that no agent is given. The next checkout takes them, and writes only what differs.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { ifPresent, listNames } from "../git/files.ts";
import type { Oid } from "../git/port.ts";
import { runGit, tryGit } from "../git/program.ts";
import { remove } from "../git/remove.ts";
import { parseIndex } from "../outputs/push/inspect/index_file.ts";
import { systemClock } from "../protocol/clock.ts";
import type { Project } from "../project/project.ts";
import { removeTree } from "./remove_tree.ts";
import type { Repository } from "./repository.ts";

/** An index of this size lists some 2,000 files. Fewer are written as quickly as a spare is taken. */
const MIN_INDEX_BYTES = 160_000;
/** The disk must have room for this many copies, so that a spare never takes what an agent needs. */
const MIN_FREE_COPIES = 8;
/** A run's workspace is removed just as its successor is granted, before that one asks for a checkout. */
const HANDOVER_MS = 400;

interface Spare {
  project: Project;
  commit: Oid;
  isTaken: boolean;
  /** Settles once nothing is writing there or moving its files. False means that it is of no use. */
  ready: Promise<boolean>;
}

/** The spares of this process, by their directories. One that a crash left behind is never used. */
const spares = new Map<string, Spare>();

function waitingSpare(project: Project): [string, Spare] | undefined {
  return spares.entries().find(([, spare]) => spare.project === project && !spare.isTaken);
}

/**
 * Starts `write`, which checks `commit` out in `dir`, unless the project has a spare or needs none.
 * `model` is a checkout of that commit which no agent has had yet.
 */
export function startSpare(
  project: Project,
  dir: string,
  commit: Oid,
  model: Repository,
  write: () => Promise<void>,
): void {
  if (spares.has(dir) || waitingSpare(project) !== undefined) return;
  const index = Deno.readFileSync(join(model.gitDir, "index"));
  if (index.length < MIN_INDEX_BYTES) return;
  const writeIfRoom = async (): Promise<boolean> => {
    const { entries } = parseIndex(Buffer.from(index), commit.length / 2);
    const { bavail, bsize } = statfsSync(model.gitDir);
    const bytes = entries.reduce((sum, { size }) => sum + size + bsize, 0);
    if (bavail * bsize < MIN_FREE_COPIES * bytes) return false;
    await write();
    return true;
  };
  // Whatever fails here, the next checkout meets it again and reports it.
  spares.set(dir, { project, commit, isTaken: false, ready: writeIfRoom().catch(() => false) });
}

/**
 * Moves a spare's files and index, if there is one, into a new repository that is about to check
 * `commit` out. Git then compares each file with the index, and writes those that differ.
 */
export async function takeSpare(
  project: Project,
  repository: Repository,
  commit: Oid,
): Promise<void> {
  const [dir, spare] = waitingSpare(project) ?? [];
  if (dir === undefined || spare === undefined) return;
  spare.isTaken = true;
  const moved = spare.ready.then(async (isReady) =>
    isReady && await haveSameAttributes(repository, spare.commit, commit) && move(dir, repository)
  );
  spare.ready = moved.catch(() => false);
  // A program with no sandbox may have strayed there, and Git's comparison passes over new files.
  if (await moved) await runGit(["clean", "-ffdxq"], repository);
}

/** Attributes decide how a file is written, and Git does not write it again when they change. */
async function haveSameAttributes(repository: Repository, one: Oid, other: Oid): Promise<boolean> {
  const args = [
    "diff-tree",
    "-r",
    "--quiet",
    one,
    other,
    "--",
    ":(top,glob,icase)**/.gitattributes",
  ];
  return (await tryGit(args, repository)).code === 0;
}

function move(dir: string, { gitDir, cwd }: Repository): boolean {
  // Another process may end the run that the spare belongs to, and remove it. One rename decides.
  const taken = join(gitDir, "spare");
  try {
    Deno.renameSync(dir, taken);
  } catch {
    return false;
  }
  ifPresent(() => Deno.renameSync(join(taken, ".git", "index"), join(gitDir, "index")));
  for (const name of listNames(taken)) {
    if (name !== ".git") Deno.renameSync(join(taken, name), join(cwd!, name));
  }
  remove(taken);
  return true;
}

/** Removes a spare's directory, once the next checkout has had the time to take its files. */
export async function dropSpare(dir: string): Promise<void> {
  const spare = spares.get(dir);
  if (spare?.isTaken === false) await systemClock.sleep(HANDOVER_MS);
  spares.delete(dir);
  await spare?.ready;
  // Under its own name, another process could still take it while it is being emptied.
  const doomed = `${dir}.old`;
  await Deno.rename(dir, doomed).catch(() => {});
  await removeTree(doomed);
}
