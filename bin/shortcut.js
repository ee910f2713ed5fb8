// Runs after npm has installed the package. Node can take as long to start as a command takes to
// run, so this puts two lines at the top of the launcher, by which `sh` goes straight to Deno.
// The package cannot be published with them, since on Windows npm would then look for `sh`.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { isAbsolute, sep } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { DENO_ARGUMENTS, findDeno } from "./deno.js";

const LAUNCHER = fileURLToPath(new URL("reprise.js", import.meta.url));
/** The first line, and the shortcut of an earlier run. */
const HEAD = /^#!.*\n(":" \/\/;.*\n)?/;

function quote(word) {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

function addShortcut(deno) {
  // A package that was moved or copied since must not use these paths, and goes through Node.
  const isInPlace = `[ "$0" -ef ${quote(LAUNCHER)} ] && [ -x ${quote(deno)} ]`;
  const command = [deno, ...DENO_ARGUMENTS].map(quote).join(" ");
  // To Node this is a string and a comment, so the file can still be run by either.
  const line = `":" //; ${isInPlace} && exec ${command} "$@"; exec node "$0" "$@"`;
  // A line break in a path would end that comment.
  if (!/^.*$/.test(line)) return;
  const text = readFileSync(LAUNCHER, "utf8").replace(HEAD, () => `#!/bin/sh\n${line}\n`);
  // The file may be a hard link into a package manager's store.
  writeFileSync(`${LAUNCHER}.new`, text, { mode: 0o755 });
  renameSync(`${LAUNCHER}.new`, LAUNCHER);
}

// npm also runs this in a clone of the source, whose launcher must stay as it is.
if (process.platform !== "win32" && LAUNCHER.split(sep).includes("node_modules")) {
  try {
    const deno = findDeno();
    if (isAbsolute(deno)) addShortcut(deno);
  } catch {
    // The launcher works without the shortcut, so the installation must not fail.
  }
}
