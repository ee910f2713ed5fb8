/** Says why a worker's programs cannot start on this machine, before a Claim is spent on them. @module */

import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { presetOf } from "../../agents/presets.ts";
import { runGit } from "../../git/program.ts";
import type { ProgramFailure } from "../../host/child.ts";
import { engineEnvironment, findProgram } from "../../host/environment.ts";
import { openPrograms, type Program } from "../../host/programs.ts";
import { borrowLogin, expiresWithin, findLogin, notRenewed } from "../../host/sandbox/login.ts";
import { namespaceProblem, sandboxProblem } from "../../host/sandbox/systems.ts";
import { selfCommand } from "../../host/self.ts";
import { openWorkspaces, pathsOf } from "../../host/workspace.ts";
import type { Project } from "../../project/project.ts";
import { systemClock } from "../../protocol/clock.ts";
import { shortenedAtWord } from "../../protocol/cut.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { shellWord } from "../../protocol/text.ts";
import { redacted, secretsAmong } from "../../safeguards/secrets.ts";
import { type Engine, expandCommand, isCodingAgent, isWrapped } from "../../workers/engine.ts";
import { type FileWorker, workerPath } from "../../workers/file.ts";
import { writeMcpConfig } from "./engine_files.ts";

type Machine = Pick<Project, "root" | "env">;

/** Landing merges with `git merge-tree --write-tree`, which came with this release. */
const OLDEST_GIT = { major: 2, minor: 38 };

const WITHOUT_SANDBOX = "or put `sandbox: false` in the worker file, and it can read your files";

/** What keeps a worker's agents, or its landings, from starting. It runs none of the worker's programs. */
export async function workerProblems(
  machine: Machine,
  worker: FileWorker,
  of: "agent" | "landing" = "agent",
): Promise<RepriseError[]> {
  // A landing runs only the checks, so it needs the setup and the sandbox only if there are any.
  const runsPrograms = of === "agent" || worker.checks.length > 0;
  const engines = of === "agent" ? worker.engines : [];
  const noSandbox = runsPrograms && worker.sandbox && sandboxProblem(machine.env);
  const problems = [
    worker.checkout && await gitProblem(),
    ...runsPrograms ? missingPrograms(machine, worker, engines) : [],
    ...await Promise.all(engines.map((engine) => missingLogin(machine, worker, engine))),
    noSandbox &&
    new RepriseError(noSandbox.code, noSandbox.message, `${noSandbox.hint}; ${WITHOUT_SANDBOX}`),
  ];
  return problems.flatMap((problem) => problem ? inFile(worker, problem) : []);
}

function inFile({ name }: FileWorker, { code, message, hint }: RepriseError): RepriseError {
  return new RepriseError(code, `${workerPath(name)}: ${message}`, hint);
}

let isGitNewEnough = false;

/** Why this machine's Git cannot do a job with a checkout. Whoever runs it next says if it cannot run at all. */
export async function gitProblem(): Promise<RepriseError | undefined> {
  if (isGitNewEnough) return undefined;
  const [version, major, minor] =
    /(\d+)\.(\d+)/.exec(await runGit(["--version"]).catch(() => "")) ?? [];
  if (version === undefined) return undefined;
  isGitNewEnough = (Number(major) - OLDEST_GIT.major || Number(minor) - OLDEST_GIT.minor) >= 0;
  return isGitNewEnough ? undefined : new RepriseError(
    "git_missing",
    `a checkout needs Git ${OLDEST_GIT.major}.${OLDEST_GIT.minor} or later, and this is ${version}`,
    "install a newer Git; on Ubuntu 22.04, first run `sudo add-apt-repository ppa:git-core/ppa`",
  );
}

function missingPrograms(
  { env }: Machine,
  { setup, checks, dir }: FileWorker,
  engines: Engine[],
): RepriseError[] {
  const commands: (readonly [key: string, words?: string[]])[] = [
    ...engines.flatMap(({ command, resume }) =>
      [["engine.command", command], ["engine.resume", resume]] as const
    ),
    ["setup", setup?.command],
    ...checks.map(({ name, command }) => [`checks.${name}`, command] as const),
  ];
  const seen = new Set<string>();
  return commands.flatMap(([key, words = []]) => {
    const [program] = expandCommand(words, { worker_dir: dir });
    if (program === undefined || seen.has(program) || findProgram(program, env)) return [];
    seen.add(program);
    if (engines.some(({ preset }) => preset === program)) {
      const hint = `run \`npm install --global ${presetOf(program).npm.name}\``;
      return unavailable(`${program} is not on the PATH`, hint);
    }
    const runs = `${key} runs ${JSON.stringify(program)}`;
    if (!isAbsolute(program) || !existsSync(program)) {
      const hint = "install it or put it on the PATH";
      return unavailable(`${runs}, and there is no such program`, hint);
    }
    const hint = `run \`chmod +x ${shellWord(program)}\`, or name its interpreter first`;
    return unavailable(`${runs}, which is not executable`, hint);
  });
}

async function missingLogin(
  machine: Machine,
  { sandbox }: FileWorker,
  engine: Engine,
): Promise<RepriseError | undefined> {
  if (await hasLogin(machine, engine)) return undefined;
  const name = engine.preset!;
  const { keys, login } = presetOf(name);
  if (!hasSignOfLogin(machine, engine)) {
    const hint = `set ${keys[0]}, run \`${login.command}\`, or name another key in engine.env`;
    return unavailable(`${name} has no key and no login`, hint);
  }
  // Outside a sandbox the program can reach a keychain, and settings that Reprise does not read.
  if (sandbox === undefined) return undefined;
  const message = `${name} has no key, and no login that a sandbox can be given`;
  return unavailable(message, login.remedy(machine.env));
}

