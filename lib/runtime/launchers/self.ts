import { fileURLToPath } from "node:url";

const CACHE_VARIABLES = ["DENO_DIR", "XDG_CACHE_HOME"];

/** The command that starts this same program, whether it is a binary, a bundle or source. */
export function selfCommand(env: Readonly<Record<string, string | undefined>>): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  const fromSource = import.meta.url.endsWith("/self.ts");
  const entry = new URL(fromSource ? "../../../cli.ts" : import.meta.url, import.meta.url);
  const module = entry.protocol === "file:" ? fileURLToPath(entry) : entry.href;
  // Without lazy caching, Deno would first download the development dependencies too.
  const config = fromSource && entry.protocol === "file:"
    ? ["--unstable-npm-lazy-caching", "--config", fileURLToPath(new URL("deno.json", entry))]
    : ["--no-config"];
  // MCP clients start a server with few variables, and Deno must still find its module cache.
  const settings = CACHE_VARIABLES.flatMap((name) => env[name] ? [`${name}=${env[name]}`] : []);
  const cache = settings.length > 0 && Deno.build.os !== "windows" ? ["env", ...settings] : [];
  return [...cache, Deno.execPath(), "run", "--quiet", "--allow-all", ...config, module];
}
