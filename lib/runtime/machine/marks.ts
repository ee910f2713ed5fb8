/**
 * Finds the processes that a program has left behind. One that calls `setsid` leaves the program's
 * process group, and outlives its parent, but it keeps the variables that it inherited.
 *
 * @module
 */
import { ifPresent, listNames } from "../../git/files.ts";

/** The variable whose value says on whose behalf a process runs. */
export const MARK_VARIABLE = "REPRISE_PROCESS_MARK";

/** A process can start another just before it is killed, so the search is made again. */
const MAX_SWEEPS = 16;
/** Such a thread has no variables, and each failure to read them is slow. */
const KERNEL_THREAD = 0x200000;
const MARK = new RegExp(`(?:^|[\\0 ])${MARK_VARIABLE}=([\\w-]+)`);

interface Running {
  pid: number;
  parent: number;
  group: number;
  mark: string | undefined;
}

/** How each system lists its processes. On Windows, `taskkill` follows the tree instead. */
const LISTINGS: Partial<Record<typeof Deno.build.os, () => Running[]>> = {
  linux: () =>
    listNames("/proc").filter((name) => /^\d+$/.test(name)).flatMap((pid) => {
      const stat = readProcFile(pid, "stat");
      const [state, parent, group, , , , flags] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      if (stat === "" || state === "Z" || Number(flags) & KERNEL_THREAD) return [];
      const mark = MARK.exec(readProcFile(pid, "environ"))?.[1];
      return [{ pid: Number(pid), parent: Number(parent), group: Number(group), mark }];
    }),
  darwin(): Running[] {
    const args = ["-A", "-E", "-ww", "-o", "pid=,ppid=,pgid=,command="];
    const listing = ifPresent(() => new Deno.Command("/bin/ps", { args }).outputSync().stdout);
    return new TextDecoder().decode(listing).split("\n").filter(Boolean).map((line) => {
      const [pid = 0, parent = 0, group = 0] = line.trim().split(/ +/, 3).map(Number);
      return { pid, parent, group, mark: MARK.exec(line)?.[1] };
    });
  },
};

/**
 * The processes whose mark starts with `prefix`, and those of the process group if one is given.
 * Their descendants count too, since a program may clear its variables.
 */
export function findMarked(prefix: string, group?: number): number[] {
  const all = LISTINGS[Deno.build.os]?.() ?? [];
  const children = Map.groupBy(all, ({ parent }) => parent);
  const found = new Set(all.filter((one) => one.mark?.startsWith(prefix) || one.group === group));
  for (const { pid } of found) children.get(pid)?.forEach((child) => found.add(child));
  return Array.from(found, ({ pid }) => pid).filter((pid) => pid !== Deno.pid);
}

/** Kills what {@link findMarked} finds. */
export function killMarked(prefix: string): void {
  const killed = new Set<number>();
  for (let sweep = 0; sweep < MAX_SWEEPS; sweep++) {
    const fresh = findMarked(prefix).filter((pid) => !killed.has(pid));
    if (fresh.length === 0) return;
    for (const pid of fresh) {
      killed.add(pid);
      try {
        Deno.kill(pid, "SIGKILL");
      } catch {
        // It has just ended, or it runs as another user.
      }
    }
  }
}

/** Empty if the process has ended, or belongs to another user. */
function readProcFile(pid: string, name: string): string {
  try {
    return Deno.readTextFileSync(`/proc/${pid}/${name}`);
  } catch {
    return "";
  }
}
