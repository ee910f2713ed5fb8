/** Runs `git` in a repository that only trusted code has written, and reads its answers. @module */

import type { Buffer } from "node:buffer";
import { join, relative } from "node:path";
import { initBare, replaceFile } from "../git/disk.ts";
import { listNames, readText, storageError } from "../git/files.ts";
import { type ObjectFormat, parseCommit } from "../git/objects/format.ts";
import type { CommitInfo, Oid } from "../git/port.ts";
import { complaint, type GitCall, type GitResult, type Setting, tryGit } from "../git/program.ts";
import { remove } from "../git/remove.ts";
import type { Project } from "../project/project.ts";

/** What a command reads. A list is given one item to a line. */
type Input = GitCall["stdin"] | string[];

/** Objects that another repository may read, and the commits at which their history is cut off. */
export interface ObjectSource {
  objectsDir: string;
  shallow?: string;
}

/** A path whose entry differs between two trees. */
export interface Change {
  path: string;
  /** The mode before and after. A side that lacks the path has {@link NO_MODE}. */
  modes: string[];
  blob: Oid;
}

/** The mode of a path that is not there. */
export const NO_MODE = "000000";

/** Git flushes neither loose objects nor refs unless it is asked to. */
export const DURABLE: Setting = ["core.fsync", "objects,derived-metadata,reference"];

/** Packs objects as they are stored, with no search for better deltas. */
export const PACK_OBJECTS = ["pack-objects", "--quiet", "--window=0"];

/** Every path on its own: a rename is a deletion and an addition, and submodule entries count. */
const DIFF_TREE = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"];

