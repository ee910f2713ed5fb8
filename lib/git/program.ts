/** The one place that runs the `git` program. @module */

import { Buffer } from "node:buffer";
import { RepriseError } from "../protocol/errors.ts";
import { assertAnswered, nameSystemError } from "./faults.ts";
import { exists, storageError } from "./files.ts";
import { authorization, printable } from "./remote/url.ts";

/** Variables that point Git at another repository, make it log secrets, or hold our own. */
const SCRUBBED = new RegExp(
  "^(GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX|" +
    "ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|" +
    "CONFIG|CONFIG_PARAMETERS|TRACE.*|CURL_VERBOSE)|REPRISE_.*TOKEN.*)$",
);

const FIXED_ENV = {
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  SSH_ASKPASS_REQUIRE: "never",
  GCM_INTERACTIVE: "never",
  GIT_NO_REPLACE_OBJECTS: "1",
  // Failures are told apart by their English text.
  LC_ALL: "C",
};

const FIXED_CONFIG: Setting[] = [
  ["core.hooksPath", "/dev/null"],
  ["core.fsmonitor", "false"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
  ["protocol.ext.allow", "never"],
];

/** A key of Git's configuration, and its value. */
export type Setting = readonly [key: string, value: string];

/** The circumstances of one run of `git`. */
export interface GitCall {
  cwd?: string;
  gitDir?: string;
  stdin?: Uint8Array | string | ReadableStream<Uint8Array>;
  /** A token, which is sent to that URL only, and never along a redirect. */
  credential?: { url: string; token?: string };
  config?: readonly Setting[];
  /** Variables over those of this process. They are not scrubbed. */
  env?: Readonly<Record<string, string>>;
  /** Ends the program when it has printed nothing for this long. There is no default. */
  timeoutMs?: number;
  /** The command talks to a remote. Its caller names every failure, as a push may have landed. */
  isRemote?: boolean;
}

/** How a run of `git` ended. */
export interface GitResult {
  code: number;
  stdout: Buffer;
  /** The standard error, without the token. */
  stderr: string;
}

function environment({ credential, config = [], env, gitDir }: GitCall): Record<string, string> {
  const all = Deno.env.toObject();
  for (const name in all) if (SCRUBBED.test(name)) delete all[name];
  Object.assign(all, env, FIXED_ENV);
  if (gitDir !== undefined) all.GIT_DIR = gitDir;
  const settings = [...config, ...FIXED_CONFIG];
  if (credential?.token) {
    // An empty value clears the headers and helpers that other configuration has added.
    settings.push(
      ["credential.helper", ""],
      [`http.${credential.url}.followRedirects`, "false"],
      [`http.${credential.url}.extraHeader`, ""],
      [`http.${credential.url}.extraHeader`, `Authorization: ${authorization(credential.token)}`],
    );
  }
  let count = Number(all.GIT_CONFIG_COUNT) || 0;
  for (const [key, value] of settings) {
    all[`GIT_CONFIG_KEY_${count}`] = key;
    all[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  all.GIT_CONFIG_COUNT = String(count);
  return all;
}

/**
 * A run with a time limit may start SSH or a signing program, which must find no terminal to prompt
 * on, and end with it. One that moves a ref must not be cut off by Ctrl-C. The others are spared
 * the session, for which Deno copies its whole process.
 */
function needsOwnSession([command]: readonly string[], { timeoutMs }: GitCall): boolean {
  return Deno.build.os !== "windows" && (timeoutMs !== undefined || command === "update-ref");
}

/** Starts `git` with all three streams piped, no hooks and no prompts. */
export function spawnGit(args: readonly string[], call: GitCall = {}): Deno.ChildProcess {
  if (call.cwd !== undefined && !exists(call.cwd)) {
    throw new RepriseError("not_a_repository", `The directory ${call.cwd} does not exist`);
  }
  try {
    return new Deno.Command("git", {
      args: [...args],
      detached: needsOwnSession(args, call),
      cwd: call.cwd,
      clearEnv: true,
      env: environment(call),
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw nameSystemError(error);
    const message = `This step runs \`git ${args[0]}\`, and there is no git on the PATH`;
    throw new RepriseError("git_missing", message, "Install Git");
  }
}

/** All that a run writes to its standard error, without the token. */
export async function stderrOf(child: Deno.ChildProcess, { credential }: GitCall): Promise<string> {
  return printable(await new Response(child.stderr).text(), credential?.token);
}

/** Ends a run of `git`, with the transports that it started. */
export function stopGit(child: Deno.ChildProcess): void {
  for (const id of Deno.build.os === "windows" ? [child.pid] : [-child.pid, child.pid]) {
    try {
      return Deno.kill(id, "SIGTERM");
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
  }
}

/**
 * Runs `git` to its end, whatever it answers. A run that was killed, or that the machine failed,
 * has given no answer, and is thrown.
 */
export async function tryGit(args: readonly string[], call: GitCall = {}): Promise<GitResult> {
  const child = spawnGit(args, call);
  let timer: ReturnType<typeof setTimeout> | undefined;
  let note = "";
  function restartTimer(): void {
    clearTimeout(timer);
    if (call.timeoutMs === undefined) return;
    timer = setTimeout(() => {
      note = `\nfatal: timed out after ${call.timeoutMs} ms of silence`;
      stopGit(child);
    }, call.timeoutMs);
  }
  async function collect(stream: ReadableStream<Uint8Array>): Promise<Buffer> {
    const chunks = [];
    for await (const chunk of stream) {
      chunks.push(chunk);
      restartTimer();
    }
    return Buffer.concat(chunks);
  }
  restartTimer();
  const [status, stdout, stderr] = await Promise.all([
    child.status,
    collect(child.stdout),
    collect(child.stderr),
    feed(child, call),
  ]).finally(() => clearTimeout(timer));
  const said = printable(`${stderr}${note}`, call.credential?.token);
  if (!call.isRemote) assertAnswered(args[0]!, status, said, call.gitDir ?? call.cwd ?? ".");
  const killed = status.signal === null ? "" : `\ngit was killed by ${status.signal}`;
  return { code: status.code, stdout, stderr: note === "" ? said + killed : said };
}

/** Git may exit without reading its input, and its exit code then says why. */
function feed(child: Deno.ChildProcess, { stdin = "" }: GitCall): Promise<void> {
  const input = stdin instanceof ReadableStream ? stdin : ReadableStream.from([Buffer.from(stdin)]);
  return input.pipeTo(child.stdin).catch(() => {});
}

/**
 * Runs `git` on what an agent made, which may expand without end, and gives its output to `write`.
 * `passed` names the limit at which it was stopped.
 */
export async function streamGit(
  args: readonly string[],
  call: GitCall,
  limit: { bytes: number; ms: number },
  write: (chunk: Uint8Array) => unknown,
): Promise<{ status: Deno.CommandStatus; stderr: string; passed?: "bytes" | "ms" }> {
  const child = spawnGit(args, call);
  const ended = Promise.all([child.status, stderrOf(child, call), feed(child, call)]);
  let passed: "bytes" | "ms" | undefined;
  const stop = (at: typeof passed): void => {
    passed ??= at;
    stopGit(child);
  };
  const timer = setTimeout(() => stop("ms"), limit.ms);
  let room = limit.bytes;
  try {
    for await (const chunk of child.stdout) {
      await write(chunk.subarray(0, room));
      room -= chunk.length;
      if (room >= 0) continue;
      stop("bytes");
      break;
    }
  } finally {
    await ended.finally(() => clearTimeout(timer));
  }
  const [status, stderr] = await ended;
  return { status, stderr, passed };
}

/** Runs `git` and returns its output, less the final newline. A failure is thrown. */
export async function runGit(args: readonly string[], call: GitCall = {}): Promise<string> {
  const result = await tryGit(args, call);
  if (result.code === 0) return result.stdout.toString().replace(/\n$/, "");
  const cause = `git ${args[0]} failed: ${complaint(result.stderr)}`;
  throw storageError(cause, call.gitDir ?? call.cwd ?? ".");
}

/** The settings that `git config` lists with these arguments. A key with no value is true. */
export async function readSettings(args: string[], call: GitCall): Promise<Setting[]> {
  const { stdout } = await tryGit(["config", "--null", ...args], call);
  const entries = stdout.toString().matchAll(/([^\n\0]+)(?:\n([^\0]*))?\0/g);
  return Array.from(entries, ([, key, value = "true"]) => [key!, value]);
}

/** What Git said was wrong, on one line, without its progress and advice. */
export function complaint(stderr: string): string {
  const noise =
    /^(remote: )?(hint:|\w+ (objects|deltas):|Total \d|Delta compression|$)|^remote:( error:)?$/;
  const lines = stderr.split("\n").map((line) => line.trim()).filter((line) => !noise.test(line));
  return lines.slice(0, 4).join("; ").replace(/\.$/, "");
}
