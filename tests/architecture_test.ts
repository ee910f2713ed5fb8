import assert from "node:assert/strict";
import {
  cycles,
  EVERY_FORM,
  importsOf,
  isWithin,
  reach,
  SOURCES,
  under,
} from "./support/imports.ts";

/**
 * All that each directory may import, types included: other directories or single files of them,
 * and packages. A directory may name only those above it, so no two can depend on each other.
 */
const MAY_IMPORT: Record<string, string> = {
  "lib/protocol": `schemas deno.json ajv canonicalize jsonc-parser
    node:buffer node:crypto node:timers`,
  "lib/queue": "lib/protocol schemas/format4 schemas/format5 node:buffer node:crypto",
  "lib/git": `lib/protocol/errors.ts lib/protocol/cut.ts lib/protocol/text.ts isomorphic-git rimraf
    node:buffer node:crypto node:fs node:path node:timers node:url node:zlib`,
  "lib/store": "lib/protocol lib/queue lib/git node:buffer node:path",
  "lib/schedules": "lib/protocol lib/queue lib/store croner",
  "lib/outputs": `lib/protocol lib/git isomorphic-git picomatch
    node:buffer node:fs node:path node:zlib`,
  "lib/safeguards":
    "lib/protocol lib/outputs @secretlint jsonc-parser smol-toml node:buffer node:path node:util",
  "lib/agents": "lib/protocol node:buffer node:crypto node:path node:util",
  "lib/workers": `lib/protocol lib/agents lib/schedules/schedule.ts
    lib/git/files.ts lib/outputs schemas jsonc-parser yaml
    node:buffer node:fs node:path node:util`,
  "lib/backlog": `lib/protocol lib/workers/place.ts lib/workers/text.ts lib/workers/yaml.ts schemas
    csv-parse jsonc-parser markdown-it node:path`,
  "lib/project": "lib/protocol lib/git lib/store lib/workers node:os node:path",
  "lib/ports": "lib/safeguards lib/protocol lib/git/port.ts lib/outputs lib/workers",
  "lib/repo": `lib/safeguards lib/protocol lib/git lib/outputs lib/workers lib/project lib/ports
    node:buffer node:crypto node:fs node:os node:path node:url`,
  "lib/forge": `lib/protocol lib/queue lib/git lib/store lib/project lib/ports @octokit node:path`,
  "mcp":
    `lib/protocol lib/agents lib/outputs lib/workers/text.ts lib/git/files.ts deno.json @modelcontextprotocol
    node:buffer node:crypto node:fs node:path node:process`,
  "verify": `lib/protocol lib/git/port.ts lib/git/program.ts lib/git/branch_name.ts
    lib/git/remote/url.ts lib/git/files.ts lib/git/turns.ts
    lib/git/system/client.ts lib/git/system/lfs.ts lib/git/system/reader.ts lib/forge/session.ts
    lib/forge/locate.ts lib/forge/marker.ts lib/forge/wire.ts isomorphic-git
    node:buffer node:crypto node:path node:timers`,
  "lib/host":
    `lib/protocol lib/agents lib/git lib/store/files.ts lib/outputs lib/workers lib/project
    lib/safeguards @anthropic-ai/sandbox-runtime tar jsonc-parser node:string_decoder
    node:buffer node:crypto node:events node:fs node:os node:path node:timers node:url node:util`,
  "lib/run": `lib/safeguards lib/host lib/protocol lib/agents jsonc-parser lib/schedules
    lib/queue lib/git lib/store lib/outputs lib/workers lib/project
    lib/ports lib/repo lib/forge verify @agentclientprotocol p-limit node:util
    node:buffer node:crypto node:events node:fs node:os node:path node:timers node:url`,
  "lib/actions": `lib/protocol lib/agents lib/schedules
    lib/queue lib/git lib/store lib/outputs lib/workers lib/project
    lib/ports lib/repo lib/forge lib/host lib/run lib/safeguards
    tar yaml node:buffer node:fs node:path node:zlib`,
  "lib/api": `yaml lib/protocol lib/agents lib/schedules lib/backlog
    lib/queue lib/git lib/store lib/outputs lib/workers lib/project
    lib/ports lib/repo lib/forge verify lib/host lib/run jsonc-parser node:fs node:path node:os`,
  "lib/ui": `lib/protocol lib/queue lib/git lib/store lib/project mcp/secret.ts lib/api diff yaml
    lib/schedules lib/agents/events.ts lib/outputs/schema.ts lib/run/supervisor/survey.ts
    preact preact/hooks preact/jsx-runtime sucrase node:buffer node:crypto node:path`,
  "lib/cli": `lib/protocol lib/agents lib/schedules
    lib/queue lib/git lib/workers lib/project lib/forge mcp lib/host lib/run
    lib/actions lib/api lib/ui commander node:os node:path node:process node:readline node:util`,
  "mod.ts":
    "lib/backlog lib/repo lib/protocol lib/schedules lib/queue lib/store lib/run lib/api lib/agents/events.ts",
  "cli.ts": "lib/cli",
};

/** What a directory must not load, even through one that it may import. */
const MUST_NOT_LOAD: Record<string, RegExp> = {
  "lib/queue": /^(lib\/protocol\/clock|node:(?!buffer|crypto))/,
  "mcp": /^(lib\/git\/(http|remote|system|local)\/|lib\/(store|queue|forge)\/|@octokit)/,
  // These run `git`, send requests and name failures. None parses an object or a pack, or writes.
  "verify": new RegExp(
    "^lib/(?!protocol/|git/(port|program|faults|files|turns|branch_name|remote/url)\\.ts|" +
      "git/system/(client|lfs|reader)\\.ts|forge/(session|failure|locate|marker|wire)\\.ts)",
  ),
};

