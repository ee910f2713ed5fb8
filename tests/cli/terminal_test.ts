import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Stream, styled, table } from "../../lib/cli/terminal.ts";
import { shellWord } from "../../lib/protocol/text.ts";
import { testProject, withResult } from "../support/project.ts";

const ACTIVE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/u;
const text = fc.string({
  unit: fc.oneof(
    fc.constantFrom("\x1b", "[2J", "\x9b", "\r", "\n", "\x07", "\u202e", "'", "$(", "~"),
    fc.string({ unit: "binary", maxLength: 2 }),
  ),
});

function printed(print: (stream: Stream) => void) {
  let output = "";
  const writeSync = (
    bytes: Uint8Array,
  ) => (output += new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes), bytes.length);
  print(new Stream({ isTerminal: () => false, writeSync }));
  return output;
}

Deno.test("no text can add a line or an escape to the output, and JSON keeps its value", async () => {
  await fc.assert(
    fc.property(text, (value) => {
      const lines = printed((stream) =>
        stream.lines([value, ...table([[styled("red", value), value]])])
      );
      assert.equal(lines.split("\n").length, 3);
      assert.doesNotMatch(lines.replaceAll("\n", ""), ACTIVE);
      const json = printed((stream) => stream.json({ [value]: value }));
      assert.doesNotMatch(json.trimEnd(), ACTIVE);
      assert.deepEqual(Object.entries(JSON.parse(json)), [[value, value]]);
    }),
    { seed: 4, numRuns: 500 },
  );
});

Deno.test("a word in a hint reaches the shell as it was", async () => {
  const words = await fc.sample(text.filter((word) => !word.includes("\0")), {
    seed: 4,
    numRuns: 200,
  });
  const script = `printf '%s\\0' ${words.map(shellWord).join(" ")}`;
  const { stdout } = new Deno.Command("sh", { args: ["-c", script] }).outputSync();
  assert.deepEqual(new TextDecoder().decode(stdout).split("\0").slice(0, -1), words);
});

Deno.test("an agent's question and result stay text in every command", async () => {
  await using p = await testProject();
  const nasty = JSON.stringify("\x1b]0;title\x07\x9b2J\u202e\rerror[fake]: x");
  p.worker(
    "w",
    `
    await save({ [${nasty}]: ${nasty} });
    await call("work_queue_ask", { question: ${nasty}, options: ["\\u202eyes"] });
    await finish("yielded");`,
    withResult({ type: "object" }),
  );
  await p.json("submit", "w", "--id", "a");
  for (
    const args of [["run"], ["gates"], ["status"], ["show", "a"], ["explain", "a"], ["log"], [
      "show",
      "a",
      "--json",
    ]]
  ) {
    const { stdout, stderr } = await p.reprise(...args);
    assert.match(stdout, /title/);
    assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), ACTIVE);
  }
});

Deno.test("an option that looks like a flag is still the answer when its command is pasted", async () => {
  await using p = await testProject();
  p.worker(
    "w",
    `
    await call("work_queue_ask", { question: "Push how?", options: ["--help", "plainly"] });
    await finish("yielded");`,
  );
  await p.json("submit", "w", "--id", "a");
  await p.json("run");
  const [, pasted] = (await p.reprise("gates")).stdout.split("\n");
  assert.equal((await p.reprise(...pasted.trim().split(" ").slice(1))).code, 0);
  assert.equal((await p.json("show", "a")).gates[0].closed.option, "--help");
});
