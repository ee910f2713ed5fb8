/** Ties this process to the npm launcher that started it, which cannot pass on a SIGKILL. @module */

/** Set by `bin/reprise.js` to its own process id. */
const LAUNCHER_VARIABLE = "REPRISE_LAUNCHER_PID";
const POLL_MS = 200;

/** Ends this process, as a request to terminate would, once its launcher is gone. */
export function endWithLauncher(): void {
  const launcher = Number(Deno.env.get(LAUNCHER_VARIABLE));
  // On Windows, Node itself ends its children when it dies.
  if (!launcher || Deno.build.os === "windows") return;
  Deno.env.delete(LAUNCHER_VARIABLE);
  // The parent is the launcher, unless a version manager's `deno` stands between the two.
  const parent = Deno.ppid;
  const timer = setInterval(() => {
    if (Deno.ppid === parent && (parent === launcher || isRunning(launcher))) return;
    clearInterval(timer);
    try {
      Deno.kill(Deno.pid, "SIGTERM");
    } catch {
      // The MCP server has given up the right to send signals.
      Deno.exit(1);
    }
  }, POLL_MS);
  Deno.unrefTimer(timer);
}

function isRunning(pid: number): boolean {
  try {
    Deno.kill(pid, 0);
    return true;
  } catch (error) {
    return !(error instanceof Deno.errors.NotFound);
  }
}
