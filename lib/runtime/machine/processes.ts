import { hostname } from "node:os";
import { sha256 } from "../../protocol/canonical.ts";

/** A process, told apart from any later one that gets the same id. */
export interface ProcessIdentity {
  host: string;
  /** Process ids mean something only within one boot and, on Linux, one namespace. */
  boot: string;
  pid: number;
  started: string;
}

const BOOT_HEX_CHARS = 16;
/** In /proc/PID/stat, counted from the first field after the program's name. */
const STAT_START_TIME_FIELD = 19;

/** How each system says when a process started. Undefined means that it is gone. */
const START_TIMES: Partial<Record<typeof Deno.build.os, (pid: number) => string | undefined>> = {
  linux(pid): string | undefined {
    const stat = orNothing(() => Deno.readTextFileSync(`/proc/${pid}/stat`));
    const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields?.[0] === "Z" ? undefined : fields?.[STAT_START_TIME_FIELD];
  },
  windows: (pid) =>
    output("powershell", "-NoProfile", "-Command", `(Get-Process -Id ${pid}).StartTime.Ticks`),
};

let place: Pick<ProcessIdentity, "host" | "boot"> | undefined;

/** A running process of this machine. */
export function identify(pid: number): ProcessIdentity {
  return { ...here(), pid, started: startTime(pid) ?? "unknown" };
}

/** Whether a process still runs. Only its own machine can tell. */
export function livenessOf(process: ProcessIdentity): "alive" | "dead" | "unknown" {
  const { host, boot } = here();
  if (process.host !== host || process.boot !== boot) return "unknown";
  if (process.started === "unknown") return "unknown";
  return startTime(process.pid) === process.started ? "alive" : "dead";
}

/** Signals an agent and everything that it started, unless its id has passed to another process. */
export function signalGroup(leader: ProcessIdentity, signal: "SIGTERM" | "SIGKILL"): void {
  if (leader.boot !== here().boot) return;
  const started = startTime(leader.pid);
  if (started !== undefined && started !== leader.started) return;
  if (Deno.build.os !== "windows") orNothing(() => Deno.kill(-leader.pid, signal));
  else if (started !== undefined) output("taskkill", "/T", "/F", "/PID", String(leader.pid));
}

function here(): Pick<ProcessIdentity, "host" | "boot"> {
  const boot = (): unknown[] =>
    Deno.build.os === "linux"
      ? [
        orNothing(() => Deno.readTextFileSync("/proc/sys/kernel/random/boot_id")),
        orNothing(() => Deno.readLinkSync("/proc/self/ns/pid")),
      ]
      // Elsewhere a start time is a date, which no process of another boot shares.
      : [Deno.build.os];
  return place ??= {
    host: hostname() || "localhost",
    boot: sha256(boot().join()).slice(0, BOOT_HEX_CHARS),
  };
}

function startTime(pid: number): string | undefined {
  const ask = START_TIMES[Deno.build.os];
  return ask === undefined ? output("ps", "-o", "lstart=", "-p", String(pid)) : ask(pid);
}

function output(program: string, ...args: string[]): string | undefined {
  const env = { LC_ALL: "C", TZ: "UTC" };
  const result = orNothing(() => new Deno.Command(program, { args, env }).outputSync());
  return new TextDecoder().decode(result?.stdout).trim() || undefined;
}

function orNothing<T>(ask: () => T): T | undefined {
  try {
    return ask();
  } catch {
    return undefined;
  }
}
