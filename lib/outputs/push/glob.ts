/** The globs of a worker's `paths`. @module */

// @ts-types="@types/picomatch"
import picomatch from "picomatch";

/** Unlike a shell's, these wildcards match names that start with a dot, or hold a line break. */
const OPTIONS = { dot: true, nonegate: true, strictSlashes: true, windows: false };

const patterns = new Map<string, RegExp[]>();

/** Whether a glob, with no leading `!`, names a path. */
export function matches(glob: string, path: string, flags: "" | "i" = ""): boolean {
  const key = `${flags}:${glob}`;
  let readings = patterns.get(key);
  if (readings === undefined) {
    readings = readingsOf(glob).map((one) =>
      picomatch.makeRe(one, { ...OPTIONS, flags: `s${flags}` })
    );
    patterns.set(key, readings);
  }
  return readings.some((pattern) => pattern.test(path));
}

/**
 * Web frameworks name directories `(auth)` and `[...slug]`. So what picomatch would read as a regular
 * expression is plain text here, and brackets are read both as a class and as themselves.
 */
function readingsOf(glob: string): string[] {
  const plain = (glob.endsWith("/") ? `${glob}**` : glob)
    .replace(/[()|+"@$]|(?<!\[)\^/g, "\\$&")
    // As in the path filters of GitHub Actions, `**.md` is at any depth.
    .replace(/\*\*(?!\/|$)|(?<!^|\/)\*\*$/g, "{*,*/**/*}");
  return [plain.replaceAll("[!", "[^"), plain.replace(/[[\]]/g, "\\$&")];
}
