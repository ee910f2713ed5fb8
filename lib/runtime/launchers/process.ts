import type { Project } from "../../project/project.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { type Engine, isResumable } from "../../workers/engine.ts";
import type { FileWorker } from "../../workers/file.ts";
import { composePrompt } from "../../workers/prompt.ts";
import type { RunEnd } from "../run_end.ts";
import { runEngine, writeInputs } from "./engine.ts";
import { launchUntilExit } from "./exit.ts";
import { GRACE_MS } from "./grace.ts";
import type { Launch, Launcher } from "./port.ts";
import { engineProblems } from "./readiness.ts";
import { leftUndone } from "./reminder.ts";
import { hasServerDied } from "./server_exit.ts";

type Protocol = (project: Project, worker: FileWorker, launch: Launch) => Promise<RunEnd>;

const PROTOCOLS: Record<Engine["protocol"] & string | "mcp", Protocol> = {
  mcp: launchWithTools,
  exit: launchUntilExit,
  acp: async (...args) => (await import("./acp/launch.ts")).launchOverAcp(...args),
};

/** Launches the engine of a worker file as a child process, with its own MCP server. */
export function processLauncher(project: Project, worker: FileWorker): Launcher {
  const { preset, protocol } = worker.engine;
  return {
    worker,
    resumable: isResumable(worker.engine),
    yieldsUntilDone: protocol === "exit",
    problem(): RepriseError | undefined {
      const [first] = engineProblems(project, worker);
      return first &&
        new RepriseError(first.code, first.message, `${first.hint}; no Claim was spent`);
    },
    placeholders: (launch) => writeInputs(project, worker, launch),
    reminder: preset || protocol === "acp" ? leftUndone : undefined,
    hasLostTools: (launch) => hasServerDied(launch.workspace()),
    launch: (launch) => PROTOCOLS[protocol ?? "mcp"](project, worker, launch),
  };
}

function launchWithTools(project: Project, worker: FileWorker, launch: Launch): Promise<RunEnd> {
  const { runtime, snapshot, continuation } = launch;
  const { command, resume, preset } = worker.engine;
  const continues = snapshot.epoch > 0 || continuation !== undefined;
  return runEngine(project, worker, launch, {
    command: continues ? resume! : command,
    input: composePrompt(worker, snapshot, continuation?.reason, runtime.clock.now()),
    graceMs: GRACE_MS[preset ? "preset" : "command"],
  });
}
