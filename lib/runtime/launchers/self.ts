import { fileURLToPath } from "node:url";

/** The command that starts this same program, whether it is a binary, a bundle or source. */
export function selfCommand(env: Readonly<Record<string, string | undefined>>): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  const fromSource = import.meta.url.endsWith("/self.ts");
  const entry = new URL(fromSource ? "../../../cli.ts" : import.meta.url, import.meta.url);
  const module = entry.protocol === "file:" ? fileURLToPath(entry) : entry.href;
  const config = fromSource && entry.protocol === "file:"
    ? ["--config", fileURLToPath(new URL("deno.json", entry))]
    : ["--no-config"];
  // MCP clients start a server with few variables, and Deno must still find its module cache.
  const cache = env.DENO_DIR && Deno.build.os !== "windows"
    ? ["env", `DENO_DIR=${env.DENO_DIR}`]
    : [];
  return [...cache, Deno.execPath(), "run", "--quiet", "--allow-all", ...config, module];
}
