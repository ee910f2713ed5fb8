// Rewrites every generated file. A test fails when one of them is stale.
import { generatedFiles } from "./generated.ts";

for (const [path, text] of generatedFiles()) {
  await Deno.writeTextFile(new URL(`../${path}`, import.meta.url), text);
}
