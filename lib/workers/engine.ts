import { presetOf } from "../agents/presets.ts";
import { sha256 } from "../protocol/canonical.ts";
import type {
  EnginePreset,
  EngineSettings,
  ListedEngine,
  WorkerFile,
} from "../protocol/types/mod.ts";
import { cannotBatch, invalidWorker } from "./worker.ts";

/** How to start an agent. The commands still hold their placeholders. */
export type Engine = {
  command: string[];
  /** Continues the same agent after a gate. */
  resume?: string[];
  /** The variables that are passed on, if they are set. */
  env: string[];
  preset?: EnginePreset;
  /** Absent for MCP. */
  protocol?: "exit" | "acp";
};

/** What each `{name}` in a command stands for. */
export type Placeholders = {
  worker_dir: string;
  /** Holds the agent's directory and its MCP server's files: all that a sandbox must let it write. */
  workspace: string;
  mcp_config: string;
  worker_agent_id: string;
  /** A UUID for the agent's conversation, the same before and after a gate. */
  session_id: string;
  /** The MCP server's program and arguments as JSON, for an engine that reads no config file. */
  mcp_command_json: string;
  mcp_args_json: string;
};

/** The UUID of a worker's conversation. It is marked as version 4, which every program takes. */
export function sessionIdOf(workerAgentId: string): string {
  return sha256(workerAgentId).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

/** Fills in the placeholders. Other braces stay, and what is filled in is not read again. */
export function expandCommand(command: string[], values: Partial<Placeholders>): string[] {
  const known = new Map(Object.entries(values));
  return command.map((word) =>
    word.replace(/\{(\w+)\}/g, (whole, name: string) => known.get(name) ?? whole)
  );
}

/** A worker's engines, in order. Coding agents get a sandbox unless the worker declines it. */
export function defineEngines(
  front: WorkerFile,
): Pick<WorkerFile, "sandbox"> & { engines: Engine[] } {
  const given = [front.engine].flat();
  const sandbox = front.sandbox ??
    given.some((one) => typeof one === "string" || isCodingAgent(one));
  const engines = given.map((one, index) =>
    defineEngine(one, Boolean(sandbox), Array.isArray(front.engine) ? `engine[${index}]` : "engine")
  );
  for (const engine of engines) {
    const { preset, protocol } = engine;
    // A wrapper may report a cost of its own.
    if (front["max-cost"] !== undefined && !isWrapped(engine) && !presetOf(preset)?.costCap) {
      throw invalidWorker(`max-cost cannot bind, as ${preset} reports no cost`, "use max-tokens");
    }
    if (protocol !== undefined && (front["max-claims"] ?? 1) > 1) {
      throw cannotBatch(`the protocol ${protocol}`, "remove max-claims");
    }
  }
  return { engines, sandbox };
}

/** The commands that a worker file gives under `key`. With a preset, its command stands for the program. */
export function defineEngine(
  engine: EnginePreset | EngineSettings,
  isSandboxed = false,
  key = "engine",
): Engine {
  const settings: EngineSettings = typeof engine === "string" ? { preset: engine } : engine;
  const { command, resume, preset, args, env = [], protocol = "mcp" } = settings;
  env.forEach((name, index) => assertPassable(name, `${key}.env[${index}]`));
  if (protocol !== "mcp" && (preset !== undefined || resume !== undefined)) {
    const stray = preset === undefined ? "resume" : "preset";
    throw invalidWorker(
      `${key}.${stray} is for the protocol mcp, and not for ${protocol}`,
      "give only engine.command, or remove engine.protocol",
    );
  }
  if (preset !== undefined) {
    const known = presetOf(preset);
    const program = command ?? [preset];
    const words = known.commands(args ?? [], isSandboxed);
    return {
      preset,
      command: [...program, ...words.start],
      resume: resume ?? [...program, ...words.resume],
      env: [...new Set([...known.keys, ...env])],
    };
  }
  if (command === undefined) throw invalidWorker(`${key} needs a command or a preset`);
  if (args !== undefined) {
    throw invalidWorker(`${key}.args is for a preset`, "put the arguments in engine.command");
  }
  if (protocol !== "mcp") return { command, env, protocol };
  return resume === undefined ? { command, env } : { command, resume, env };
}

/**
 * The engines as the ledger knows them. Each has the name of its preset or program. A second engine
 * on one preset is taken to have a limit of its own, as another model or provider has.
 */
export function listEngines(engines: Engine[]): ListedEngine[] {
  const names = engines.map(({ preset, command }) =>
    preset ?? (/[a-z\d][\w.-]{0,40}$/i.exec(command[0]!)?.[0] ?? "engine")
  );
  return engines.map(({ preset }, index) => {
    const name = names[index]!;
    if (names.indexOf(name) < index) return { name: `${name}-${index + 1}` };
    return { name, ...preset && { preset } };
  });
}

/** Whether the same agent may go on after a gate. An ACP agent says so only once it runs. */
export function isResumable({ resume, protocol }: Engine): boolean {
  return resume !== undefined || protocol === "acp";
}

/** Whether the engine is a model's agent that prints events, and not just any command. */
export function isCodingAgent({ preset, protocol }: EngineSettings): boolean {
  return preset !== undefined || protocol === "acp";
}

/** Whether the command is the user's own, with or without a preset behind it. */
export function isWrapped({ preset, command }: Engine): boolean {
  return command[0] !== preset;
}

function assertPassable(name: string, key: string): void {
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw invalidWorker(`${key} must be the name of a variable, with no value`);
  }
  // Windows ignores the case of a variable's name.
  if (/^REPRISE_(\w*_)?TOKEN(_FILE)?$/i.test(name)) {
    throw invalidWorker(`${key} names ${name}, which an agent must never hold`);
  }
}
