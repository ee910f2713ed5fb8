import assert from "node:assert/strict";
import { join } from "node:path";
import { generatedFiles } from "../scripts/generated.ts";
import { ROOT } from "./support/project.ts";

Deno.test("the schemas and the reference pages are what the source generates", () => {
  const stale = [...generatedFiles()].filter(([path, text]) =>
    Deno.readTextFileSync(join(ROOT, path)) !== text
  );
  assert.deepEqual(stale.map(([path]) => path), [], "run `deno task generate`");
});
