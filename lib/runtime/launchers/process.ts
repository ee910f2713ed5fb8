import { join } from "node:path";
import { storageError } from "../../git/files.ts";
import { remove } from "../../git/remove.ts";
import { reopening } from "../../outputs/reopen.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { PROMPT_FILE } from "../../protocol/names.ts";
import { costCapArguments, expandCommand, type Placeholders } from "../../workers/engine.ts";
import type { FileWorker } from "../../workers/file.ts";
import { composePrompt } from "../../workers/prompt.ts";
import type { Project } from "../../project/project.ts";
import { failedRun, type RunEnd } from "../run_end.ts";
import { listQueueIn } from "../stages/activate.ts";
import { pathsOf } from "../workspace.ts";
import { engineFailure } from "./engine_failure.ts";
import { watchEngine } from "./engine_watch.ts";
import { engineEnvironment } from "./environment.ts";
import { GRACE_MS, startGrace } from "./grace.ts";
import { EVENTS_HEAD_BYTES } from "./output_log.ts";
import type { Launch, Launcher } from "./port.ts";
import { engineProblems } from "./readiness.ts";
import { leftUndone } from "./reminder.ts";
import { selfCommand } from "./self.ts";
import { readSession } from "./session.ts";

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
    placeholders: (launch) => writeInputs(project, worker, launch),
    reminder: worker.engine.preset && leftUndone,
    launch: (launch) => run(project, worker, launch),
  };
}

async function run(project: Project, worker: FileWorker, launch: Launch): Promise<RunEnd> {
  const { runtime, snapshot, continuation } = launch;
  const { engine } = worker;
  const workspace = launch.workspace();
  await listQueueIn(runtime, snapshot);
  const values = writeInputs(project, worker, launch);
  const continues = snapshot.epoch > 0 || continuation !== undefined;
  if (continuation) runtime.workspaces.appendIntents(workspace, [reopening(snapshot)]);
  const command = expandCommand(continues ? engine.resume! : engine.command, values);
  // Each Claim of a batch has budgets of its own, which work_queue_read gives.
  const left = snapshot.claims.length === 1 ? launch.meter.left(0) : {};
  const cap = costCapArguments(engine, command, left.cost_usd);
  const env = {
    ...engineEnvironment(project.env, engine),
    REPRISE_MCP_CONFIG: values.mcp_config,
    REPRISE_WORKER_AGENT_ID: values.worker_agent_id,
    REPRISE_REPORT_FILE: pathsOf(workspace).report,
    ...left.tokens !== undefined && { REPRISE_TOKENS_LEFT: String(left.tokens) },
    ...left.cost_usd !== undefined && { REPRISE_COST_LEFT: String(left.cost_usd) },
  };
  const watch = watchEngine(launch, engine, env);
  using grace = startGrace(launch, GRACE_MS[engine.preset ? "preset" : "command"]);
  const failure = await runtime.programs.run({ ...launch, signal: grace.signal }, {
    dir: pathsOf(workspace).work,
    command: [...command, ...cap],
    env,
    input: composePrompt(worker, snapshot, continuation?.reason, runtime.clock.now()),
    watch: (log) => grace.watch(watch.around(log)),
    headBytes: engine.preset && EVENTS_HEAD_BYTES,
  });
  const account = watch.end();
  try {
    const intents = runtime.workspaces.readIntents(workspace);
    if (failure === undefined || grace.isOver()) return { intents };
    const exit = { ...failure, called: intents.length > 0, capped: cap.length > 0, env };
    return { intents, failure: engineFailure(exit, account) };
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return failedRun({ cause: "missing_finish", detail: error.message });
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
