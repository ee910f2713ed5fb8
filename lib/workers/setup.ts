import { RepriseError } from "../protocol/errors.ts";
import type { SetupCacheSettings, WorkerFile } from "../protocol/types/mod.ts";

/** What prepares a checkout. The command still holds its placeholders. */
export interface Setup {
  command: string[];
  timeoutMs: number;
  cache?: SetupCacheSettings;
}

const MINUTE_MS = 60_000;

/** A worker's `setup`. Unless it says otherwise, it may take as long as the agent may. */
export function defineSetup(setup: WorkerFile["setup"], agentTimeoutMs: number): Setup | undefined {
  if (setup === undefined) return undefined;
  const settings = Array.isArray(setup) ? { command: setup } : setup;
  const { command, cache, "timeout-minutes": minutes } = settings;
  const timeoutMs = minutes === undefined ? agentTimeoutMs : Math.ceil(minutes * MINUTE_MS);
  if (cache === undefined) return { command, timeoutMs };
  const within = (key: keyof SetupCacheSettings): string[] =>
    (cache[key] ?? []).map((glob, index) => withinCheckout(glob, `setup.cache.${key}[${index}]`));
  return { command, timeoutMs, cache: { paths: within("paths"), key: within("key") } };
}

/** The glob without its `./` and final slash. Nothing outside the checkout is read or restored. */
function withinCheckout(glob: string, place: string): string {
  const parts = glob.split("/").filter((part) => part !== "" && part !== ".");
  const refuse = (cause: string, hint: string): never => {
    throw new RepriseError("worker_invalid", `${place} ${cause}`, hint);
  };
  if (glob.includes("\\")) refuse("has a backslash", "separate directories with /");
  if (glob.startsWith("!")) refuse("starts with !", "list what to include; nothing is excluded");
  if (/^(\/|~|[A-Za-z]:)|(^|[/{,])\.\.($|[/},])/.test(glob) || parts.length === 0) {
    refuse("must name something inside the checkout", "write it from the root, as in node_modules");
  }
  if (parts[0]!.toLowerCase() === ".git") refuse("is Git's own", "name the repository's files");
  return parts.join("/");
}
