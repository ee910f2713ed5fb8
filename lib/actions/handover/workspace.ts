/**
 * A handover is a directory with all that a worker needs to go on as itself on another runner. Only
 * an agent's stage reads one, and an agent could have written every byte of it.
 *
 * @module
 */

import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import { presetOf } from "../../agents/presets.ts";
import { listNames, readText } from "../../git/files.ts";
import { remove } from "../../git/remove.ts";
import { engineEnvironment } from "../../host/environment.ts";
import { directoryOf } from "../../host/sandbox/login.ts";
import { pathsOf, type Workspace } from "../../host/workspace.ts";
import { isFileWithin } from "../../outputs/push/head.ts";
import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { INTENTS_FILE } from "../../protocol/names.ts";
import type { Snapshot } from "../../protocol/types/mod.ts";
import { warn } from "../../run/events.ts";
import { readSession } from "../../run/launchers/engine_files.ts";
import type { GivenSecrets } from "../../safeguards/secrets.ts";
import type { FileWorker } from "../../workers/file.ts";
import { HANDOVER } from "../names.ts";
import { readInput, writeLines } from "../runner/files.ts";
import type { Runner } from "../runner/open.ts";
import {
  MAX_WORKSPACE_BYTES,
  restoreArchive,
  restoreFormat5Archive,
  writeArchive,
} from "./archive.ts";
import { clearOfSecrets } from "./secrets.ts";

const MANIFEST_FILE = "handover.json";
const ARCHIVE_FILE = "workspace.tar";
/** Holds the path at which the workspace was packed. */
const ORIGIN_FILE = "workspace.path";
/** What the format 5 release wrote in place of those two. */
const FORMAT5_ARCHIVE_FILE = "workspace.archive";
const CONVERSATION_FILE = "conversation.jsonl";
/** An archive also has a header for each file. */
const MAX_ARCHIVE_BYTES = 2 * MAX_WORKSPACE_BYTES;
const MAX_TEXT_BYTES = 2 ** 28;

/** A worker in an agent's stage, with its workspace there. */
export interface AgentRun {
  runner: Runner;
  worker: FileWorker;
  snapshot: Snapshot;
  workspace: Workspace;
  secrets: GivenSecrets;
  signal: AbortSignal;
}

/** Writes a handover to a new directory, whole or not at all. Without one, its question is still asked. */
export async function handOver(run: AgentRun, intents: unknown[], dir: string): Promise<boolean> {
  const { snapshot: { worker_agent_id, epoch }, workspace, worker, secrets, signal } = run;
  try {
    Deno.mkdirSync(dir);
    const newest = conversationOf(run)?.copies
      .toSorted((a, b) => Deno.statSync(a).size - Deno.statSync(b).size).at(-1);
    if (newest !== undefined) Deno.copyFileSync(newest, join(dir, CONVERSATION_FILE));
    const own = { work: pathsOf(workspace).work, localFiles: worker.localFiles };
    for (const place of [dir, workspace.dir]) clearOfSecrets(place, secrets, own);
    // Restoring rewrites the workspace's path in text files, and what was staged must stay as it is.
    const roots = listNames(workspace.dir)
      .filter((name) => join(workspace.dir, name) !== pathsOf(workspace).intents);
    await writeArchive(join(dir, ARCHIVE_FILE), workspace.dir, roots, signal);
    Deno.writeTextFileSync(join(dir, ORIGIN_FILE), workspace.dir);
    writeLines(join(dir, INTENTS_FILE), intents);
    const { checkout, used } = workspace;
    const manifest = { worker_agent_id, epoch, checkout, usage: used?.conversation };
    writeLines(join(dir, MANIFEST_FILE), [manifest]);
    return true;
  } catch (error) {
    remove(dir);
    const message = "The workspace cannot be handed over, so its worker will be replaced: ";
    warn(run.runner.runtime, new RepriseError("work_undelivered", message + messageOf(error)));
    return false;
  }
}

/** Fills a new workspace from the handover that its worker left at its last stop. */
export async function takeOver(run: AgentRun, dir: string | undefined): Promise<void> {
  if (dir === undefined) {
    const message = "The worker stopped on another runner, and --resume does not name its handover";
    throw new RepriseError("usage", message, `add --resume EARLIER_OUTCOME/${HANDOVER}`);
  }
  await unpack(run, dir).catch((error) => {
    const message = `${dir} is not this worker's handover: ${messageOf(error)}`;
    const hint = "give --resume the directory `handover` in the outcome of its last run";
    throw new RepriseError("input_invalid", message, hint);
  });
}

