/**
 * Starts `git` in a session of its own. There SSH has no terminal to prompt on, and a signal to our
 * process group cannot strand Git's locks.
 *
 * Deno detaches a child by a full `fork`, which stops this process for longer than most commands of
 * Git run. Linux has the `setsid` program, which does the same at a tenth of the cost.
 *
 * @module
 */

import { exists } from "./files.ts";

const SETSID = "/usr/bin/setsid";

/**
 * After an uncaught error, Deno kills the children that it has not detached itself. So `setsid` is
 * only for these commands, which as Reprise uses them lock nothing but a checkout that is being made.
 */
const SAFE_TO_KILL = new Set([
  ...["cat-file", "config", "diff-index", "diff-tree", "for-each-ref", "grep", "index-pack"],
  ...["init", "ls-files", "ls-tree", "merge-base", "pack-objects", "read-tree", "rev-list"],
  ...["rev-parse", "show-ref", "symbolic-ref"],
]);

/** The values of PATH on which Git was found. Only a direct start throws if it is missing. */
const found = new Set<string | undefined>();

/** Spawns `git`, so that its process id is also that of its process group. */
export function spawnDetached(
  args: readonly string[],
  options: Deno.CommandOptions,
): Deno.ChildProcess {
  const { os } = Deno.build;
  const path = options.env?.PATH;
  if (os === "linux" && found.has(path) && SAFE_TO_KILL.has(args[0]!) && exists(SETSID)) {
    return new Deno.Command(SETSID, { ...options, args: ["git", ...args] }).spawn();
  }
  const direct = { ...options, args: [...args], detached: os !== "windows" };
  const child = new Deno.Command("git", direct).spawn();
  found.add(path);
  return child;
}

/** Ends such a process, with the transports that it started. */
export function stopGit(child: Deno.ChildProcess): void {
  try {
    Deno.kill(Deno.build.os === "windows" ? child.pid : -child.pid, "SIGTERM");
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    try {
      // There is no group until `setsid` has made it.
      child.kill("SIGTERM");
    } catch {
      // It has ended.
    }
  }
}
