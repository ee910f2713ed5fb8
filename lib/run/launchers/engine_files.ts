/**
 * The files of a workspace through which Reprise and an engine talk: what the engine is given, and
 * what it tells of its run. The agent can write to all of them.
 *
 * @module
 */

import { lstatSync } from "node:fs";
import { join } from "node:path";
import { exists, onDiskNow } from "../../git/files.ts";
import { remove } from "../../git/remove.ts";
import { mcpCommand, selfCommand } from "../../host/self.ts";
import { pathsOf, type Workspace } from "../../host/workspace.ts";
import { messageOf, orNothing } from "../../protocol/errors.ts";
import { PROMPT_FILE } from "../../protocol/names.ts";
import { parseJson } from "../../protocol/parse.ts";
import { shellWord } from "../../protocol/text.ts";
import { directoryFiles } from "../../store/files.ts";
import { type Placeholders, sessionIdOf } from "../../workers/engine.ts";
import { type EngineReport, readEngineReport } from "../../workers/report.ts";
import { readText } from "../../workers/text.ts";
import type { EngineLaunch } from "./port.ts";

const IS_WINDOWS = Deno.build.os === "windows";
/** A script is a file, because some agents expand `$` in a server's arguments. */
const SERVER_SCRIPT = ".server";
/** Each launch makes `bin` anew, so this note in it is about the agent's last turn. */
const SERVER_FAILED = ".server-failed";
const SESSION_FILE = "session_id";
const MAX_SESSION_BYTES = 1_024;
const MAX_REPORT_BYTES = 65_536;

/** Writes what the agent's server reads, and returns what the engine's command can refer to. */
export function writeInputs(launch: EngineLaunch): Placeholders {
  const { project, worker, snapshot } = launch;
  const { worker_agent_id } = snapshot;
  const workspace = launch.workspace();
  const atExit = worker.engine.protocol === "exit" && { pushes_at_exit: true };
  return onDiskNow(workspace.dir, () => {
    writeAnew(pathsOf(workspace).snapshot, JSON.stringify({ ...snapshot, ...atExit }));
    writeAnew(join(workspace.dir, PROMPT_FILE), worker.prompt);
    writeBin(pathsOf(workspace).bin, selfCommand(project.env));
    return {
      ...writeMcpConfig(workspace, serverCommand(launch)),
      worker_dir: worker.dir,
      worker_agent_id,
      session_id: readSession(workspace, worker_agent_id),
    };
  });
}

/** Writes the file that tells an MCP client of its server, and returns the placeholders for both. */
export function writeMcpConfig(
  workspace: Workspace,
  [command, ...args]: string[],
): Omit<Placeholders, "worker_dir" | "worker_agent_id" | "session_id"> {
  const { mcpConfig } = pathsOf(workspace);
  writeAnew(mcpConfig, JSON.stringify({ mcpServers: { "work-queue": { command, args } } }));
  return {
    workspace: workspace.dir,
    mcp_config: mcpConfig,
    mcp_command_json: JSON.stringify(command),
    mcp_args_json: JSON.stringify(args),
  };
}

/** Before a gate, the agent may have left a link here that leads out of its sandbox. */
function writeAnew(path: string, text: string, mode?: number): void {
  remove(path);
  Deno.writeTextFileSync(path, text, { createNew: true, mode });
}

/** This directory leads an engine's PATH, so nothing that an agent left in it may stay. */
function writeBin(bin: string, reprise: string[]): void {
  const forCmd = (word: string): string => `"${word.replaceAll("%", "%%")}"`;
  const [name, text] = IS_WINDOWS
    ? ["reprise.cmd", `@${reprise.map(forCmd).join(" ")} %*\r\n`]
    : ["reprise", `#!/bin/sh\nexec ${reprise.map(shellWord).join(" ")} "$@"\n`];
  remove(bin);
  Deno.mkdirSync(bin);
  writeAnew(join(bin, name), text, 0o700);
  const note = `true >${shellWord(join(bin, SERVER_FAILED))}`;
  writeAnew(join(bin, SERVER_SCRIPT), `"$@" && exit\nstatus=$?\n${note}\nexit $status\n`);
}

/**
 * The command of a launch's MCP server, behind a shell. The server is the agent's child, so the shell
 * notes its failure before the agent can notice it. An agent that stops its server stops the shell too.
 */
export function serverCommand({ project, workspace }: EngineLaunch): string[] {
  const { snapshot, intents, bin } = pathsOf(workspace());
  const command = mcpCommand(project.env, snapshot, intents);
  return IS_WINDOWS ? command : ["/bin/sh", join(bin, SERVER_SCRIPT), ...command];
}

/** Whether a server of the last launch was killed, or failed by itself. */
export function hasServerDied(workspace: Workspace): boolean {
  return exists(join(pathsOf(workspace).bin, SERVER_FAILED));
}

/** The id that the engine announced, if it did. It can be any text. */
export function announcedSession({ dir }: Workspace): string | undefined {
  const path = join(dir, SESSION_FILE);
  return isPlainFile(path) && orNothing(() => readText(path, path, MAX_SESSION_BYTES)) || undefined;
}

/**
 * The UUID of an agent's conversation: the one that its engine announced, or else the one that
 * Reprise gives it. "The most recent one" would not do, as agents run side by side.
 */
export function readSession(workspace: Workspace, workerAgentId: string): string {
  const announced = announcedSession(workspace) ?? "";
  return /^[\da-f][\da-f-]{35}$/.test(announced) ? announced : sessionIdOf(workerAgentId);
}

/** Saves the id that the engine announced. Without it the resume fails, and the worker is replaced. */
export function saveSession({ dir }: Workspace, id: string): void {
  directoryFiles(dir).write(SESSION_FILE, id);
}

/** What is in `$REPRISE_REPORT_FILE`. Most engines write nothing there. */
export function readReportFile(workspace: Workspace): EngineReport {
  const { report: path } = pathsOf(workspace);
  try {
    const text = isPlainFile(path) ? readText(path, "the report", MAX_REPORT_BYTES) : "";
    return readEngineReport(text.trim() === "" ? {} : parseJson(text, "the report"));
  } catch (error) {
    return { usage: {}, problems: [messageOf(error)] };
  }
}

/** Reading a pipe would never end, and a link may lead out of the agent's sandbox. */
export function isPlainFile(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.isFile() === true;
}
