/** Runs the programs of a worker on this machine: its setup, its engine and its checks. @module */

import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import type { Project } from "../project/project.ts";
import type { JsonObject, Snapshot } from "../protocol/types/mod.ts";
import type { GivenSecrets } from "../safeguards/secrets.ts";
import type { Setup } from "../workers/checks.ts";
import { expandCommand, type Placeholders } from "../workers/engine.ts";
import type { FileWorker } from "../workers/file.ts";
import type { Worker } from "../workers/worker.ts";
import { type Child, type ProgramFailure, runChild, type Start } from "./child.ts";
import { scrubbed } from "./environment.ts";
import { logPath, maskedLog, openLog, type Sink } from "./logs.ts";
import { findProcesses, MARK_VARIABLE } from "./processes.ts";
import { confine } from "./sandbox/confine.ts";
import { markOf, type Role, type Workspace, type Workspaces } from "./workspace.ts";

/** The run that a program belongs to. */
export interface ProgramRun {
  launcher: { worker: Worker & Partial<Pick<FileWorker, "engine">>; secrets?: GivenSecrets };
  snapshot: Pick<Snapshot, "claims" | "checkout">;
  workspace(): Workspace;
  /** Ends the program. */
  signal: AbortSignal;
}

export interface Program extends Pick<Child, "command" | "dir" | "input" | "dialogue"> {
  /** Variables beyond those that every program needs. None of those is a credential. */
  env?: Record<string, string>;
  /** Sees the output on its way to the Claim's log. */
  watch?(log: Sink): Sink;
  /** How much of the start of its output is kept, if not the usual. */
  headBytes?: number;
}

export interface SetupProgram extends Pick<Program, "dir" | "watch"> {
  setup: Setup;
  /** Whom it prepares the directory for. Only with `resume` has an agent had it already. */
  purpose: "agent" | "check" | "resume";
  values: Partial<Placeholders>;
}

/** One run of a check. The directory above `dir` is the check's too. */
interface CheckProgram extends Pick<Program, "command" | "dir" | "watch"> {
  name: string;
  result?: JsonObject;
}

/** Each method resolves once the program has ended, and says what went wrong if anything did. */
export interface Programs {
  /** Runs an engine, and ends all that it leaves running. A later run can kill it after a crash. */
  run(of: ProgramRun, program: Program): Promise<ProgramFailure | undefined>;
  /** Runs `setup`. What it leaves running stays. */
  setUp(of: ProgramRun, program: SetupProgram): Promise<ProgramFailure | undefined>;
  check(of: ProgramRun, program: CheckProgram): Promise<ProgramFailure | undefined>;
}

export function openPrograms(project: Project, workspaces: Workspaces): Programs {
  const logsOf = ({ snapshot }: ProgramRun): string[] =>
    snapshot.claims.map(({ claim_id }) => logPath(project, claim_id));
  const note = (of: ProgramRun, text: string): void =>
    openLog(logsOf(of)).write(Buffer.from(`[${text}]\n`));

  async function run(
    of: ProgramRun,
    program: Program,
    role: Role = "agent",
    isSetup = false,
  ): Promise<ProgramFailure | undefined> {
    const { launcher: { worker: { sandbox, dir: workerDir, engine }, secrets }, signal } = of;
    const workspace = of.workspace();
    const mark = markOf(workspace, role);
    // No process outlasts its sandbox.
    const leavesServices = isSetup && sandbox === undefined;

    async function follow(start: Start): Promise<ProgramFailure | undefined> {
      const log = maskedLog(openLog(logsOf(of), program.headBytes), secrets);
      let leader: Workspace["agent"];
      try {
        const failure = await runChild({
          ...program,
          ...start,
          log: program.watch?.(log.write) ?? log.write,
          signal,
          leavesServices,
          onSpawn: (agent) => workspaces.save({ ...workspace, agent: leader = agent }),
        });
        if (!leavesServices || failure !== undefined) workspaces.stopAgent(workspace, role);
        else if (findProcesses({ mark, group: leader!.pid }).length > 0) {
          workspace.services = { ...workspace.services, [role]: leader };
          workspace.needsServices ||= role === "setup";
        }
        return failure;
      } finally {
        log.close();
        workspaces.save(workspace);
      }
    }

    const env = { ...scrubbed(project.env), ...program.env, [MARK_VARIABLE]: mark };
    if (sandbox === undefined) return await follow({ ...program, env });
    const preset = role === "agent" ? engine?.preset : undefined;
    const occupant = { ...program, env, sandbox, workerDir, preset, isSetup };
    return await confine(project, occupant, follow, signal);
  }

  const setUp: Programs["setUp"] = async (of, { setup, dir, purpose, values, watch }) => {
    const command = expandCommand(setup.command, values);
    const install = (): Promise<ProgramFailure | undefined> =>
      run(of, { command, dir, watch }, purpose === "check" ? "check" : "setup", true);
    const { launcher: { worker: { sandbox } }, snapshot: { checkout } } = of;
    // Without a sandbox, package managers find their own caches in the user's home.
    if (sandbox === undefined || purpose === "resume") return await install();
    const { withDownloads } = await import("./downloads.ts");
    return await withDownloads({
      cacheDir: join(project.stateDir, "cache", "setup"),
      home: dirname(dir),
      sandbox,
      command: setup.command,
      base: checkout?.base?.commit,
      isBase: purpose === "agent" && checkout?.commit === checkout?.base?.commit,
      note: (text) => note(of, text),
    }, install);
  };

  const check: Programs["check"] = async (of, { name, result, ...program }) => {
    const previousCommit = of.snapshot.checkout?.commit;
    const resultFile = join(dirname(program.dir), "result.json");
    if (result) Deno.writeTextFileSync(resultFile, `${JSON.stringify(result)}\n`);
    const env = {
      // Test runners take this to mean that nobody watches, so they run once and ask nothing.
      CI: "true",
      ...previousCommit && { REPRISE_PREVIOUS_COMMIT: previousCommit },
      ...result && { REPRISE_RESULT_FILE: resultFile },
    };
    note(of, `check ${name}`);
    const failure = await run(of, { ...program, env }, "check");
    note(of, `check ${name} ${failure?.ending ?? "passed"}`);
    return failure;
  };

  return { run, setUp, check };
}
