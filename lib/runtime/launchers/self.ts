import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

type Environment = Readonly<Record<string, string | undefined>>;

const FROM_SOURCE = import.meta.url.endsWith("/self.ts");
/** Set by `scripts/split.ts`, whose files lie in one directory beside the bundle. */
const IS_SPLIT = (import.meta as { isSplit?: boolean }).isSplit === true;
const ENTRY = new URL(FROM_SOURCE ? "../../../cli.ts" : IS_SPLIT ? "cli.js" : "", import.meta.url);

/** The command that starts this same program, whether it is a binary, a bundle or source. */
export function selfCommand(env: Environment): string[] {
  return Deno.build.standalone ? [Deno.execPath()] : denoCommand(env, ENTRY);
}

/** The command that serves an agent's tools. Where it can, it skips loading the command line. */
export function mcpCommand(env: Environment, snapshot: string, intents: string): string[] {
  if (Deno.build.standalone || !FROM_SOURCE && !IS_SPLIT) {
    return [...selfCommand(env), "mcp", "--snapshot", snapshot, "--intents", intents];
  }
  const server = new URL(FROM_SOURCE ? "mcp/main.ts" : "mcp/main.js", ENTRY);
  return [...denoCommand(env, server), snapshot, intents];
}

function denoCommand(env: Environment, entry: URL): string[] {
  const module = entry.protocol === "file:" ? fileURLToPath(entry) : entry.href;
  // Without lazy caching, Deno would first download the development dependencies too.
  const config = FROM_SOURCE && ENTRY.protocol === "file:"
    ? ["--unstable-npm-lazy-caching", "--config", fileURLToPath(new URL("deno.json", ENTRY))]
    : ["--no-config"];
  // MCP clients start a server with few variables, and Deno must still find its module cache.
  const modules = moduleCache(env);
  const cache = modules && Deno.build.os !== "windows"
    ? ["/usr/bin/env", `DENO_DIR=${modules}`]
    : [];
  return [...cache, Deno.execPath(), "run", "--quiet", "--allow-all", ...config, module];
}

/** What those commands read. */
export function selfFiles(env: Environment): string[] {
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
function moduleCache({ DENO_DIR, XDG_CACHE_HOME, HOME }: Environment): string | undefined {
  const usual = HOME && join(HOME, Deno.build.os === "darwin" ? "Library/Caches" : ".cache");
  const caches = XDG_CACHE_HOME || usual;
  return DENO_DIR || caches && join(caches, "deno");
}
