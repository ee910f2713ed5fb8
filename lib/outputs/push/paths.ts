import type { PushDeclaration } from "../../protocol/types/mod.ts";

/** A change here would alter what trusted jobs run, so a wildcard is not consent to it. */
const PROTECTED_DIRS = [".github", ".reprise"];

/** Why a worker may not change a path, as words that follow the path; undefined if it may. */
export function forbiddenPath(declaration: PushDeclaration, path: string): string | undefined {
  const parts = path.split(/[/\\]/);
  if (parts.some((part) => ["", ".", ".."].includes(part))) return "is not a plain relative path";
  const names = parts.map(asFileSystemsSeeIt);
  if (names.includes(".git") || names.includes("git~1")) return "is inside a .git directory";

  const matching = declaration.paths?.filter((glob) => globPattern(glob).test(path));
  const guarded = PROTECTED_DIRS.find((dir) => dir === names[0]);
  if (guarded && !matching?.some((glob) => glob.split("/")[0]!.toLowerCase() === guarded)) {
    return `is in ${guarded}/, which the worker's paths do not name`;
  }
  if (matching?.length === 0) {
    return `is outside the worker's paths (${declaration.paths!.join(", ")})`;
  }
}

/** macOS ignores case and some invisible characters; Windows, case, streams and final dots. */
function asFileSystemsSeeIt(name: string): string {
  const visible = name.replace(/\p{Cf}/gu, "").split(":")[0]!;
  return visible.replace(/(?<![. ])[. ]+$/, "").toUpperCase().toLowerCase();
}

/** Why a glob could never match as its author expects; undefined if it is sound. */
export function globFault(glob: string): string | undefined {
  if (glob.startsWith("!")) return "starts with !, but a glob cannot exclude";
  if (/^$|^\.{0,2}\/|\\/.test(glob)) return "must be relative to the root, with forward slashes";
}

const WILDCARDS: Record<string, string> = {
  "**/": "(?:[^/]+/)*",
  "**": ".*",
  "*": "[^/]*",
  "?": "[^/]",
};
const patterns = new Map<string, RegExp>();

/** Unlike a shell's, these wildcards match names that start with a dot. */
function globPattern(glob: string): RegExp {
  let pattern = patterns.get(glob);
  if (pattern === undefined) {
    const source = translate(glob.endsWith("/") ? `${glob}**` : glob);
    patterns.set(glob, pattern = new RegExp(`^${source}$`, "su"));
  }
  return pattern;
}

function translate(glob: string): string {
  return glob.replace(
    /\{([^{}]*,[^{}]*)\}|\*\*\/?|[*?^$\\.+()[\]{}|]/g,
    (token, choices?: string) =>
      choices === undefined
        ? WILDCARDS[token] ?? `\\${token}`
        : `(?:${choices.split(",").map(translate).join("|")})`,
  );
}
