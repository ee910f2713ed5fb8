/** Decides all that one program of a worker may use, and runs it in a sandbox with those rules. @module */

import { Buffer } from "node:buffer";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { presetOf, PRESETS } from "../../agents/presets.ts";
import { exists, onDiskNow } from "../../git/files.ts";
import { removeLarge } from "../../git/remove.ts";
import type { Project } from "../../project/project.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { isLoopback, type Sandbox } from "../../workers/sandbox.ts";
import { failureOf, KILLED_BY, type ProgramFailure, type Start } from "../child.ts";
import { selfCommand } from "../self.ts";
import { type System, SYSTEMS } from "./systems.ts";
import { homeOf, isWithin, realPath, realPaths, toolPaths, trustedPath } from "./visible.ts";

/** A program, and whose it is. The directory above its own is its home. */
export interface Occupant extends Start {
  sandbox: Sandbox;
  workerDir?: string;
  /** Present for the agent alone: `setup` and the checks get no provider and no login. */
  preset?: string;
  /** Whether to say so if the program leaves processes, which end with the sandbox. */
  isSetup: boolean;
}

/** What the process that holds a sandbox is told. */
export interface Confinement {
  rules: SandboxRuntimeConfig;
  /** The servers of this machine that must be carried to the sandbox's own loopback. */
  relayed: string[];
  /** Runs inside, and starts the program. */
  script: string;
}

/** In a sandbox's scratch directory, the program can write `tmp`, and read `given`. */
export const PLAN_FILE = "plan.json";
const STARTED_FILE = "tmp/.sandbox-started";

/** A socket's path has about 104 bytes, and the scratch directory and the runtime's name take 60. */
const MAX_TEMP_PATH_BYTES = 40;

/** Runs a program in a sandbox. `run` starts the holder, and resolves once no process of it is left. */
export async function confine(
  project: Project,
  occupant: Occupant,
  run: (holder: Start) => Promise<ProgramFailure | undefined>,
  signal: AbortSignal,
  system: System = SYSTEMS[Deno.build.os]!,
): Promise<ProgramFailure | undefined> {
  // It holds sockets, whose paths have a short limit. So it cannot be in the workspace.
  const usual = realPath(tmpdir());
  const dir = usual && Buffer.byteLength(usual) <= MAX_TEMP_PATH_BYTES ? usual : "/tmp";
  const scratch = Deno.realPathSync(Deno.makeTempDirSync({ dir, prefix: "reprise-" }));
  try {
    const writable = onDiskNow(scratch, () => writePlan(project, occupant, scratch, system));
    const PATH = trustedPath(project.env.PATH, writable).join(delimiter);
    const failure = await run({
      command: [...selfCommand(project.env), "sandbox", scratch],
      // The runtime puts empty files in its working directory, which must not be the checkout.
      dir: scratch,
      env: { ...occupant.env, PATH, TMPDIR: scratch },
    });
    if (failure === undefined) return undefined;
    const { command } = occupant;
    // One that was stopped or killed has not failed to start.
    if (failure.status !== undefined && !signal.aborted && !exists(join(scratch, STARTED_FILE))) {
      const message = `${command[0]} could not start in its sandbox`;
      throw new RepriseError("machine_fault", message, "what it printed says why");
    }
    const killer = KILLED_BY[failure.status ?? 0];
    if (killer !== undefined) return failureOf(command, `was killed by ${killer}`, true);
    return { ...failure, ...failureOf(command, failure.ending, failure.isBadLuck) };
  } finally {
    // What the program made impossible to remove must not fail its run.
    await removeLarge(scratch).catch(() => {});
  }
}

/** The runtime shares these with every sandbox on the machine, unless they are denied. */
const RUNTIME_SHARED = ["/tmp/claude", "/private/tmp/claude"];
const TOKEN_FILE_VARIABLE = /^REPRISE_\w+_TOKEN_FILE$/;
const OWN_HOSTS = "localhost,127.0.0.1,::1";

