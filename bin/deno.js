// How the npm package starts Reprise on Deno.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const ENTRY = fileURLToPath(new URL("../dist/split/cli.js", import.meta.url));

/** What Deno is given before the command's own arguments. */
export const DENO_ARGUMENTS = ["run", "--quiet", "--allow-all", "--no-config", ENTRY];

/** The executable itself, as the launcher in Deno's own package does not pass on signals. */
export function findDeno() {
  try {
    return createRequire(import.meta.url)("deno/install_api.cjs").runInstall();
  } catch {
    return "deno";
  }
}
