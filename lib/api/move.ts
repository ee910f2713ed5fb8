import { join } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { copyBranch } from "../git/copy.ts";
import { exists, onDisk } from "../git/files.ts";
import type { RemoteAuthority } from "../git/port.ts";
import { placeOf } from "../git/remote/url.ts";
import { mergeInto } from "../git/remove.ts";
import { openLedger } from "../project/ledger.ts";
import {
  authorityOf,
  type Credential,
  type Project,
  tokenOf,
  withRemote,
} from "../project/project.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { commandLine, toDetail } from "../protocol/text.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { contains } from "../store/follower.ts";
import { readText } from "../workers/text.ts";
import { control, openGit, type QueueContext, view } from "./context.ts";
import { run } from "./run.ts";

/** Where a queue went. */
export interface Moved {
  url: string;
  /** The branches of Work that were copied with it. */
  branches: string[];
}

/** What a clone holds for Claims, which stays with the queue. */
const CARRIED_DIRECTORIES = ["logs", "workspaces", "branches"];

/** How a remote's branch stands to the local ledger. One that is missing is behind. */
type Standing = "behind" | "level" | "ahead" | "unrelated";

/**
 * Hands a local queue over to a remote. The local ledger is retired before it is copied, so there
 * are never two that accept requests, and an interrupted move is finished by running it again.
 */
export async function move(context: QueueContext, remote: string): Promise<Moved> {
  const { project } = context;
  const target = await withRemote(project, remote);
  const url = target.url!;
  if (placeOf(url) === placeOf(project.gitDir)) {
    throw new RepriseError("remote_invalid", `${url} is this repository`, "git remote --verbose");
  }
  // The config may name the remote before the queue is there.
  if (project.url !== undefined && project.stateDir !== target.stateDir) throw notLocal(project);
  await using local = await contextOn(context, await withRemote(project, undefined));
  await using there = await contextOn(context, target);
  await local.ledger.refresh();
  if (project.url !== undefined && local.ledger.head === undefined) throw notLocal(project);

  const branches = await handOver(local, there);
  const [ours, theirs] = [await view(local, tables.queueOf), await view(there, tables.queueOf)];
  if (theirs.moved_to === ours.moved_to) await control(there, { action: "arrive" });
  await onDisk(target.stateDir, () => {
    Deno.mkdirSync(target.stateDir, { recursive: true });
    for (const name of CARRIED_DIRECTORIES) {
      mergeInto(join(local.project.stateDir, name), join(target.stateDir, name));
    }
  });
  if (project.config.remote !== remote) {
    await onDisk(project.root, () => writeRemote(project.root, remote));
  }
  return { url, branches };
}

/** Retires the local ledger and copies it, after its Work's branches, whose names it returns. */
async function handOver(local: QueueContext, there: QueueContext): Promise<string[]> {
  const { project: target } = there;
  const to = toDetail(target.url!);
  const { moved_to } = await view(local, tables.queueOf);
  const standing = await standingOf(local, target);
  if (standing === "ahead" && moved_to !== undefined) return [];
  if (standing === "ahead" || standing === "unrelated") {
    throw new RepriseError(
      "remote_refused",
      `${target.url} already has a branch ${target.branch}, with commits that are not here`,
      "nothing was changed; two queues cannot be merged, so delete that branch or use another remote",
    );
  }
  // A queue that this clone has seen there, and that is gone, is reported before anything changes.
  await there.ledger.refresh();

  const delivered = standing === "level" && moved_to !== undefined;
  if (!delivered) {
    if (moved_to === undefined) {
      await run(local, { maxActivations: 0 });
      // Retiring the ledger would stop a run that is at work, even if it were taken back at once.
      await local.ledger.refresh();
      await local.ledger.read(assertIdle);
    } else if (moved_to !== to) await assertNotDelivered(local, moved_to);
    await control(local, { action: "move", to });
  }
  let sent = delivered;
  try {
    const branches = await copyBranches(local, target);
    sent = true;
    await copy(local.project, target, target.branch, "QUEUE");
    return branches;
  } catch (error) {
    // After an outage the ledger may still land, and only another move can tell.
    const refused = isRepriseError(error, "remote_refused") &&
      await standingOf(local, target).catch(() => undefined) === "behind";
    if (!sent || refused) await control(local, { action: "arrive" });
    throw error;
  }
}

/** Refuses to change the destination of a ledger that has reached it. */
async function assertNotDelivered(local: QueueContext, url: string): Promise<void> {
  await using earlier = await contextOn(local, await withRemote(local.project, url));
  await earlier.ledger.refresh();
  if (await standingOf(local, earlier.project) === "behind") return;
  const message = `The queue has already moved to ${url}`;
  throw new RepriseError("queue_moved", message, commandLine("move", url));
}

async function standingOf({ project, ledger }: QueueContext, target: Project): Promise<Standing> {
  const ours = ledger.head!;
  await using local = await openGit(project, "move");
  await using remote = await openGit(target);
  const theirs = await remote.head(target.branch);
  if (theirs === ours) return "level";
  if (theirs === undefined || await contains(local, ours, theirs)) return "behind";
  return await contains(remote, theirs, ours) ? "ahead" : "unrelated";
}

function notLocal({ url }: Project): RepriseError {
  const hint = "only a local queue can be moved";
  return new RepriseError("queue_moved", `The config already puts the queue on ${url}`, hint);
}

async function contextOn(
  context: QueueContext,
  project: Project,
): Promise<QueueContext & AsyncDisposable> {
  const { clock, onProgress } = context;
  // Until a queue has arrived, nobody else can be using it.
  const ledger = await openLedger(project, { clock, onProgress, upgradesItself: true });
  return { ...context, project, ledger, [Symbol.asyncDispose]: () => ledger.close() };
}

async function copyBranches(context: QueueContext, target: Project): Promise<string[]> {
  const { project } = context;
  const branches = await view(context, (state) => {
    // While a run is at work, one of them could still change.
    assertIdle(state);
    return Array.from(tables.definitions.values(state), ({ work }) => work.branch);
  });
  await using local = await openGit(project, "move");
  const copied: string[] = [];
  for (const branch of new Set(branches)) {
    if (!branch || await local.head(branch) === undefined) continue;
    await copy(project, target, branch, tokenOf(target, "PUBLISH") ? "PUBLISH" : "QUEUE");
    copied.push(branch);
  }
  return copied;
}

function assertIdle(state: State): void {
  if (!tables.liveDispatches.first(state) && !tables.pendingClaims.first(state)) return;
  const hint = "stop `reprise run` with Ctrl-C, which costs no attempt, and move then";
  throw new RepriseError("work_state", "Cannot move the queue while Work is running", hint);
}

function copy(
  { gitDir }: Project,
  target: Project,
  branch: string,
  credential: Credential,
): Promise<string> {
  const to = authorityOf(target, "move", credential) as RemoteAuthority;
  return copyBranch({ kind: "local", gitDir }, to, branch);
}

/** Sets one key, and leaves the file's comments as they are. */
function writeRemote(root: string, remote: string): void {
  const path = join(root, CONFIG_FILE);
  const text = exists(path) ? readText(path) : "{}\n";
  const edits = modify(text, ["remote"], remote, {
    formattingOptions: { insertSpaces: true, tabSize: 2 },
  });
  Deno.mkdirSync(join(root, ".reprise"), { recursive: true });
  Deno.writeTextFileSync(path, applyEdits(text, edits));
}
