/** Tells processes apart, and finds and ends those of a run. @module */

import { hostname } from "node:os";
import { listNames } from "../git/files.ts";
import { sha256 } from "../protocol/canonical.ts";
import { orNothing } from "../protocol/errors.ts";

/** A process, told apart from any later one that gets the same id. */
export interface ProcessIdentity {
  host: string;
  /** Process ids mean something only within one boot and, on Linux, one namespace. */
  boot: string;
  pid: number;
  started: string;
}

/** Whether a process still runs. Only its own machine can tell. */
export type Liveness = "alive" | "dead" | "unknown";

const { os } = Deno.build;
const BOOT_HEX_CHARS = 16;
/** Fields of /proc/PID/stat, counted from the first after the program's name. */
const STAT = { state: 0, parent: 1, group: 2, flags: 6, started: 19 };

let place: Pick<ProcessIdentity, "host" | "boot"> | undefined;

/** A running process of this machine. */
export function identify(pid: number): ProcessIdentity {
  return { ...here(), pid, started: startTime(pid) ?? "unknown" };
}

/** Asks this machine about a process. */
export function livenessOf({ host, boot, pid, started }: ProcessIdentity): Liveness {
  if (host !== here().host || boot !== here().boot || started === "unknown") return "unknown";
  return startTime(pid) === started ? "alive" : "dead";
}

/** Signals an agent and everything that it started, unless its id has passed to another process. */
export function signalGroup(leader: ProcessIdentity, signal: "SIGTERM" | "SIGKILL"): void {
  if (leader.boot !== here().boot) return;
  const started = startTime(leader.pid);
  if (started !== undefined && started !== leader.started) return;
  if (os !== "windows") orNothing(() => Deno.kill(-leader.pid, signal));
  else if (started !== undefined) output("taskkill", "/T", "/F", "/PID", String(leader.pid));
}

function here(): NonNullable<typeof place> {
  // Elsewhere a start time is a date, which no process of another boot shares.
  const boot = (): unknown[] =>
    os === "linux"
      ? [
        readProc("sys/kernel/random/boot_id"),
        orNothing(() => Deno.readLinkSync("/proc/self/ns/pid")),
      ]
      : [os];
  return place ??= {
    host: hostname() || "localhost",
    boot: sha256(boot().join()).slice(0, BOOT_HEX_CHARS),
  };
}

/** Undefined means that the process is gone. */
function startTime(pid: number): string | undefined {
  if (os === "linux") return statOf(pid)?.[STAT.started];
  if (os !== "windows") return output("ps", "-o", "lstart=", "-p", String(pid));
  return output("powershell", "-NoProfile", "-Command", `(Get-Process -Id ${pid}).StartTime.Ticks`);
}

/** What Linux says of a process that still runs. */
function statOf(pid: number): string[] | undefined {
  const stat = readProc(`${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return stat === "" || fields[STAT.state] === "Z" ? undefined : fields;
}

/** Empty if the process has ended, or belongs to another user. */
function readProc(path: string): string {
  return orNothing(() => Deno.readTextFileSync(`/proc/${path}`)) ?? "";
}

function output(program: string, ...args: string[]): string | undefined {
  const env = { LC_ALL: "C", TZ: "UTC" };
  const result = orNothing(() => new Deno.Command(program, { args, env }).outputSync());
  return new TextDecoder().decode(result?.stdout).trim() || undefined;
}

/**
 * The variable whose value says on whose behalf a process runs. One that calls `setsid` leaves its
 * program's process group, and outlives its parent, but it keeps the variables that it inherited.
 */
export const MARK_VARIABLE = "REPRISE_PROCESS_MARK";

/** A process can start another just before it is killed, so the search is made again. */
const MAX_SWEEPS = 16;
/** Such a thread has no variables, and each failure to read them is slow. */
const KERNEL_THREAD = 0x200000;
const MARK = new RegExp(`(?:^|[\\0 ])${MARK_VARIABLE}=([\\w-]+)`);

/** The machine's processes. On Windows there is no list, and `taskkill` follows the tree instead. */
function listProcesses(): { pid: number; parent: number; group: number; mark?: string }[] {
  if (os === "darwin") {
    const listing = output("/bin/ps", "-A", "-E", "-ww", "-o", "pid=,ppid=,pgid=,command=");
    return (listing?.split("\n") ?? []).map((line) => {
      const [pid = 0, parent = 0, group = 0] = line.trim().split(/ +/, 3).map(Number);
      return { pid, parent, group, mark: MARK.exec(line)?.[1] };
    });
  }
  return (os === "linux" ? listNames("/proc") : []).map(Number).filter(Boolean).flatMap((pid) => {
    const stat = statOf(pid)?.map(Number);
    if (stat === undefined || stat[STAT.flags]! & KERNEL_THREAD) return [];
    const mark = MARK.exec(readProc(`${pid}/environ`))?.[1];
    return { pid, parent: stat[STAT.parent]!, group: stat[STAT.group]!, mark };
  });
}

/**
 * The processes whose mark starts with `mark`, and those of a process group. Their descendants count
 * too, since a program may clear its variables.
 */
export function findProcesses({ mark, group }: { mark?: string; group?: number }): number[] {
  const all = listProcesses();
  const children = Map.groupBy(all, ({ parent }) => parent);
  const found = new Set(
    all.filter((one) => mark && one.mark?.startsWith(mark) || one.group === group),
  );
  for (const { pid } of found) children.get(pid)?.forEach((child) => found.add(child));
  return Array.from(found, ({ pid }) => pid).filter((pid) => pid !== Deno.pid);
}

/** Kills the processes that have a mark, and their descendants. */
export function killMarked(mark: string): void {
  const killed = new Set<number>();
  for (let sweep = 0; sweep < MAX_SWEEPS; sweep++) {
    const fresh = findProcesses({ mark }).filter((pid) => !killed.has(pid));
    if (fresh.length === 0) return;
    for (const pid of fresh) {
      killed.add(pid);
      // It may have just ended, or run as another user.
      orNothing(() => Deno.kill(pid, "SIGKILL"));
    }
  }
}
