// Builds dist/split, which the npm package runs: the bundle's code, in files that load on first use.
// Deno reads all of a single bundle at every start, which takes longer than most commands do.
import { join } from "node:path";
import { remove } from "../lib/git/remove.ts";

const DIR = "dist/split";

remove(DIR);
const args = [
  "bundle",
  "--quiet",
  "--platform=deno",
  "--code-splitting",
  "--outdir",
  DIR,
  "cli.ts",
];
const { code } = await new Deno.Command(Deno.execPath(), { args }).spawn().status;
if (code !== 0) Deno.exit(code);

const names = new Set(Array.from(Deno.readDirSync(DIR), ({ name }) => name));
for (const name of names) {
  const text = Deno.readTextFileSync(join(DIR, name))
    // Before it starts, Deno also reads every file that an `import()` names by a literal.
    .replaceAll(
      /\bimport\("\.\/([^"]+)"\)/g,
      (call, file) => names.has(file) ? `import(String("./${file}"))` : call,
    )
    // See lib/runtime/launchers/self.ts.
    .replaceAll("import.meta.isSplit", "true");
  Deno.writeTextFileSync(join(DIR, name), text);
}
