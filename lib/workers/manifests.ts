/**
 * Reads from a repository's manifest how it installs its dependencies and runs its tests. Nothing that
 * a manifest says is copied into a command: it only chooses among the commands here.
 *
 * @module
 */

import { parse, type ParseError, printParseErrorCode } from "jsonc-parser";
import { RepriseError } from "../protocol/errors.ts";
import type { JsonObject } from "../protocol/types/mod.ts";
import { lineAt } from "./place.ts";

/** The files at the root of a repository, less those that Git ignores and so no checkout has. */
export interface RootFiles {
  has(name: string): boolean;
  /** Empty if there is no such file. */
  text(name: string): string;
}

/** A `setup` and a check that suit a repository. */
export interface Toolchain {
  /** The file that they come from. */
  manifest: string;
  /** The program that they need. */
  program: string;
  setup: string[];
  check?: string[];
  /** What they make in the checkout, as the lines of `.gitignore` that would hide it. */
  makes?: string[];
}

/** Lock files, with the command that installs exactly what each lists. */
const NODE_INSTALLS = {
  "pnpm-lock.yaml": ["pnpm", "install", "--frozen-lockfile"],
  "yarn.lock": ["yarn", "install", "--frozen-lockfile"],
  "bun.lock": ["bun", "install", "--frozen-lockfile"],
  "npm-shrinkwrap.json": ["npm", "ci"],
  "package-lock.json": ["npm", "ci"],
};
const DENO_CONFIGS = ["deno.json", "deno.jsonc"];
const PYTHON_MANIFESTS = ["pyproject.toml", "requirements.txt", "setup.py"];
const PYTHON_REQUIREMENTS = ["requirements.txt", "requirements-dev.txt"];
const PYTEST_FILES = ["pytest.ini", "conftest.py", "tests/conftest.py"];

/** Every file or directory that is looked at. */
export const MANIFEST_FILES: string[] = [
  ...["package.json", "pnpm-workspace.yaml", ".npmrc", ...Object.keys(NODE_INSTALLS)],
  ...[...DENO_CONFIGS, "deno.lock", "Cargo.toml", "Cargo.lock", "go.mod"],
  ...[...PYTHON_MANIFESTS, ...PYTHON_REQUIREMENTS, ...PYTEST_FILES],
  ...["uv.lock", "poetry.lock", "tests", "tests/__init__.py"],
];

/** The commands for a manifest. Their program is the first word of the setup, unless they name another. */
type Commands = Omit<Toolchain, "manifest" | "program"> & { program?: string };

/** Each reader, after the manifests of which it needs one. */
const READERS: [string[], (files: RootFiles, manifest: string) => Commands | undefined][] = [
  [["package.json"], node],
  [DENO_CONFIGS, deno],
  [["Cargo.toml"], cargo],
  [["go.mod"], () => ({ setup: ["go", "mod", "download"], check: ["go", "test", "./..."] })],
  [PYTHON_MANIFESTS, python],
];

/** The first toolchain of the repository that has tests, or else its first. */
export function findToolchain(files: RootFiles): Toolchain | undefined {
  const found = READERS.flatMap(([manifests, read]) => {
    const manifest = manifests.find(files.has);
    const commands = manifest && read(files, manifest);
    return commands ? { manifest, program: commands.setup[0]!, ...commands } : [];
  });
  return found.find(({ check }) => check !== undefined) ?? found[0];
}

function node(files: RootFiles, manifest: string): Commands | undefined {
  const [, locked] = Object.entries(NODE_INSTALLS).find(([name]) => files.has(name)) ?? [];
  if (locked === undefined && DENO_CONFIGS.some(files.has)) return undefined;
  const { scripts, packageManager } = readJson(files, manifest);
  const { test }: JsonObject = Object(scripts);
  const isPnpm = files.has("pnpm-workspace.yaml") || String(packageManager).startsWith("pnpm@");
  const unlocked = isPnpm
    ? ["pnpm", "install", "--no-lockfile"]
    : ["npm", "install", "--no-package-lock"];
  const setup = locked ?? unlocked;
  const program = setup[0]!;
  const hasTests = typeof test === "string" && !/^\s*$|no test specified/.test(test);
  const check = hasTests ? [program, ...program === "bun" ? ["run"] : [], "test"] : undefined;
  return { setup, check, makes: ["node_modules/"] };
}

function deno(files: RootFiles, manifest: string): Commands {
  const { tasks, nodeModulesDir = files.has("package.json") } = readJson(files, manifest);
  const hasTask = "test" in Object(tasks);
  return {
    setup: ["deno", "install", files.has("deno.lock") ? "--frozen" : "--no-lock"],
    check: hasTask ? ["deno", "task", "test"] : ["deno", "test", "-A", "--permit-no-files"],
    makes: nodeModulesDir && nodeModulesDir !== "none" ? ["node_modules/"] : [],
  };
}

function cargo(files: RootFiles): Commands {
  const locked = files.has("Cargo.lock") ? ["--locked"] : [];
  return {
    setup: ["cargo", "fetch", ...locked],
    check: ["cargo", "test", ...locked],
    makes: ["target/", ...locked.length === 0 ? ["Cargo.lock"] : []],
  };
}

function python(files: RootFiles): Commands {
  const usesPytest = PYTEST_FILES.some(files.has) ||
    [...PYTHON_MANIFESTS, ...PYTHON_REQUIREMENTS].some((name) =>
      /\bpytest\b/.test(files.text(name))
    );
  // Tests that are a package import each other through it, so discovery must start above it.
  const top = files.has("tests/__init__.py") ? ["-t", "."] : [];
  const unittest = files.has("tests") ? ["unittest", "discover", "-s", "tests", ...top] : undefined;
  const runner = usesPytest ? ["pytest"] : unittest;
  const checkWith = (...python: string[]): string[] | undefined =>
    runner && [...python, "-m", ...runner];

  const project = files.text("pyproject.toml");
  const backend = /^\s*build-backend\s*=(.*)/m.exec(project)?.[1];
  const eggInfo = (backend ?? "setuptools").includes("setuptools") ? ["*.egg-info/"] : [];

  if (files.has("uv.lock")) {
    const setup = ["uv", "sync", "--locked", "--all-extras"];
    const check = checkWith("uv", "run", "--no-sync", "python");
    return { setup, check, makes: backend === undefined ? [] : eggInfo };
  }
  if (files.has("poetry.lock")) {
    return { setup: ["poetry", "install"], check: checkWith("poetry", "run", "python") };
  }
  const requirements = PYTHON_REQUIREMENTS.filter(files.has);
  const isPackage = files.has("setup.py") || /^\s*\[(project|build-system)\]/m.test(project);
  const wanted = [
    ...requirements.map((name) => `-r ${name}`),
    ...isPackage ? ["-e ."] : [],
    ...usesPytest ? ["pytest"] : [],
  ];
  const install = wanted.length === 0 ? "" : ` && .venv/bin/pip install ${wanted.join(" ")}`;
  return {
    program: "python3",
    setup: ["sh", "-c", `python3 -m venv .venv${install}`],
    check: checkWith(".venv/bin/python"),
    makes: [".venv/", ...isPackage ? eggInfo : []],
  };
}

function readJson(files: RootFiles, name: string): JsonObject {
  const text = files.text(name);
  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (first === undefined) return Object(value);
  const place = `${name}:${lineAt(text, first.offset)}`;
  const cause = printParseErrorCode(first.error);
  throw new RepriseError("json_invalid", `${place} is not JSON (${cause})`);
}
