import assert from "node:assert/strict";
import { join } from "node:path";
import { testProject } from "../support/project.ts";

Deno.test("input past a limit of size or nesting is refused by name, within 128 MB of heap", async () => {
  await using p = await testProject({ env: { DENO_V8_FLAGS: "--max-old-space-size=128" } });
  p.worker("w", "");
  const deep = "[".repeat(400_000);
  const aliases = Array.from({ length: 30 }, (_, n) => `  a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)
    .join("\n");
  const submissions = {
    "deep.jsonl": ["json_invalid", `{"worker":"w","payload":${deep}`],
    "deep.json": ["json_invalid", deep],
    "deep.yaml": ["input_invalid", `- worker: w\n  payload: ${deep.slice(0, 50_000)}`],
    "aliases.yaml": [/input_invalid|input_too_large/, `- worker: w\n  a0: &a0 x\n${aliases}`],
    "wide.jsonl": ["input_too_large", `{"worker":"w","payload":[${"{},".repeat(8_000_000)}0]}`],
    "wide.json": ["input_too_large", `[{"worker":"w","payload":[${"{},".repeat(8_000_000)}0]}]`],
    "wide.yaml": ["input_too_large", `- worker: w\n  payload: [${"{},".repeat(8_000_000)}0]`],
    "many.json": ["input_too_large", `[${"0,".repeat(8_000_000)}0]`],
    "long.jsonl": ["input_too_large", `{"worker":"w","payload":"${"x".repeat(20_000_000)}"}`],
    "edges.jsonl": ["input_invalid", JSON.stringify({ worker: "w", after: Array(65).fill("a") })],
  };
  for (const [name, [code, text]] of Object.entries(submissions)) {
    p.write(name, text);
    assert.match(
      await p.refused(`(${code.source ?? code})`, "submit", "--file", name),
      new RegExp(name),
    );
  }
  await Deno.truncate(join(p.dir, "edges.jsonl"), 2 ** 30);
  await p.refused("input_too_large", "submit", "--file", "edges.jsonl");
  await Deno.truncate(join(p.dir, ".reprise/workers/w.md"), 2 ** 30);
  await p.refused("input_too_large", "check");
  await Deno.truncate(join(p.dir, ".reprise/config.jsonc"), 2 ** 30);
  await p.refused("input_too_large", "status");
});
