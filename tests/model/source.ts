/** Loads the core: the one that ships, or a scratch copy of it with one fault patched in. */
import { cpSync, globSync } from "node:fs";
import { pathToFileURL } from "node:url";

const QUEUE = new URL("../../lib/queue/", import.meta.url);
const PROTOCOL = new URL("../protocol/", QUEUE);
const MODULES = [
  "blockers.ts",
  "chain.ts",
  "decide.ts",
  "line.ts",
  "rules.ts",
  "lifecycle/assignment.ts",
  "state/layer.ts",
  "state/shards.ts",
  "state/tables.ts",
];

export async function loadCore(root = QUEUE) {
  const modules = await Promise.all(MODULES.map((path) => import(new URL(path, root).href)));
  return Object.assign({}, ...modules);
}

/** The file's text with the fault in it. A patch must match in exactly one place. */
export function patched({ name, file, from, to }): string {
  const parts = Deno.readTextFileSync(new URL(file, QUEUE)).split(from);
  if (parts.length === 2) return parts.join(to);
  throw new Error(`The patch "${name}" matches ${parts.length - 1} places in lib/queue/${file}`);
}

export async function loadMutant(mutation) {
  const directory = Deno.makeTempDirSync({ prefix: "reprise-mutant-" });
  const root = pathToFileURL(`${directory}/`);
  try {
    cpSync(QUEUE, root, { recursive: true });
    Deno.writeTextFileSync(new URL(mutation.file, root), patched(mutation));
    // Every copy shares lib/protocol, whose schemas then compile only once.
    for (const path of globSync("**/*.ts", { cwd: directory })) {
      const text = Deno.readTextFileSync(new URL(path, root));
      const linked = text.replaceAll(/"(\.\.\/)+protocol\//g, () => `"${PROTOCOL}`)
        .replaceAll(/"(\.\.\/)+schemas\//g, () => `"${new URL("../../schemas/", PROTOCOL)}`);
      Deno.writeTextFileSync(new URL(path, root), linked);
    }
    return await loadCore(root);
  } finally {
    Deno.removeSync(directory, { recursive: true });
  }
}
