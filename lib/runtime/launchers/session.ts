/**
 * Names an agent's conversation. "The most recent one" would not do, as agents run side by side.
 *
 * @module
 */
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { directoryFiles } from "../../store/files.ts";
import { sessionIdOf } from "../../workers/engine.ts";
import type { Workspace } from "../workspace.ts";

const SESSION_FILE = "session_id";
const UUID_CHARS = 36;

/** The id that the engine announced, or else the one that Reprise gives it. */
export function readSession({ dir }: Workspace, workerAgentId: string): string {
  // The agent can write here, and reading a pipe would never end.
  const stat = lstatSync(join(dir, SESSION_FILE), { throwIfNoEntry: false });
  const isPlain = stat?.isFile() && stat.size === UUID_CHARS;
  const announced = isPlain && directoryFiles(dir).read(SESSION_FILE) || "";
  return /^[\da-f][\da-f-]+$/.test(announced) ? announced : sessionIdOf(workerAgentId);
}

/** Saves the id that the engine announced. Without it the resume fails, and the worker is replaced. */
export function saveSession({ dir }: Workspace, id: string): void {
  directoryFiles(dir).write(SESSION_FILE, id);
}
