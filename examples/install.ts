import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const EXAMPLES = fileURLToPath(new URL(".", import.meta.url));

/** Copies an example into a repository: its worker files, its scripts, and the client they share. */
export function installExample(name: string, repository: string): void {
  const workers = join(repository, ".reprise", "workers");
  cpSync(join(EXAMPLES, "agent.ts"), join(workers, "agent.ts"));
  for (const file of readdirSync(join(EXAMPLES, name))) {
    cpSync(join(EXAMPLES, name, file), join(workers, file.endsWith(".md") ? "" : name, file));
  }
}