/** Fills the scratch directory, and returns the directories that the program can write. */
function writePlan(
  project: Project,
  occupant: Occupant,
  scratch: string,
  system: System,
): string[] {
  const { command, dir, env, sandbox } = occupant;
  const [temp, given] = [join(scratch, "tmp"), join(scratch, "given")];
  for (const made of [temp, given]) Deno.mkdirSync(made);
  const [home, usersHome] = [Deno.realPathSync(dirname(dir)), homeOf(project)];
  const work = join(home, basename(dir));
  const expand = (path: string): string => resolve(path.replace(/^~/, () => usersHome));
  const [read, write] = [sandbox.read.map(expand), sandbox.write.map(expand)];
  // A link that a program has left in a place that it can write must not open another place.
  const outermost = write.filter((one) => !write.some((other) => isWithin(dirname(one), other)));
  for (const one of outermost) if (!exists(one)) Deno.mkdirSync(one, { recursive: true });
  const writable = realPaths([home, temp, ...outermost]);
  const open = [dirname(dir), ...write, ...writable];
  const isOpen = (path: string): boolean => open.some((one) => isWithin(path, one));

  const links = [...read, ...write].flatMap((listed) => {
    const [from, to] = [realPath(listed), join(home, relative(usersHome, listed))];
    return from && isWithin(listed, usersHome) && to !== home ? link(from, to) : [];
  });
  const preset = presetOf(occupant.preset);
  const needs = preset?.inSandbox(env, { work, temp });
  // They lie outside the workspace, which may be kept or travel, because one may hold a token.
  for (const [name, text] of Object.entries(needs?.files ?? {})) {
    Deno.writeTextFileSync(join(given, name), text);
    links.push(link(join(given, name), join(home, preset!.home.dir, name)));
  }

  const path = trustedPath(env.PATH, open);
  // These are set only inside, because they would mislead the programs that build the sandbox.
  const variables = {
    ...needs?.env,
    HOME: home,
    TMPDIR: temp,
    // For its here-documents, zsh ignores TMPDIR.
    TMPPREFIX: join(temp, "zsh"),
    PATH: (env.PATH ?? "").split(delimiter)
      .map((one) => path.includes(one) && realPath(one) || one).join(delimiter),
    // The runtime would keep private addresses from its proxy, and there is no other way to them.
    NO_PROXY: OWN_HOSTS,
    no_proxy: OWN_HOSTS,
  };
  const script = [
    ...links,
    `unset ${HOME_VARIABLES.join(" ")}`,
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${quote(value)}`),
    `cd ${quote(work)} || exit`,
    ...starting(command, join(scratch, STARTED_FILE), occupant.isSetup && system.hasNamespaces),
  ].join("\n");

  const [program = ""] = command;
  const named = isOpen(resolve(dir, program)) ? basename(program) : program;
  const listed = [occupant.workerDir, ...needs?.read ?? [], ...read.filter((one) => !isOpen(one))];
  const shown = [
    ...toolPaths(project, system, path, named, isOpen),
    ...realPaths([...listed, given]),
  ];
  // The user's own places are named, as they may lie in a system directory.
  const own = [usersHome, project.root, project.gitDir, dirname(project.workspaceDir)];
  const tokenFiles = Object.keys(project.env).filter((name) => TOKEN_FILE_VARIABLE.test(name));
  const secrets = realPaths([...tokenFiles.map((name) => project.env[name]), ...RUNTIME_SHARED]);
  const hosts = [
    ...sandbox.network,
    ...needs ? [...needs.hosts, ...chosenHosts(command, env)] : [],
  ];
  const rules: Confinement["rules"] = {
    network: { allowedDomains: hosts, deniedDomains: [], ...system.network(writable) },
    filesystem: {
      denyRead: literally(realPaths([...system.hidden(), ...own])),
      allowRead: literally(shown),
      allowWrite: literally(writable),
      denyWrite: [],
    },
    // These are hidden even from a worker that lists them.
    credentials: { files: secrets.map((path) => ({ path, mode: "deny" })) },
  };
  const relayed = system.hasNamespaces ? [...new Set(hosts)].filter(isLoopback) : [];
  Deno.writeTextFileSync(join(scratch, PLAN_FILE), JSON.stringify({ rules, relayed, script }));
  return writable;
}

/** These would point a program at directories that it cannot see. */
const HOME_VARIABLES = [
  ...["CACHE", "CONFIG", "DATA", "STATE"].map((kind) => `XDG_${kind}_HOME`),
  ...Object.values(PRESETS).map(({ home }) => home.variable),
  "DENO_DIR",
];

const HAS_SERVICES = "grep -qsvxE 'bwrap|bash|socat|grep' /proc/[0-9]*/comm";
const SERVICES_NOTE = "[sandbox: what setup left running ends now. Start a server in the " +
  "command that uses it, or run it outside and list its port under sandbox.network]";

/** The end of the script. It makes the file `started` once nothing but the program itself can go wrong. */
function starting(command: string[], started: string, reportsServices: boolean): string[] {
  const [program = ""] = command;
  const unseen = `[sandbox: ${program} is hidden. List its directory under sandbox.read]`;
  const exec = `exec -- ${command.map(quote).join(" ")}`;
  return [
    ...isAbsolute(program) || !program.includes("/")
      ? [`type -P -- ${quote(program)} >/dev/null || { echo ${quote(unseen)} >&2; exit 1; }`]
      : [],
    `: >${quote(started)}`,
    reportsServices
      ? `(${exec}) || exit\nif ${HAS_SERVICES}; then echo ${quote(SERVICES_NOTE)}; fi`
      : exec,
  ];
}

/** A link in the program's home is made inside, where none that an earlier program left can mislead. */
function link(from: string, to: string): string {
  const make = `mkdir -p ${quote(dirname(to))} && ln -sfn ${quote(from)} ${quote(to)}`;
  return `[ -e ${quote(to)} ] || { ${make}; }`;
}

const PROVIDER_URL = /(?:base|endpoint)_url\w*\s*=\s*["']?(https?:[^\s"']+)/i;

/** The hosts of the providers that a preset's variables or arguments put in place of its own. */
export function chosenHosts(command: string[], env: Record<string, string>): string[] {
  const settings = [...Object.entries(env).map((entry) => entry.join("=")), ...command];
  return settings.flatMap((setting) => {
    const url = URL.parse(PROVIDER_URL.exec(setting)?.[1] ?? "");
    return url ? [`${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`] : [];
  });
}

/** Paths that the runtime must not take for patterns. */
export function literally(paths: string[]): { path: string; literal: true }[] {
  return [...new Set(paths)].map((path) => ({ path, literal: true }));
}

/** A word for Bash. It always has quotes, since Bash expands a `~` in an assignment too. */
export function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
