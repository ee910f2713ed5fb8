import assert from "node:assert/strict";
import { join } from "node:path";
import { offerChecks } from "../../lib/api/offers.ts";
import { openProject } from "../../lib/project/project.ts";
import { loadWorker, parseWorker } from "../../lib/workers/file.ts";
import { findToolchain } from "../../lib/workers/manifests.ts";
import { defineWorker, openQueue } from "../../mod.ts";
import { scaffold } from "../../lib/api/scaffold.ts";
import { commit } from "../branches/scene.ts";
import { tempDir, tempRepository } from "../support/git.ts";

const NODE = JSON.stringify({ scripts: { test: "node test.js" } });
const node = (more) => JSON.stringify({ ...JSON.parse(NODE), ...more });

/** The setup and the check, as words. */
function found(files: Record<string, string>) {
  const { setup, check } = findToolchain({
    has: (name) => name in files,
    text: (name) => files[name] ?? "",
  })!;
  return [setup, check].map((words) => words?.join(" ") ?? "-");
}

Deno.test("each kind of manifest gives its own setup and check", () => {
  const locked = { "package-lock.json": "" };
  const cases = [
    [{ "package.json": NODE, ...locked }, "npm ci", "npm test"],
    [{ "package.json": NODE }, "npm install --no-package-lock", "npm test"],
    [{ "package.json": node({ scripts: { prepare: "tsc" } }), ...locked }, "npm ci", "-"],
    [
      {
        "package.json": node({
          scripts: { prepare: "husky", test: 'echo "Error: no test specified"' },
        }),
        ...locked,
      },
      "npm ci",
      "-",
    ],
    [
      { "package.json": NODE, "pnpm-lock.yaml": "" },
      "pnpm install --frozen-lockfile",
      "pnpm test",
    ],
    [{ "package.json": NODE, "yarn.lock": "" }, "yarn install --frozen-lockfile", "yarn test"],
    [
      {
        "deno.jsonc": '{ // Ours\n"tasks": {"test": "x"},}',
        "deno.lock": "",
        "package.json": "{}",
      },
      "deno install --frozen",
      "deno task test",
    ],
    [{ "deno.json": "null" }, "deno install --no-lock", "deno test -A --permit-no-files"],
    [
      { "Cargo.toml": "", "Cargo.lock": "", "package.json": "{}" },
      "cargo fetch --locked",
      "cargo test --locked",
    ],
    [{ "go.mod": "" }, "go mod download", "go test ./..."],
    [
      { "pyproject.toml": "[tool.pytest]", "uv.lock": "" },
      "uv sync --locked --all-extras",
      "uv run --no-sync python -m pytest",
    ],
    [
      { "pyproject.toml": "[project]", "conftest.py": "" },
      "sh -c python3 -m venv .venv && .venv/bin/pip install -e . pytest",
      ".venv/bin/python -m pytest",
    ],
    [
      { "requirements.txt": "", "tests": "" },
      "sh -c python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
      ".venv/bin/python -m unittest discover -s tests",
    ],
    [
      { "pyproject.toml": "", "poetry.lock": "", "tests": "", "tests/__init__.py": "" },
      "poetry install",
      "poetry run python -m unittest discover -s tests -t .",
    ],
  ];
  for (const [files, ...expected] of cases) assert.deepEqual(found(files), expected);
});

Deno.test("what init offers for npm runs, and stops a commit that breaks the tests", async () => {
  await using repo = await tempRepository({
    files: {
      "package.json": `\ufeff${NODE}\r\n`,
      "package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}',
      "test.js": "",
      ".gitignore": "node_modules/\n",
    },
  });
  const { offered, warnings } = await scaffold(repo.dir, { engine: "claude" });
  assert.deepEqual([offered!.enabled, warnings], [true, []]);
  const { setup, checks: [tests] } = loadWorker(repo.dir, "task");
  assert.deepEqual(setup!.command, ["npm", "ci"]);

  await using temp = await tempDir();
  const worker = defineWorker({
    name: "task",
    settings: {
      checkout: true,
      setup: setup!.command,
      checks: { [tests.name]: tests.command },
      "safe-outputs": { "push-to-pull-request-branch": null },
    },
    async run({ checkout, call }) {
      await commit(checkout!.path, { "test.js": "process.exit(1)" });
      await call("push_to_pull_request_branch");
      return {};
    },
  });
  const env = { PATH: Deno.env.get("PATH"), HOME: temp.dir, REPRISE_WORKSPACES: temp.dir };
  await using queue = await openQueue({ dir: repo.dir, env, workers: [worker] });
  await queue.submit({ worker: "task", id: "a", branch: "a" });
  await queue.run({ maxActivations: 1 });
  const [{ cause, checks: [verdict] }] = (await queue.show("a")).claims;
  assert.deepEqual([cause, verdict.start_passes], ["check_failed", true]);
  assert.equal((await scaffold(repo.dir, {})).offered, undefined);
});

Deno.test("init says why an offer would not work, and still writes a worker that loads", async () => {
  await using repo = await tempRepository({
    files: { "package.json": NODE, ".gitignore": "package-lock.json\n", "package-lock.json": "" },
  });
  async function offer(env = Deno.env.toObject()) {
    const { text, offered, warnings } = await offerChecks(await openProject(repo.dir, { env }));
    const { checks } = parseWorker("w", `---\nengine: claude\n${text}---\n`, "w.md");
    return { offered, checks: checks.length, said: warnings.map((w) => w.message).join("\n") };
  }
  const unlocked = await offer();
  assert.deepEqual([unlocked.offered!.setup![1], unlocked.checks], ["install", 1]);
  assert.match(unlocked.said, /does not ignore node_modules/);
  const missing = await offer({ PATH: repo.dir });
  assert.deepEqual([missing.checks, /npm is not on the PATH/.test(missing.said)], [0, true]);

  Deno.writeTextFileSync(join(repo.dir, "package.json"), "{\n<<<<<<< HEAD\n");
  assert.match((await offer()).said, /package\.json:2 is not JSON/);
});

Deno.test("init names what its setup would leave as an agent's work, and what no checkout has", async () => {
  async function named(files: Record<string, string>, untracked: string[] = []) {
    await using repo = await tempRepository({ files });
    for (const name of untracked) Deno.writeTextFileSync(join(repo.dir, name), "");
    const { warnings } = await offerChecks(await openProject(repo.dir));
    return warnings.flatMap(({ message }) =>
      /(?<=not ignore )[^,]+|(?<=has yet: ).*/.exec(message) ?? []
    );
  }
  const cargo = { "Cargo.toml": "", ".gitignore": "/target\n" };
  assert.deepEqual(await named(cargo), ["Cargo.lock"]);
  assert.deepEqual(await named(cargo, ["Cargo.lock"]), ["Cargo.lock"]);
  assert.deepEqual(await named({ ...cargo, "Cargo.lock": "" }), []);
  assert.deepEqual(await named({ "deno.json": "{}" }), []);
  assert.deepEqual(await named({ "deno.json": "{}", "package.json": "{}" }), ["node_modules/"]);
  assert.deepEqual(await named({ "setup.py": "" }), [".venv/", "*.egg-info/"]);
  assert.deepEqual(await named({ "setup.py": "", ".gitignore": ".venv\n*.egg-info\n" }), []);
});
