import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Variables } from "../agents/preset.ts";
import { RepriseError } from "../protocol/errors.ts";

const FROM_SOURCE = import.meta.url.endsWith("/self.ts");
/** Set by `scripts/split.ts`, whose files lie in one directory beside the bundle. */
const IS_SPLIT = (import.meta as { isSplit?: boolean }).isSplit === true;
const ENTRY = new URL(FROM_SOURCE ? "../../cli.ts" : IS_SPLIT ? "cli.js" : "", import.meta.url);
const FROM_CHECKOUT = FROM_SOURCE && ENTRY.protocol === "file:" && !Deno.build.standalone;

/** What the children of this process load. The server's modules include those of `reprise call`. */
const CHILDREN = { tools: "mcp/main.ts", sandbox: "lib/host/sandbox/hold.ts" };
let hasFetched = false;

/**
 * Downloads all that these children can import, as a job that runs the source has only what it has
 * imported itself. They may have no network, and from now on none of them asks the registry.
 */
export async function fetchForChildren(...children: (keyof typeof CHILDREN)[]): Promise<void> {
  if (!FROM_CHECKOUT) return;
  const modules = children.map((child) => fileURLToPath(new URL(CHILDREN[child], ENTRY)));
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["cache", "--quiet", ...checkoutOptions(), ...modules],
    env: { NO_COLOR: "1" },
  }).output();
  if (!success) {
    const cause = new TextDecoder().decode(stderr).trim();
    throw new RepriseError("machine_fault", `Reprise's libraries cannot be downloaded: ${cause}`);
  }
  hasFetched = true;
}

/** Without lazy caching, Deno would first download the development dependencies too. */
function checkoutOptions(): string[] {
  const config = fileURLToPath(new URL("deno.json", ENTRY));
  return ["--frozen", "--unstable-npm-lazy-caching", "--config", config];
}

/** The command that starts this same program, whether it is a binary, a bundle or source. */
export function selfCommand(env: Variables): string[] {
  return Deno.build.standalone ? [Deno.execPath()] : denoCommand(env, ENTRY);
}

/** The command that serves an agent's tools. Where it can, it skips loading the command line. */
export function mcpCommand(env: Variables, snapshot: string, intents: string): string[] {
  if (Deno.build.standalone || !FROM_SOURCE && !IS_SPLIT) {
    return [...selfCommand(env), "mcp", "--snapshot", snapshot, "--intents", intents];
  }
  const server = new URL(FROM_SOURCE ? "mcp/main.ts" : "mcp/main.js", ENTRY);
  return [...denoCommand(env, server), snapshot, intents];
}

function denoCommand(env: Variables, entry: URL): string[] {
  const module = entry.protocol === "file:" ? fileURLToPath(entry) : entry.href;
  const config = FROM_CHECKOUT
    ? [
      ...checkoutOptions(),
      "--unstable-lazy-dynamic-imports",
      ...hasFetched ? ["--cached-only"] : [],
    ]
    : ["--no-config"];
  // MCP clients start a server with few variables, and Deno must still find its module cache.
  const modules = moduleCache(env);
  // Nor may it ask its makers for a newer release, from a sandbox or on a user's behalf.
  const variables = ["DENO_NO_UPDATE_CHECK=1", ...modules ? [`DENO_DIR=${modules}`] : []];
  const prefix = Deno.build.os === "windows" ? [] : ["/usr/bin/env", ...variables];
  return [...prefix, Deno.execPath(), "run", "--quiet", "--allow-all", ...config, module];
}

/** What those commands read. */
export function selfFiles(env: Variables): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  const local = ENTRY.protocol === "file:" ? [fileURLToPath(ENTRY)] : [];
  const code = FROM_SOURCE || IS_SPLIT ? local.map((file) => dirname(file)) : local;
  const isBundleFile = !FROM_SOURCE && local.length > 0;
  return [Deno.execPath(), ...code, ...isBundleFile ? [] : [moduleCache(env) ?? []].flat()];
}

/** The one file that holds all of this program, if it was bundled. */
export function selfBundle(): string | undefined {
  const file = IS_SPLIT ? join(import.meta.dirname!, "..", "reprise.js") : import.meta.filename;
  return !Deno.build.standalone && file?.endsWith(".js") ? file : undefined;
}

/** Where Deno keeps modules. It is always named, because a sandbox has another home directory. */
function moduleCache({ DENO_DIR, XDG_CACHE_HOME, HOME }: Variables): string | undefined {
  const usual = HOME && join(HOME, Deno.build.os === "darwin" ? "Library/Caches" : ".cache");
  const caches = XDG_CACHE_HOME || usual;
  return DENO_DIR || caches && join(caches, "deno");
}