const IMPURE = new RegExp(
  String.raw`\bDeno\.|Date\.now|new Date\(\)|Math\.random|performance\.|setTimeout|\bawait\b|` +
    String.raw`\bfetch\(|\bcrypto\.|import (?!\{ createHash \})[^;]*"node:crypto"`,
);

const LAYERS = Object.keys(MAY_IMPORT);
const layerOf = (path: string) => LAYERS.find((dir) => isWithin(path, dir));
const allowedIn = (dir: string) => MAY_IMPORT[dir].split(/\s+/);

function violations(sources = SOURCES): string[] {
  const imported = [...sources.keys()].flatMap((path) => {
    const dir = layerOf(path);
    if (dir === undefined) return [`${path} is in no layer`];
    return importsOf(path, EVERY_FORM, sources)
      .filter((name) => ![dir, ...allowedIn(dir)].some((allowed) => isWithin(name, allowed)))
      .map((name) => `${path} imports ${name}`);
  });
  const loaded = Object.entries(MUST_NOT_LOAD).flatMap(([dir, forbidden]) =>
    reach(under(dir, sources), ["eager", "lazy"], sources)
      .filter((path) => forbidden.test(path)).map((path) => `${dir} loads ${path}`)
  );
  const impure = under("lib/queue", sources).filter((path) => IMPURE.test(sources.get(path)!))
    .map((path) => `${path} has I/O, a clock or randomness`);
  return [...imported, ...loaded, ...impure];
}

Deno.test("each directory imports only what it may", () => {
  assert.deepEqual(violations(), []);
});

Deno.test("a directory may import only those above it in the list", () => {
  const upward = LAYERS.flatMap((dir, place) =>
    allowedIn(dir).filter((name) => LAYERS.indexOf(layerOf(name)!) >= place)
  );
  assert.deepEqual(upward, []);
});

Deno.test("no files import each other in a cycle", () => {
  assert.deepEqual(cycles(), []);
});

Deno.test("the rules catch an import that breaks them", () => {
  const plant = (path: string, line: string) =>
    new Map(SOURCES).set(path, `${line}\n${SOURCES.get(path) ?? ""}`);
  const breaches = [
    ["lib/queue/rules.ts", 'import { randomBytes } from "node:crypto";'],
    ["lib/queue/rules.ts", 'import { systemClock } from "../protocol/clock.ts";'],
    ["verify/forge.ts", 'import { forgeIssues } from "../lib/forge/issues.ts";'],
    ["verify/forge.ts", 'import { createClient } from "../lib/forge/client.ts";'],
    ["lib/git/system/client.ts", 'import { parseCommit } from "../objects/format.ts";'],
    [
      "lib/repo/deliver/push.ts",
      'import { supervise } from "../../run/supervisor/supervisor.ts";',
    ],
    ["lib/forge/outputs.ts", 'import type { Runtime } from "../run/runtime.ts";'],
    ["mcp/server.ts", 'const store = await import("../lib/store/ledger.ts");'],
    ["lib/unlisted/mod.ts", "export {};"],
  ];
  const before = violations().length;
  for (const [path, line] of breaches) {
    assert.ok(violations(plant(path, line)).length > before, `${path}: ${line}`);
  }
  const circular = plant("lib/queue/state/layer.ts", 'import type { A } from "./tables.ts";');
  assert.ok(cycles(circular).length > cycles().length);
});

Deno.test("what mcp reaches of lib/git only reads files", () => {
  const reached = reach(under("mcp"), ["eager", "lazy"]).filter((p) => isWithin(p, "lib/git"));
  const calls = reached.flatMap((path) =>
    SOURCES.get(path)!.match(/\bDeno\.\w+|\b\w+Sync\b|\bfetch\b|\b(write|append): /g) ?? []
  );
  const reading =
    /^(Deno\.(errors|FsFile|SeekMode|(open|read\w+|stat|realPath)Sync)|(read|seek|[di][en]flate)Sync)$/;
  assert.ok(calls.length > 0, "the calls were not found");
  assert.deepEqual(calls.filter((call) => !reading.test(call)), []);
  // With no options, a file is opened for reading only.
  assert.deepEqual(reached.filter((path) => /Deno\.openSync\(.*,/.test(SOURCES.get(path)!)), []);
});

Deno.test("only the command line and the page print", () => {
  const printing = [...SOURCES].filter(([, code]) => /\bconsole\.\w+\(|Deno\.stderr/.test(code));
  assert.deepEqual(printing.map(([path]) => path).filter((p) => !/^lib\/(cli|ui)\//.test(p)), []);
});

Deno.test("help and a warm read load no heavy library", () => {
  const libraries = (root: string) =>
    reach([root], ["eager"]).filter((name) => !/^(lib\/|node:|cli\.ts|deno\.json)/.test(name));
  assert.deepEqual(libraries("cli.ts"), ["commander"]);
  assert.deepEqual(libraries("lib/api/look.ts"), ["canonicalize"]);
});

Deno.test("a job that dispatches or publishes loads no archive library", () => {
  assert.ok(reach(["lib/actions/runner/stages.ts"], ["eager"]).includes("tar"));
  assert.ok(!reach(["lib/cli/runner.ts"], ["eager"]).includes("tar"));
});

Deno.test("Octokit loads only with what talks to a forge", () => {
  const outside = [...SOURCES.keys()].filter((path) => !isWithin(path, "lib/forge"));
  assert.deepEqual(
    outside.filter((path) => reach([path], ["eager"]).includes("@octokit/core")).sort(),
    ["lib/api/triggers.ts", "verify/forge.ts"],
  );
});
