import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { ROOT } from "./support/project.ts";

const SOURCES = ["lib", "mcp", "verify"].flatMap((dir) =>
  readdirSync(join(ROOT, dir), { recursive: true }).map((name) =>
    posix.join(dir, String(name).replaceAll("\\", "/"))
  )
).filter((path) => path.endsWith(".ts"));

const text = (path: string) => Deno.readTextFileSync(join(ROOT, path));
const code = (path: string) => text(path).replace(/\/\*[^]*?\*\/|^\s*\/\/.*/gm, "");

/** What a module loads when it runs. Types load nothing. */
function imports(path: string, lazy = true) {
  if (!path.endsWith(".ts")) return [];
  const eager = code(path).matchAll(
    /^(?:import|export)\s+(?!type\b)(?:[^;"]*?\sfrom\s+)?"([^"]+)"/gm,
  );
  const dynamic = lazy ? code(path).matchAll(/\bimport\(\s*"([^"]+)"/g) : [];
  return [...eager, ...dynamic].map(([, name]) =>
    name.startsWith(".") ? posix.join(path, "..", name) : name
  );
}

function reach(roots: string[], lazy = true) {
  const found = new Set(roots);
  for (const path of found) imports(path, lazy).forEach((next) => found.add(next));
  return [...found];
}

const under = (dir: string) => SOURCES.filter((path) => path.startsWith(`${dir}/`));

const FORBIDDEN = {
  "lib/protocol": /^(lib\/(?!protocol)|mcp|verify)/,
  "lib/queue": /^(lib\/(?!protocol|queue)|mcp|verify|node:(?!buffer|crypto))/,
  "lib/git": /^(lib\/(?!git|protocol\/(errors|codes|cut))|mcp|verify)/,
  "lib/store": /^(lib\/(?!protocol|queue|git|store)|mcp|verify)/,
  "lib/runtime": /^lib\/(api|cli|ui|actions)\//,
  "lib/api": /^lib\/(cli|ui)\//,
  "mcp": /^(lib\/(store|queue|forge|branches|runtime|api|cli|actions)\/|verify|@octokit)/,
  "verify":
    /^lib\/(store|queue|outputs|branches|runtime|api|cli|git\/(\w+\/)?(writer|push|swap|copy)|forge\/(outputs|open|mod))\b/,
};

for (const [dir, forbidden] of Object.entries(FORBIDDEN)) {
  Deno.test(`${dir} reaches nothing that it must not`, () => {
    const reached = reach(under(dir));
    assert.ok(reached.length > under(dir).length, "the imports were not found");
    assert.deepEqual(reached.filter((path) => forbidden.test(path)), []);
  });
}

Deno.test("what mcp reaches of lib/git only reads files", () => {
  const reached = reach(under("mcp")).filter((path) => path.startsWith("lib/git/"));
  const calls = reached.flatMap((path) =>
    code(path).match(/\bDeno\.\w+|\b\w+Sync\b|\bfetch\b/g) ?? []
  );
  const reading =
    /^(Deno\.(errors|(read\w+|stat|realPath)Sync)|(open|read|fstat|close|[di][en]flate)Sync)$/;
  assert.ok(calls.length > 0, "the calls were not found");
  assert.deepEqual(calls.filter((call) => !reading.test(call)), []);
  assert.deepEqual(reached.filter((path) => /\/(http|remote|system|local)\//.test(path)), []);
});

Deno.test("the core has no I/O, clock or randomness", () => {
  const impure =
    /\bDeno\.|Date\.now|new Date\(\)|Math\.random|performance\.|setTimeout|\bawait\b|\bfetch\(|randomUUID/;
  assert.deepEqual(under("lib/queue").filter((path) => impure.test(code(path))), []);
});

Deno.test("only the command line and the page print", () => {
  const printing = SOURCES.filter((path) => /\bconsole\.\w+\(|Deno\.stderr/.test(code(path)));
  assert.deepEqual(printing.filter((path) => !/^lib\/(cli|ui)\//.test(path)), []);
});

Deno.test("help and a warm read load no heavy library", () => {
  const libraries = (root: string) =>
    reach([root], false).filter((name) => !/^(lib\/|node:|cli\.ts|deno\.json)/.test(name));
  assert.deepEqual(libraries("cli.ts"), ["commander"]);
  assert.deepEqual(libraries("lib/api/queue.ts"), ["canonicalize"]);
});
