import { join } from "node:path";
import { storageError } from "../../git/files.ts";
import { remove } from "../../git/remove.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { PROMPT_FILE } from "../../protocol/names.ts";
import { expandCommand, type Placeholders } from "../../workers/engine.ts";
import type { FileWorker } from "../../workers/file.ts";
import { composePrompt } from "../../workers/prompt.ts";
import type { Project } from "../../project/project.ts";
import { listQueueIn } from "../stages/activate.ts";
import type { RunEnd } from "../stages/publish.ts";
import { pathsOf } from "../workspace.ts";
import { runChild } from "./child.ts";
import { engineEnvironment, scrubbed } from "./environment.ts";
import { logPath, openLog } from "./output_log.ts";
import type { Launch, Launcher } from "./port.ts";
import { engineProblems } from "./readiness.ts";
import { selfCommand } from "./self.ts";
import { readSession, watchForSession } from "./session.ts";

/** Launches the engine of a worker file as a child process, with its own MCP server. */
export function processLauncher(project: Project, worker: FileWorker): Launcher {
  return {
    worker,
    resumable: worker.engine.resume !== undefined,
    problem(): RepriseError | undefined {
      const [first] = engineProblems(project, worker);
      return first &&
        new RepriseError(first.code, first.message, `${first.hint}; no Claim was spent`);
    },
    launch: (launch) => run(project, worker, launch),
  };
}

async function run(project: Project, worker: FileWorker, launch: Launch): Promise<RunEnd> {
  const { runtime, snapshot, signal } = launch;
  const { engine, setup } = worker;
  const workspace = launch.workspace();
  await listQueueIn(runtime, snapshot);
  const values = writeInputs(project, worker, launch);
  const log = openLog(snapshot.claims.map(({ claim_id }) => logPath(project, claim_id)));
  const start = (
    command: string[],
    env: Record<string, string>,
    input = "",
    output = log,
  ): ReturnType<typeof runChild> =>
    runChild({
      command: expandCommand(command, values),
      cwd: pathsOf(workspace).work,
      env,
      input,
      log: output,
      signal,
      onSpawn: (agent) => runtime.workspaces.save({ ...workspace, agent }),
    });

  try {
    const continues = snapshot.epoch > 0;
    const broken = !continues && setup && await start(setup, scrubbed(project.env));
    if (broken) return { intents: [], failure: { cause: "setup_failed", detail: broken } };
    const env = {
      ...engineEnvironment(project.env, engine),
      REPRISE_MCP_CONFIG: values.mcp_config,
      REPRISE_WORKER_AGENT_ID: values.worker_agent_id,
    };
    const prompt = composePrompt(worker, snapshot);
    const detail = continues
      ? await start(engine.resume!, env, prompt)
      : await start(engine.command, env, prompt, watchForSession(log, engine, workspace));
    const intents = runtime.workspaces.readIntents(workspace);
    return detail === undefined
      ? { intents }
      : { intents, failure: { cause: "engine_failed", detail } };
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return { intents: [], failure: { cause: "missing_finish", detail: error.message } };
  } finally {
    log.close();
    runtime.workspaces.save(workspace);
  }
}

/** Writes what the agent's server reads, and returns what the engine's command can refer to. */
function writeInputs(project: Project, worker: FileWorker, launch: Launch): Placeholders {
  const workspace = launch.workspace();
  const { snapshot, intents, mcpConfig } = pathsOf(workspace);
  const [command, ...args] = [
    ...selfCommand(project.env),
    "mcp",
    "--snapshot",
    snapshot,
    "--intents",
    intents,
  ];
  const files = {
    [snapshot]: JSON.stringify(launch.snapshot),
    [join(workspace.dir, PROMPT_FILE)]: worker.prompt,
    [mcpConfig]: JSON.stringify({ mcpServers: { "work-queue": { command, args } } }),
  };
  try {
    for (const [path, text] of Object.entries(files)) {
      // Before a gate, the agent may have left a link here that leads out of its sandbox.
      remove(path);
      Deno.writeTextFileSync(path, text, { createNew: true });
    }
  } catch (error) {
    throw storageError(error, workspace.dir);
  }
  return {
    worker_dir: worker.dir,
    workspace: workspace.dir,
    mcp_config: mcpConfig,
    worker_agent_id: launch.snapshot.worker_agent_id,
    session_id: readSession(workspace, launch.snapshot.worker_agent_id),
    mcp_command_json: JSON.stringify(command),
    mcp_args_json: JSON.stringify(args),
  };
}