async function unpack(run: AgentRun, dir: string): Promise<void> {
  const { runner: { runtime: { workspaces } }, worker, snapshot, workspace, signal } = run;
  const has = (name: string): boolean => listNames(dir).includes(name);
  const file = (name: string, maxBytes = MAX_TEXT_BYTES): string => {
    if (isFileWithin(join(dir, name), maxBytes)) return join(dir, name);
    throw new RangeError(`it has no ${name} of at most ${maxBytes} bytes`);
  };
  const manifest = await readInput("handover", file(MANIFEST_FILE));
  if (manifest.worker_agent_id !== snapshot.worker_agent_id) {
    throw new RangeError("it is another worker's");
  }
  // The Suspend and the Resume have each begun an epoch.
  if (manifest.epoch + 2 !== snapshot.epoch) throw new RangeError("it is from another stop");
  const { work, intents } = pathsOf(workspace);
  for (const name of listNames(workspace.dir)) remove(join(workspace.dir, name));
  let origin: string;
  if (has(FORMAT5_ARCHIVE_FILE)) {
    const archive = file(FORMAT5_ARCHIVE_FILE, MAX_ARCHIVE_BYTES);
    origin = await restoreFormat5Archive(archive, workspace.dir);
  } else {
    origin = Deno.readTextFileSync(file(ORIGIN_FILE));
    const move = { origin, dir: workspace.dir };
    await restoreArchive(file(ARCHIVE_FILE, MAX_ARCHIVE_BYTES), move, signal);
  }
  if (!Deno.lstatSync(work).isDirectory) throw new RangeError("it has no agent's directory");
  if (worker.localFiles) workspaces.supply(worker.localFiles, work);
  const staged = Deno.readFileSync(file(INTENTS_FILE));
  Deno.writeFileSync(intents, staged, { createNew: true, mode: 0o600 });
  for (const path of has(CONVERSATION_FILE) && conversationOf(run)?.places() || []) {
    restoreConversation(file(CONVERSATION_FILE), path, origin, workspace.dir);
  }
  workspaces.save(Object.assign(workspace, {
    checkout: snapshot.checkout && { ...manifest.checkout, ...snapshot.checkout, path: work },
    // Whatever `setup` installed or started outside the workspace stayed on the other runner.
    needsServices: true,
    used: { epoch: manifest.epoch, conversation: manifest.usage ?? {}, run: {}, launch: {} },
  }));
}

/** Where a preset's program has the conversation outside the workspace, and where it would look for it. */
function conversationOf(
  { runner, worker: { engine, sandbox }, snapshot, workspace }: AgentRun,
): { copies: string[]; places(): string[] } | undefined {
  const preset = presetOf(engine.preset);
  // In a sandbox the workspace is the program's home, and the user's own is none of its business.
  if (sandbox !== undefined || preset === undefined) return undefined;
  const { glob, place, isPerDirectory } = preset.conversation;
  const cwd = directoryOf(preset, engineEnvironment(runner.project.env, engine));
  const session = readSession(workspace, snapshot.worker_agent_id);
  // A link could lead to any of the user's files, so only plain files count.
  const copies = globSync(glob(session), { cwd })
    .map((path) => join(cwd, path)).filter((path) => Deno.lstatSync(path).isFile);
  const usual = (): string => join(cwd, place(session, Deno.realPathSync(pathsOf(workspace).work)));
  return { copies, places: () => isPerDirectory || copies.length === 0 ? [usual()] : copies };
}

/** The agent could have named anyone's session, so a file that is there already is only ever continued. */
function restoreConversation(saved: string, path: string, origin: string, dir: string): void {
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  // A program may go back to the directory that its conversation names.
  const moved = (file: string): string =>
    (readText(file) ?? "").replaceAll(inJson(origin), () => inJson(dir));
  const text = moved(saved);
  if (!text.startsWith(moved(path))) return;
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  Deno.writeTextFileSync(path, text, { mode: 0o600 });
}
