/**
 * Names an agent's conversation. "The most recent one" would not do, as agents run side by side.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { directoryFiles } from "../../store/files.ts";
import { type Engine, sessionIdOf } from "../../workers/engine.ts";
import { parseEvent } from "../../workers/events/reading.ts";
import { PRESETS } from "../../workers/presets.ts";
import type { Workspace } from "../workspace.ts";
import type { OutputLog } from "./output_log.ts";

const SESSION_FILE = "session_id";
const UUID_CHARS = 36;
/** A program announces its conversation before anything that a model says. */
const MAX_PREAMBLE_CHARS = 65_536;

/** The id that the engine announced, or else the one that Reprise gives it. */
export function readSession({ dir }: Workspace, workerAgentId: string): string {
  // The agent can write here, and reading a pipe would never end.
  const stat = lstatSync(join(dir, SESSION_FILE), { throwIfNoEntry: false });
  const isPlain = stat?.isFile() && stat.size === UUID_CHARS;
  const announced = isPlain && directoryFiles(dir).read(SESSION_FILE) || "";
  return /^[\da-f][\da-f-]+$/.test(announced) ? announced : sessionIdOf(workerAgentId);
}

/** Passes output on to the log, and saves the first id that the engine announces in it. */
export function watchForSession(log: OutputLog, { preset }: Engine, { dir }: Workspace): OutputLog {
  let read = preset && PRESETS[preset].read;
  let preamble = "";
  return {
    close: log.close,
    write(chunk): void {
      log.write(chunk);
      if (read === undefined || preamble.length > MAX_PREAMBLE_CHARS) return;
      preamble += Buffer.from(chunk).toString();
      const events = preamble.split("\n").map((line) => parseEvent(line) ?? {});
      const id = events.map((event) => read!(event, 0)?.session).find(Boolean);
      if (id === undefined) return;
      read = undefined;
      // Without the file the resume command fails, and the worker is replaced.
      directoryFiles(dir).write(SESSION_FILE, id);
    },
  };
}