/** The variables of a project that say where Git, its configuration and its keys are. */
const GIT_VARIABLES =
  /^(PATH|HOME|XDG_CONFIG_HOME|GNUPGHOME|SSH_AUTH_SOCK|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;

/** A Git directory, with the settings and variables under which `git` runs there. */
export class Repository {
  readonly gitDir: string;

  constructor(readonly call: GitCall & { gitDir: string }) {
    this.gitDir = call.gitDir;
  }

  /** The same repository, with further settings and variables. */
  with(more: GitCall): Repository {
    const config = [...this.call.config ?? [], ...more.config ?? []];
    const env = { ...this.call.env, ...more.env };
    return new Repository({ ...this.call, ...more, config, env });
  }

  /** The same repository, reading a source's objects too. The quotes let its path hold a colon. */
  reading({ objectsDir }: ObjectSource): Repository {
    return this.with({ env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objectsDir) } });
  }

  /** Runs a command, whatever it answers. */
  try(args: string[], input?: Input): Promise<GitResult> {
    return tryGit(args, { ...this.call, stdin: Array.isArray(input) ? asLines(input) : input });
  }

  /** A command's output, byte for byte. An exit status above `maxStatus` is thrown. */
  async bytes(args: string[], input?: Input, maxStatus = 0): Promise<Buffer> {
    const { code, stdout, stderr } = await this.try(args, input);
    if (code <= maxStatus) return stdout;
    throw storageError(`git ${args[0]} failed: ${complaint(stderr)}`, this.gitDir);
  }

  /** A command's output, less the final newline. */
  async run(args: string[], input?: Input): Promise<string> {
    return (await this.bytes(args, input)).toString().replace(/\n$/, "");
  }

  /** The lines of a command's output. */
  async lines(args: string[], input?: Input): Promise<string[]> {
    return (await this.run(args, input)).split("\n").filter(Boolean);
  }

  /** The lines of a command that exits with status 1 when it finds nothing. */
  async query(args: string[]): Promise<string[]> {
    return (await this.bytes(args, undefined, 1)).toString().split("\n").filter(Boolean);
  }

  /** A command's output, or undefined if it fails. */
  async answer(args: string[], input?: Input): Promise<string | undefined> {
    const { code, stdout } = await this.try(args, input);
    return code === 0 ? stdout.toString() : undefined;
  }

  /** Writes a ref's file, with no lock. */
  setRef(ref: string, value: string): void {
    replaceFile(this.gitDir, ref, `${value}\n`);
  }

  /** Reads a source's objects from now on, by a path that holds if both are moved together. */
  borrow({ objectsDir, shallow }: ObjectSource): void {
    const path = relative(Deno.realPathSync(join(this.gitDir, "objects")), objectsDir);
    replaceFile(this.gitDir, "objects/info/alternates", `${path}\n`);
    if (shallow) replaceFile(this.gitDir, "shallow", shallow);
    else remove(join(this.gitDir, "shallow"));
  }

  /** The id that a revision names. Undefined means that it names nothing that can be read. */
  async resolve(revision: string): Promise<Oid | undefined> {
    const args = ["rev-parse", "--quiet", "--verify", "--end-of-options", revision];
    return (await this.answer(args))?.trim();
  }

  /** The type and size of the object that starts each line. `rest` is the line's other words. */
  async describe(
    lines: string[],
  ): Promise<{ oid: Oid; type: string; bytes: number; rest: string[] }[]> {
    if (lines.length === 0) return [];
    const format = "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)";
    return (await this.lines(["cat-file", format], lines)).map((line) => {
      const [oid = "", type = "", size, ...rest] = line.trim().split(" ");
      return { oid, type, bytes: Number(size), rest };
    });
  }

  /** Those of the ids that name a commit here. */
  async presentCommits(oids: Oid[]): Promise<Set<Oid>> {
    const commits = (await this.describe(oids)).filter(({ type }) => type === "commit");
    return new Set(commits.map(({ oid }) => oid));
  }

  /** Whether each of the ids names a commit here. */
  async hasCommits(...oids: Oid[]): Promise<boolean> {
    return (await this.presentCommits(oids)).size === oids.length;
  }

  /** Whether the history of `commit` is seen to hold `ancestor`. A commit holds itself. */
  async contains(commit: Oid, ancestor: Oid): Promise<boolean> {
    return commit === ancestor ||
      (await this.try(["merge-base", "--is-ancestor", ancestor, commit])).code === 0;
  }

  /** The best common ancestors of one commit, and a merge of the others. */
  mergeBases(one: Oid, ...others: Oid[]): Promise<Oid[]> {
    return this.query(["merge-base", "--all", one, ...others]);
  }

  /** The contents of objects, in the order asked for. Undefined stands for none, or none of `type`. */
  async readObjects(names: string[], type?: "blob"): Promise<(Buffer | undefined)[]> {
    if (names.length === 0) return [];
    const output = await this.bytes(["cat-file", "--batch"], names);
    let at = 0;
    return names.map(() => {
      const start = output.indexOf("\n", at) + 1;
      const [, found, size] = /^\w+ (\w+) (\d+)\n$/.exec(output.toString("latin1", at, start)) ??
        [];
      at = found === undefined ? start : start + Number(size) + 1;
      const isWanted = type === undefined ? found !== undefined : found === type;
      return isWanted ? output.subarray(start, at - 1) : undefined;
    });
  }

  /** Commits as their objects have them. Git's walks would hide the parents at a shallow edge. */
  async readCommits(oids: Oid[]): Promise<(CommitInfo & { body: Buffer })[]> {
    const bodies = await this.readObjects(oids);
    return bodies.map((body, index) => ({ ...parseCommit(oids[index]!, body!), body: body! }));
  }

  /** One commit, as its object has it. */
  async readCommit(oid: Oid): Promise<CommitInfo> {
    return (await this.readCommits([oid]))[0]!;
  }

  /** The text of a file in a commit or a tree. Undefined if it is not there. */
  textAt(files: Oid, path: string): Promise<string | undefined> {
    return this.answer(["cat-file", "blob", `${files}:${path}`]);
  }

  /** The files and submodules of a commit. */
  async filesOf(commit: Oid): Promise<{ path: string; mode: string; blob: Oid }[]> {
    const listing = await this.run(["ls-tree", "-r", "-z", "--full-tree", commit]);
    const rows = listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g);
    return Array.from(rows, ([, mode, blob, path]) => ({ path: path!, mode: mode!, blob: blob! }));
  }

  /** What differs between two commits. */
  async changesBetween(before: Oid, after: Oid): Promise<Change[]> {
    return parseChanges(await this.run([...DIFF_TREE, before, after]));
  }

  /** The paths that differ between two commits. */
  async changedPaths(before: Oid, after: Oid): Promise<string[]> {
    return (await this.changesBetween(before, after)).map(({ path }) => path);
  }

  /** What the commits themselves changed. A merge answers for what it took from no parent. */
  async changesOf(commits: Oid[]): Promise<Change[]> {
    const args = [...DIFF_TREE, "--stdin", "--root", "-c", "--no-commit-id"];
    return commits.length === 0 ? [] : parseChanges(await this.run(args, commits));
  }

  /** Makes an unsigned commit, with a tree or with the files of another commit. */
  writeCommit(files: Oid, parents: Oid[], message: string): Promise<Oid> {
    const options = distinct(parents).flatMap((parent) => ["-p", parent]);
    return this.run(["commit-tree", "--no-gpg-sign", ...options, `${files}^{tree}`], message);
  }
}

