/** The source's import graph, read from its text. */
import { readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { ROOT } from "./project.ts";

/** The code of every source file without its comments, by path. */
export type Sources = Map<string, string>;

export const SOURCES: Sources = new Map(
  ["lib", "mcp", "verify"].flatMap((dir) =>
    readdirSync(join(ROOT, dir), { recursive: true })
      .map((name) => posix.join(dir, String(name).replaceAll("\\", "/")))
  ).concat("cli.ts", "mod.ts").filter((path) => /\.(tsx?|js)$/.test(path)).map((path) => [
    path,
    Deno.readTextFileSync(join(ROOT, path)).replace(/^\s*\/\*[^]*?\*\/|^\s*\/\/.*/gm, ""),
  ]),
);

const FORMS = {
  /** Loaded with the module. */
  eager: /^(?:import|export)\s+(?!type\b)(?:[^;"]*?\sfrom\s+)?"([^"]+)"/gm,
  /** Loaded on first use. */
  lazy: /\bimport\(\s*"([^"]+)"/g,
  /** Never loaded. */
  type: /^(?:import|export)\s+type\b[^;"]*?\sfrom\s+"([^"]+)"/gm,
};

export type Form = keyof typeof FORMS;
export const EVERY_FORM = Object.keys(FORMS) as Form[];

/** The paths and package names that a file imports. */
export function importsOf(path: string, forms = EVERY_FORM, sources = SOURCES): string[] {
  return forms.flatMap((form) => [...(sources.get(path) ?? "").matchAll(FORMS[form])])
    .map(([, name]) => name.startsWith(".") ? posix.join(path, "..", name) : name);
}

/** The roots, and all that they import, however indirectly. */
export function reach(roots: string[], forms = EVERY_FORM, sources = SOURCES): string[] {
  const found = new Set(roots);
  for (const path of found) importsOf(path, forms, sources).forEach((next) => found.add(next));
  return [...found];
}

/** The source files in a directory, or the one file that the name stands for. */
export function under(dir: string, sources = SOURCES): string[] {
  return [...sources.keys()].filter((path) => isWithin(path, dir));
}

export function isWithin(path: string, dir: string): boolean {
  return path === dir || path.startsWith(`${dir}/`);
}

/** Each import that closes a cycle, with the way round. */
export function cycles(sources = SOURCES): string[] {
  const done = new Set<string>();
  const visit = (path: string, trail: string[]): string[] => {
    if (trail.includes(path)) return [[...trail.slice(trail.indexOf(path)), path].join(" -> ")];
    if (done.has(path)) return [];
    done.add(path);
    return importsOf(path, EVERY_FORM, sources).flatMap((next) => visit(next, [...trail, path]));
  };
  return [...sources.keys()].flatMap((path) => visit(path, []));
}
