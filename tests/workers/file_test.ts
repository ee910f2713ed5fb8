import assert from "node:assert/strict";
import { join } from "node:path";
import { digestOf } from "../../lib/protocol/canonical.ts";
import { expandCommand } from "../../lib/workers/engine.ts";
import { loadWorker, loadWorkers, parseWorker, workerNames } from "../../lib/workers/file.ts";
import { describeWorker } from "../../lib/workers/worker.ts";
import { refuses } from "../outputs/support.ts";
import { tempDir } from "../support/git.ts";
import { WORKER_FILE } from "./samples.ts";

const parse = (text) => parseWorker("audit", text, "audit.md");
const front = (...lines) => `---\n${lines.join("\n")}\n---\nPrompt.\n`;
const ENGINE = "engine: { command: [agent] }";

async function workTree(files) {
  const temp = await tempDir();
  await Deno.mkdir(join(temp.dir, ".reprise/workers"), { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    await Deno.writeFile(
      join(temp.dir, ".reprise/workers", name),
      await new Blob([content]).bytes(),
    );
  }
  return temp;
}

Deno.test("a worker file gives its deployment, engine and prompt", () => {
  const { deployment: { revision, ...deployment }, ...worker } = parse(WORKER_FILE);
  const schema = {
    type: "object",
    description: "Two\nlines.\n",
    properties: { cursor: { type: "string", maxLength: 1024 } },
  };
  assert.deepEqual(deployment, {
    worker: "audit",
    pool: "default",
    max_claims: 1,
    max_activations: 200,
    timeout_ms: 60_000,
    contract: {
      result: { schema, max_bytes: 16_384 },
      outputs: {
        push_to_pull_request_branch: { paths: ["src/**"] },
        add_comment: { max: 1, target: "work" },
      },
    },
  });
  assert.match(revision, /^[0-9a-f]{64}$/);
  assert.equal(worker.contract, digestOf(deployment.contract));
  assert.deepEqual(worker.engine, { command: ["node", "{worker_dir}/agent.mjs"], env: ["KEY"] });
  assert.deepEqual([worker.checkout, worker.setup.command], [{ depth: 1 }, ["npm", "ci"]]);
  assert.equal(worker.prompt, "Audit the café.\n\n---\n\nThen stop.");
});

Deno.test("how and where a file was saved changes nothing", async () => {
  const saved = `\ufeff\n${WORKER_FILE.replace("---\n", "--- \n").trimEnd()}`.replaceAll(
    "\n",
    "\r\n",
  );
  await using a = await workTree({ "audit.md": WORKER_FILE });
  await using b = await workTree({
    "audit.md": saved,
    "README.md": "",
    ".#audit.md": "",
    "x.mjs": "",
  });
  const [{ file, dir, ...first }] = loadWorkers(a.dir);
  const [{ file: _file, dir: _dir, ...second }, ...others] = loadWorkers(b.dir);
  assert.deepEqual([second, others], [first, []]);
  assert.deepEqual([dir, file], [join(a.dir, ".reprise/workers"), join(dir, "audit.md")]);
});

Deno.test("the revision follows everything, and the contract only what may be delivered", () => {
  const before = parse(WORKER_FILE);
  for (
    const [old, edit, changesContract] of [
      ["Then stop", "Go on", false],
      ["agent.mjs", "other.mjs", false],
      ["minutes: 0.5", "minutes: 1", false],
      ["depth: 1", "depth: 2", false],
      ["    result:\n", "    result:\n      name: save\n", false],
      ["    result:\n", "    result:\n      max-bytes: 100\n", true],
      ["1024", "1025", true],
      ["src/**", "lib/**", true],
      ["setup:", "permissions: { issues: read }\nsetup:", true],
    ]
  ) {
    const after = parse(WORKER_FILE.replace(old, edit));
    assert.notEqual(after.deployment.revision, before.deployment.revision, edit);
    assert.equal(after.contract !== before.contract, changesContract, edit);
  }
});

Deno.test("a wrong worker file is refused with its line and cause", async () => {
  const result = (...lines) =>
    front(
      ENGINE,
      "tools:",
      "  work-queue:",
      "    result:",
      ...lines.map((line) => `      ${line}`),
    );
  const push = (glob) => front(ENGINE, "safe-outputs:", `  push-to-pull-request-branch: ${glob}`);
  const bomb = Array.from({ length: 30 }, (_, i) => `k${i + 1}: &a${i + 1} [*a${i}, *a${i}]`);
  for (
    const [text, cause, code = "worker_invalid"] of [
      ["Prompt only.", /:1: the file must start with front matter/],
      ["---\nengine: claude\n", /:1: no line of --- ends/],
      [front(), /:1: engine is required/],
      [front("- a"), /:1: the front matter must be a map/],
      [front("engine: gpt"), /:2: engine must be one of "claude"/],
      [front("engine: {}"), /:2: engine needs a command/],
      [front("engine:", "  command: [a]", "  args: [b]"), /:4: engine\.args is for a preset/],
      [
        front("engine:", "  command:", "    - a", "    - 80"),
        /:5: engine\.command\[1\] must have type.*\n.*quote numbers/,
      ],
      [front("engine:", "  command: [node, {worker_dir}/a.mjs]"), /:3: put quotes .*{worker_dir}/],
      [front("engine:", "  command:", "    - {worker_dir}/a.sh"), /:4: put quotes .*{worker_dir}/],
      [
        front(ENGINE, "setup: npm ci"),
        /:3: setup must have type array or object\n.*list its words/,
      ],
      [
        front("engine:", "  command: [a]", "  env: [A, REPRISE_QUEUE_TOKEN]"),
        /:4: engine\.env\[1\]/,
      ],
      [front("engine:", "  command: [a]", "  env: [A=b]"), /:4: .* with no value/],
      [front(ENGINE, "timeout: 3"), /:3: timeout is not allowed; the keys are/],
      [front(ENGINE, "pool: a", "pool: b"), /:4: pool appears twice/],
      [front(ENGINE, "tools:", "\twork-queue:"), /:4: not valid YAML \(Tabs/],
      [front(ENGINE, "pool: !env POOL"), /:3: not valid YAML/],
      [front(ENGINE, "keep_open: true"), /:3: keep_open is not part.*\n.*yielded/],
      [front(ENGINE, "tools:", "  work-queue:", "    memory: {}"), /:5: tools\.work-queue\.memory/],
      [front(ENGINE, "max-claims: 2"), /:3: max-claims .* checkout/],
      [front("engine: claude", "checkout: false", "max-claims: 2"), /:4: max-claims .* resume/],
      [push("").replace(ENGINE, `${ENGINE}\ncheckout: false`), /:5: .* needs a checkout/],
      [push("{ paths: [a, !b ] }"), /:4: .*put quotes around a value that starts with !/],
      [push('{ paths: [a, "!/b"] }'), /:4: .*paths\[1\] must be relative/],
      [result("schema: { type: object }", "max-bytes: 16385"), /:7: .*max-bytes must be <= 16384/],
      [result("schema: { type: object }", "name: work_queue_read"), /:7: .* another tool/],
      [
        result("schema: { type: array }"),
        /:6: .*schema\.type must be "object"/,
        "schema_unsupported",
      ],
      [
        result("schema:", "  type: object", "  properties:", "    a b:", "      pattern: x"),
        /:10: .*properties\["a b"\]\.pattern is not a supported keyword/,
        "schema_unsupported",
      ],
      [
        result("schema:", "  type: object", "  additionalProperties: false", "  required: [typo]"),
        /:9: .*required has "typo", which is not a property/,
        "schema_unsupported",
      ],
      [
        front(ENGINE, "timeout-minutes: .inf"),
        /:3: timeout-minutes is not a finite/,
        "json_invalid",
      ],
      [front("k0: &a0 x", ...bomb), /aliases repeat too much/],
      [front("a: &a [*a]"), /:2: the alias has no anchor/],
      [front(`a: ${"[".repeat(20_000)}${"]".repeat(20_000)}`), /:2: nested too deeply/],
      [front(`a:\n${"- ".repeat(20_000)}x\nb: 1`), /:\d: nested too deeply/],
      [front(`# ${"x".repeat(140_000)}`), /:1: .* limit/, "input_too_large"],
    ]
  ) await refuses(() => parse(text), code, /^audit\.md:\d+: /, cause);
});

Deno.test("a worker that cannot be read is named", async () => {
  await using tree = await workTree({
    "big.md": "x".repeat(2 ** 20 + 1),
    "latin.md": new Uint8Array([0xe9]),
    "two words.md": WORKER_FILE,
  });
  await refuses(() => loadWorker(tree.dir, "../x"), "worker_unknown", /big, latin, two words/);
  await refuses(() => loadWorker(tree.dir, "big"), "input_too_large", /workers\/big\.md/);
  await refuses(() => loadWorker(tree.dir, "latin"), "file_unreadable", /latin\.md is not UTF-8/);
  await refuses(() => loadWorker(tree.dir, "two words"), "worker_invalid", /name is malformed/);
  assert.deepEqual(workerNames(join(tree.dir, "elsewhere")), []);
});

Deno.test("a function worker is checked and completed like a file", async () => {
  const extra = { resumable: false };
  const worker = describeWorker(
    "f",
    { checkout: false, "max-claims": 4, pool: undefined },
    "",
    extra,
  );
  assert.deepEqual([worker.checkout, worker.deployment.max_claims], [false, 4]);
  assert.deepEqual(worker.deployment.contract, { outputs: {} });
  await refuses(() => describeWorker("f", { pool: "a b" }, "", extra), "worker_invalid", /^pool/);
});

Deno.test("a preset takes arguments and variables, and can resume", () => {
  const { engine } = parse(front("engine: { preset: claude, args: [--model, m], env: [MINE] }"));
  for (const command of [engine.command, engine.resume]) {
    assert.match(command.join(" "), /^claude .*\{session_id\}.* --model m/);
  }
  assert.ok(engine.env.includes("MINE") && engine.env.includes("ANTHROPIC_API_KEY"));
});

Deno.test("with a preset, the command stands for its program, before and after a gate", () => {
  const plain = parse(front("engine: codex")).engine;
  const { engine } = parse(front("engine: { preset: codex, command: [jail, --, codex] }"));
  assert.deepEqual(engine.command, ["jail", "--", ...plain.command]);
  assert.deepEqual(engine.resume, ["jail", "--", ...plain.resume]);
});

Deno.test("placeholders are filled once, and other braces stay", () => {
  const values = { worker_dir: "/a $& {mcp_config}", mcp_config: "/c", worker_agent_id: "w" };
  assert.deepEqual(
    expandCommand(["{worker_dir}/x", "@{mcp_config}:{worker_agent_id}", "{constructor}{}"], values),
    ["/a $& {mcp_config}/x", "@/c:w", "{constructor}{}"],
  );
});