/** Each record is `:MODE… ID… STATUS`, then a path, with one mode and id for each side. */
function parseChanges(output: string): Change[] {
  return Array.from(output.matchAll(/:+([^\0]+)\0([^\0]+)\0/g), ([, summary, path]) => {
    const fields = summary!.split(" ").slice(0, -1);
    return { path: path!, modes: fields.slice(0, fields.length / 2), blob: fields.at(-1)! };
  });
}

/** The environment in which `git` runs for a project. */
export function gitEnv({ env }: Pick<Project, "env">): Record<string, string> {
  const entries = Object.entries(env).filter(([name, value]) => GIT_VARIABLES.test(name) && value);
  return Object.fromEntries(entries) as Record<string, string>;
}

/** A repository in which `git` runs for a project, whether or not it exists. */
export function repositoryAt(project: Pick<Project, "env">, gitDir: string): Repository {
  return new Repository({ gitDir, env: gitEnv(project) });
}

/** A new directory, which is removed at the end of its `using` scope. */
export function scratchDir(): { path: string } & Disposable {
  const path = Deno.makeTempDirSync({ prefix: "reprise-" });
  return { path, [Symbol.dispose]: () => remove(path) };
}

/** A new bare repository that can read `source`. It is removed at the end of its `using` scope. */
export function scratchRepository(
  project: Pick<Project, "env">,
  format: ObjectFormat,
  source?: ObjectSource,
): Repository & Disposable {
  const { path, ...disposable } = scratchDir();
  const scratch = Object.assign(repositoryAt(project, path), disposable);
  try {
    initBare(scratch.gitDir, format);
    if (source !== undefined) scratch.borrow(source);
    return scratch;
  } catch (error) {
    remove(path);
    throw error;
  }
}

/** The objects of a repository, for another one to read. */
export function objectsOf({ gitDir }: { gitDir: string }): ObjectSource {
  return { objectsDir: join(gitDir, "objects"), shallow: readText(join(gitDir, "shallow")) };
}

/** The paths of a source's files of one kind, such as `.pack`, in its directory of packs. */
export function packFiles({ objectsDir }: ObjectSource, extension: string): string[] {
  const dir = join(objectsDir, "pack");
  return listNames(dir).filter((name) => name.endsWith(extension)).map((name) => join(dir, name));
}

/** The variables that give a commit's author and its committer the same name, address or date. */
export function identity(fields: { NAME: string; EMAIL: string; DATE?: string }): GitCall["env"] {
  const variables = ["AUTHOR", "COMMITTER"].flatMap((role) =>
    Object.entries(fields).map(([field, value]) => [`GIT_${role}_${field}`, value])
  );
  return Object.fromEntries(variables);
}

/** Who makes a commit that no person has made. */
export const REPRISE = { NAME: "Reprise", EMAIL: "reprise@localhost" };

/** The input that makes Git walk from `wanted`, leaving out what `known` reaches. */
export function range(wanted: Oid[], known: Oid[]): string[] {
  return [...wanted, ...known.map((oid) => `^${oid}`)];
}

/** The text of a list, one item to a line. */
export function asLines(items: string[]): string {
  return items.map((item) => `${item}\n`).join("");
}

/** The ids that are there, once each. */
export function distinct(oids: readonly (Oid | undefined)[]): Oid[] {
  return [...new Set(oids)].filter((oid) => oid !== undefined);
}
