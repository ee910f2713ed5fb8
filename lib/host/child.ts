import { Buffer } from "node:buffer";
import { nameSystemError } from "../git/faults.ts";
import { errnoOf } from "../git/files.ts";
import { systemClock } from "../protocol/clock.ts";
import { messageOf } from "../protocol/errors.ts";
import { findProgram } from "./environment.ts";
import type { Sink } from "./logs.ts";
import { identify, type ProcessIdentity, signalGroup } from "./processes.ts";

export interface Start {
  command: string[];
  dir: string;
  env: Record<string, string>;
}

/** One run of a program. */
export interface Child extends Start {
  /** Written to its standard input, which is then closed. */
  input?: string;
  /** A protocol on its standard input and output. With one, only standard error goes to the log. */
  dialogue?: { input: ReadableStream<Uint8Array>; onOutput: Sink };
  log: Sink;
  signal: AbortSignal;
  /** If the program succeeds, what it started goes on running, and its output is thrown away. */
  leavesServices?: boolean;
  /** Called before the program starts, so that it can be found and killed after a crash. */
  onSpawn?(process: ProcessIdentity): void;
}

export interface ProgramFailure {
  /** What follows its name in a sentence, such as "exited with status 1". */
  ending: string;
  /** That sentence. */
  detail: string;
  status?: number;
  /** It could not start, or something outside it killed it, so this says nothing of its input. */
  isBadLuck: boolean;
}

export function failureOf([name]: string[], ending: string, isBadLuck = false): ProgramFailure {
  return { ending, detail: `${name} ${ending}`, isBadLuck };
}

/** A program does not bring these on itself, as it does a SIGSEGV or a SIGABRT. */
const OUTSIDE_SIGNALS = ["SIGKILL", "SIGTERM", "SIGINT", "SIGHUP"];

/** The statuses by which a shell or a sandbox says that its program was killed from outside. */
export const KILLED_BY: Record<number, string> = { 137: "SIGKILL", 143: "SIGTERM" };

/** The exit status with which an engine or a check says "try later": `EX_TEMPFAIL` of sysexits.h. */
export const TRY_LATER_STATUS = 75;

/** The machine has run out of processes, memory or files. No program is to blame for that. */
const EXHAUSTED = ["EAGAIN", "ENOMEM", "EMFILE", "ENFILE"];

const TERMINATION_GRACE_MS = 2_000;
/** How long a process that left the agent's group can keep its output open. */
const DRAIN_GRACE_MS = 500;
/** An agent that prints this much is stuck in a loop. */
const MAX_OUTPUT_BYTES = 2 ** 30;

/**
 * The shell only holds the program back until it is on record: if the supervisor dies first, the
 * line never comes. The command reaches `exec` as arguments, so no shell reads it.
 */
const HOLD_BACK = 'read -r _ && exec "$@"';
const HAS_SHELL = Deno.build.os !== "windows";

/** Runs a program in a process group of its own, and says what went wrong if anything did. */
export async function runChild(options: Child): Promise<ProgramFailure | undefined> {
  const { command, dir: cwd, env, input = "", log, signal, dialogue } = options;
  if (signal.aborted) return failureOf(command, "was not started", true);
  const program = findProgram(command[0] ?? "", env);
  if (program === undefined) return failureOf(command, "is not on the PATH", true);
  const shell = ["/bin/sh", "-c", dialogue ? HOLD_BACK : `${HOLD_BACK} 2>&1`, "reprise"];
  const [file, ...args] = [...HAS_SHELL ? shell : [], program, ...command.slice(1)];
  const how = { args, cwd, env, clearEnv: true, detached: HAS_SHELL };
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command(file!, { ...how, stdin: "piped", stdout: "piped", stderr: "piped" })
      .spawn();
  } catch (error) {
    if (EXHAUSTED.includes(errnoOf(error))) throw nameSystemError(error);
    return failureOf(command, `could not start: ${messageOf(error)}`, true);
  }
  const leader = identify(child.pid);
  options.onSpawn?.(leader);

  const [ended, done] = [new AbortController(), new AbortController()];
  const terminate = async (): Promise<void> => {
    signalGroup(leader, "SIGTERM");
    await systemClock.sleep(TERMINATION_GRACE_MS, ended.signal);
    signalGroup(leader, "SIGKILL");
  };
  signal.addEventListener("abort", terminate, { signal: ended.signal });
  const fed = ReadableStream.from([Buffer.from(HAS_SHELL ? `\n${input}` : input)])
    .pipeTo(child.stdin, { signal: ended.signal, preventClose: dialogue !== undefined })
    .then(() => dialogue?.input.pipeTo(child.stdin, { signal: ended.signal }));

  let bytes = 0;
  const [stdout, stderr] = [child.stdout.getReader(), child.stderr.getReader()];
  const drain = async (reader: typeof stdout, sink: Sink): Promise<void> => {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (done.signal.aborted) continue;
      sink(next.value);
      if ((bytes += next.value.length) > MAX_OUTPUT_BYTES) signalGroup(leader, "SIGKILL");
    }
  };
  const outputs = [drain(stdout, dialogue?.onOutput ?? log), drain(stderr, log)];
  // An agent need not read its input, and one that is killed leaves its output cut short.
  const drained = Promise.allSettled([fed, ...outputs]);

  const { success, code, signal: killer } = await child.status;
  ended.abort();
  const isSpared = options.leavesServices && success;
  if (!isSpared) signalGroup(leader, "SIGKILL");
  await Promise.race([drained, systemClock.sleep(DRAIN_GRACE_MS, done.signal)]);
  done.abort();
  // A service dies if it prints to a pipe that nobody reads.
  if (isSpared) child.unref();
  else await Promise.allSettled([stdout.cancel(), stderr.cancel()]);
  if (bytes > MAX_OUTPUT_BYTES) return failureOf(command, `printed over ${MAX_OUTPUT_BYTES} bytes`);
  if (killer) {
    return failureOf(command, `was killed by ${killer}`, OUTSIDE_SIGNALS.includes(killer));
  }
  if (!success) return { ...failureOf(command, `exited with status ${code}`), status: code };
}
