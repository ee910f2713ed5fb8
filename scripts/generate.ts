// Rewrites every generated file. A test fails when one of them is stale.
import { generateSchemas } from "./schemas.ts";

for (const [path, text] of generateSchemas()) {
  await Deno.writeTextFile(new URL(`../${path}`, import.meta.url), text);
}
