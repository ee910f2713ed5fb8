/**
 * Holds one sandbox open while its program runs. The runtime keeps one set of rules for a process,
 * so each program has a process of this kind: `reprise sandbox`.
 *
 * @module
 */
import { join } from "node:path";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { messageOf, orNothing, RepriseError } from "../../protocol/errors.ts";
import { PROXY_VARIABLE } from "../environment.ts";
import { findProcesses } from "../processes.ts";
import { type Confinement, literally, PLAN_FILE, quote } from "./confine.ts";
import { SYSTEMS } from "./systems.ts";

const MAX_REFUSED_HOSTS = 20;

/** Where the runtime's proxy listens inside a sandbox on Linux, and the user that it expects. */
const PROXY = { port: 3128, user: "srt" };

/** Runs the plan in a scratch directory, on this process's own input and output. */
export async function holdSandbox(scratch: string): Promise<{ status: number; refused: string[] }> {
  const refused = new Set<string>();
  try {
    const plan: Confinement = JSON.parse(Deno.readTextFileSync(join(scratch, PLAN_FILE)));
    const status = await run(await wrap(plan, refused));
    return { status, refused: [...refused] };
  } catch (error) {
    throw new RepriseError("sandbox_unavailable", `The sandbox cannot start: ${messageOf(error)}`);
  } finally {
    await SandboxManager.reset();
  }
}

/** Starts the runtime's proxy, which notes the hosts that it refuses, and gives the command to run. */
export async function wrap(
  { rules, relayed, script }: Confinement,
  refused: Set<string>,
): Promise<string> {
  await SandboxManager.initialize(rules, ({ host, port }) => {
    if (refused.size < MAX_REFUSED_HOSTS) refused.add(`${host}:${port}`);
    return Promise.resolve(false);
  });
  // The way to the proxy is a socket in the scratch directory, which is hidden like any other.
  const socket = literally([SandboxManager.getLinuxHttpSocketPath() ?? []].flat());
  const filesystem = { ...rules.filesystem, allowRead: rules.filesystem.allowRead!.concat(socket) };
  const whole = [...relayed.map(relay), script].join("\n");
  return await SandboxManager.wrapWithSandbox(whole, "bash", { filesystem });
}

/**
 * A sandbox on Linux has a loopback of its own, for the servers that its program starts. So a listed
 * port of the machine is carried there, through the proxy.
 */
function relay(entry: string): string {
  const port = Number(entry.split(":")[1]);
  const listen = `TCP4-LISTEN:${port},bind=127.0.0.1,fork,reuseaddr`;
  const connect = `PROXY:127.0.0.1:${entry},proxyport=${PROXY.port},` +
    `proxyauth=${PROXY.user}:${SandboxManager.getProxyAuthToken() ?? ""}`;
  const listening = `:${port.toString(16).padStart(4, "0")} 00000000:0000 0A`;
  return `socat ${listen} ${quote(connect)} </dev/null >/dev/null 2>&1 &\n` +
    `while kill -0 $! 2>/dev/null && ! grep -qi '${listening}' /proc/net/tcp; do sleep 0.01; done`;
}

async function run(wrapped: string): Promise<number> {
  const env = Deno.env.toObject();
  // The address of the user's own proxy can hold a password, and only the runtime needs it.
  for (const name of Object.keys(env)) if (PROXY_VARIABLE.test(name)) delete env[name];
  // In a group of its own, bubblewrap is spared a request to terminate, which would kill all inside.
  const how = { args: ["--norc", "-c", wrapped], env, clearEnv: true, cwd: "/", detached: true };
  const child = new Deno.Command("bash", how).spawn();
  Deno.addSignalListener("SIGTERM", () => {
    for (const pid of findProcesses({ group: child.pid })) {
      if (pid === child.pid && SYSTEMS[Deno.build.os]!.hasNamespaces) continue;
      // It may have just ended.
      orNothing(() => Deno.kill(pid, "SIGTERM"));
    }
  });
  return (await child.status).code;
}
