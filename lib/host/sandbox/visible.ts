/** Decides which of the machine's files a sandbox shows. @module */

import { existsSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from "node:path";
import type { Project } from "../../project/project.ts";
import { orNothing } from "../../protocol/errors.ts";
import { CERTIFICATE_VARIABLES, findProgram } from "../environment.ts";
import { selfFiles } from "../self.ts";
import type { System } from "./systems.ts";

type Machine = Pick<Project, "root" | "env">;

/** What a program in `bin` finds beside that directory. */
const BESIDE_BIN = ["lib", "lib64", "libexec", "include"];
/** Beside `bin`, these mark a directory that its programs need whole: Go's, and a Python environment. */
const INSTALLATION_MARKS = ["pkg/tool", "pyvenv.cfg"];

export function homeOf({ env }: Pick<Machine, "env">): string {
  return env.HOME || env.USERPROFILE || homedir();
}

/** Whether a path is a directory or lies in it. */
export function isWithin(path: string, dir: string): boolean {
  return join(path, sep).startsWith(join(dir, sep));
}

/** Where a path leads, if anything is there. */
export function realPath(path: string): string | undefined {
  return orNothing(() => realpathSync(path));
}

/** Where the paths lead, without those at which nothing is. */
export function realPaths(paths: (string | undefined)[]): string[] {
  return [...new Set(paths.flatMap((path) => path && realPath(path) || []))];
}

/** The directories of a PATH that no sandboxed program can have changed. */
export function trustedPath(path: string | undefined, writable: string[]): string[] {
  return (path ?? "").split(delimiter).filter((dir) =>
    isAbsolute(dir) && !writable.some((open) => isWithin(resolve(dir), open))
  );
}

/** The system, Reprise itself, and the programs on the PATH with what they are installed with. */
export function toolPaths(
  machine: Machine,
  system: System,
  path: string[],
  program: string,
  isOpen: (path: string) => boolean,
): string[] {
  const own = realPaths([homeOf(machine), machine.root]);
  const holdsOwn = (dir: string): boolean => own.some((place) => isWithin(place, dir));
  const found = [program, "node", "git", "go", "poetry"].map((name) =>
    findProgram(name, { PATH: path.join(delimiter) })
  );
  const home = realPath(homeOf(machine)) ?? homeOf(machine);
  const linked = linkedPrograms(
    realPaths(path).filter((dir) => isWithin(dir, home) && !holdsOwn(dir)),
    (file) => !isOpen(file) && !isWithin(file, machine.root),
  );
  const programs = realPaths([...found, ...linked]);
  const besides = realPaths([...path, ...programs.map((file) => dirname(file))])
    .filter((dir) => basename(dir) === "bin" && !holdsOwn(dirname(dir)))
    .flatMap((dir) => neededOf(dirname(dir)));
  const installed = realPaths([...path, ...programs, ...besides].map(withItsPackages));
  const certificates = CERTIFICATE_VARIABLES.map((name) => machine.env[name]);
  const shown = [
    ...realPaths([...system.shown, ...selfFiles(machine.env), ...certificates]),
    ...installed.filter((dir) => !holdsOwn(dir)),
  ];
  // A program's own name may be a link, in a directory that is not shown.
  const isShown = (file: string): boolean =>
    shown.some((dir) => isWithin(realPath(dirname(file)) ?? file, dir));
  return [...shown, ...found.filter((file) => file !== undefined).filter((file) => !isShown(file))];
}

function neededOf(prefix: string): string[] {
  const isWhole = INSTALLATION_MARKS.some((mark) => realPath(join(prefix, mark)) !== undefined);
  return isWhole ? [prefix] : BESIDE_BIN.map((name) => join(prefix, name));
}

/** A program of an npm package loads the packages around it. */
function withItsPackages(path: string): string {
  return path.replace(/(?<=\/node_modules)\/.*/, "");
}

/**
 * The programs that the links in these directories name, as pipx makes them. One that
 * lies in a Python environment needs that environment's interpreter too.
 */
function linkedPrograms(dirs: string[], mayFollow: (file: string) => boolean): string[] {
  const programs = new Set<string>();
  const entries = dirs.flatMap((dir) =>
    orNothing(() => readdirSync(dir, { withFileTypes: true })) ?? []
  );
  const links = new Set(
    entries.filter((one) => one.isSymbolicLink()).map((one) => join(one.parentPath, one.name)),
  );
  for (const link of links) {
    const target = orNothing(() => readlinkSync(link));
    const program = target && findProgram(resolve(dirname(link), target), {});
    if (!program || ![program, realpathSync(program)].every(mayFollow)) continue;
    programs.add(program);
    const dir = realpathSync(dirname(program));
    links.add(join(dir, basename(program)));
    if (existsSync(join(dir, "../pyvenv.cfg"))) links.add(join(dir, "python"));
  }
  return [...programs];
}