/** Whether a preset has a key or a login that Reprise can see. Only its provider can tell whether that is good. */
export async function hasLogin(machine: Machine, engine: Engine): Promise<boolean> {
  // A wrapper can bring a key of its own.
  if (engine.preset === undefined || isWrapped(engine)) return true;
  const { keys, login: { provider } } = presetOf(engine.preset);
  return engine.env.some((name) => !keys.includes(name) && machine.env[name]) ||
    engine.command.some((word) => provider?.test(word)) ||
    await findLogin(machine, engine.preset) !== undefined;
}

/** Whether the user has any of the program's files, or has chosen a provider for it. */
function hasSignOfLogin({ root, env }: Machine, engine: Engine): boolean {
  const variables: Machine["env"] = {
    ...engineEnvironment(env, engine),
    HOME: env.HOME ?? env.USERPROFILE,
  };
  return presetOf(engine.preset!).login.signs.some((sign) => {
    const [, variable, rest] = /^\$(\w+)(.*)/.exec(sign) ?? [];
    if (variable === undefined) return existsSync(resolve(root, sign));
    return Boolean(variables[variable]) && (!rest || existsSync(`${variables[variable]}${rest}`));
  });
}

function unavailable(message: string, hint?: string): RepriseError {
  return new RepriseError("engine_unavailable", message, hint);
}

const DRY_RUN_TIMEOUT_MS = 120_000;
const MAX_QUOTED_CHARS = 400;
/** It stands for the queue's MCP server, which has no Claim to serve. */
const NO_SERVER = ["/usr/bin/true"];

/** Whether there is anything to try. A command of the user's own is not run, as it might do its job. */
export function hasDryRun({ sandbox, engines }: FileWorker): boolean {
  return sandbox !== undefined || engines.some(isCodingAgent);
}

/**
 * Starts a worker's engines as a Claim would, in their sandbox, and says why one would not start.
 * They get no prompt, so no tokens are spent.
 */
export async function dryRun(
  project: Project,
  worker: FileWorker,
  interrupt?: AbortSignal,
): Promise<RepriseError | undefined> {
  try {
    for (const engine of hasDryRun(worker) ? worker.engines : []) {
      const timeout = AbortSignal.timeout(DRY_RUN_TIMEOUT_MS);
      await start(project, { ...worker, engine }, AbortSignal.any([timeout, interrupt ?? timeout]));
    }
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    return inFile(worker, error);
  }
}

async function start(project: Project, worker: FileWorker, signal: AbortSignal): Promise<void> {
  const { engine, engines, sandbox } = worker;
  const preset = presetOf(engine.preset);
  // Such a program would start all the same, and every command of its agent would fail.
  const noNamespaces = !sandbox && preset?.hasOwnSandbox && namespaceProblem(project.env);
  if (noNamespaces) {
    const { code, message, hint } = noNamespaces;
    throw new RepriseError(code, `${engine.preset} cannot run commands, as ${message}`, hint);
  }
  const loan = sandbox && preset && await borrowLogin(project, engine.preset!);
  if (expiresWithin(loan, 0)) {
    // Its provider may only be down, which is what the other engines are for.
    if (engines.length > 1) return;
    throw unavailable(notRenewed(project, engine.preset!));
  }

  const workspaces = openWorkspaces(project);
  const programs = openPrograms(project, workspaces);
  const id = `doctor-${systemClock.nonce()}`;
  const workspace = workspaces.ensure(id, id);
  const of = { launcher: { worker }, snapshot: { claims: [] }, workspace: () => workspace, signal };
  const env = { ...engineEnvironment(project.env, engine), ...loan?.env };
  const output: Uint8Array[] = [];
  const said = (): string => redacted(Buffer.concat(output).toString().trim(), secretsAmong(env));
  const watch: Program["watch"] = () => (chunk) => output.push(chunk);
  const dir = pathsOf(workspace).work;
  const program = (...command: string[]): Program => ({ command, dir, env, watch });
  const refuse = (failure?: ProgramFailure): void => {
    if (failure !== undefined) throw unavailable(failure.detail);
    output.length = 0;
  };

  try {
    // The agent's tools are served by Reprise itself, from inside the sandbox.
    if (sandbox && engine === engines[0]) {
      refuse(await programs.run(of, program(...selfCommand(project.env), "--version")));
    }
    const command = expandCommand(engine.command, {
      ...writeMcpConfig(workspace, NO_SERVER),
      worker_dir: worker.dir,
      worker_agent_id: "doctor",
      session_id: crypto.randomUUID(),
    });
    if (engine.protocol === "acp") {
      const { converse } = await import("./acp.ts");
      const runtime = { programs, clock: systemClock };
      refuse(await converse(runtime, of, program(...command), { server: NO_SERVER }));
    } else if (preset !== undefined && !isWrapped(engine)) {
      const { args = [], complaint } = preset.withoutPrompt;
      const failure = await programs.run(of, program(...command, ...args));
      if (!complaint?.test(said())) refuse(failure);
    }
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    const words = shortenedAtWord(said().replace(/\s+/g, " "), MAX_QUOTED_CHARS);
    throw new RepriseError(error.code, `${error.message}${words && `: ${words}`}`, error.hint);
  } finally {
    await workspaces.remove(workspace);
  }
}
