/** The `git-lfs` program, which a machine may lack. @module */

import { join } from "node:path";
import { type Setting, tryGit } from "../../git/program.ts";
import { NO_REPOSITORY } from "../../git/system/client.ts";
import {
  fetchContents,
  LFS_REMOTE,
  lfsFailure,
  type LfsPlace,
  lfsPlace,
  localStore,
} from "../../git/system/lfs.ts";
import type { Pointer } from "../../outputs/push/lfs.ts";
import type { Project } from "../../project/project.ts";
import { ignoring, RepriseError } from "../../protocol/errors.ts";
import { type Destination, openRemote } from "../destination.ts";
import { ownCommit, ownRepository, ownSetting } from "../own.ts";
import { gitEnv, type Repository, scratchRepository } from "../repository.ts";
import { copyContents, hasContents } from "./contents.ts";

/** The values of PATH on which it was found. One that lacks it is asked again, as it may be installed. */
const found = new Set<string | undefined>();

/** Whether Git finds `git-lfs`. */
export async function hasLfs(env: Readonly<Record<string, string>> = {}): Promise<boolean> {
  if (found.has(env.PATH)) return true;
  const { code } = await tryGit(["lfs", "version"], { gitDir: NO_REPOSITORY, env });
  if (code === 0) found.add(env.PATH);
  return code === 0;
}

/** Whether any of the commits may give a file to Git LFS. */
export async function usesLfs(repository: Repository, commits: string[]): Promise<boolean> {
  const args = ["grep", "--quiet", "filter=lfs", ...commits, "--", ":(top,glob)**/.gitattributes"];
  return (await repository.try(args)).code !== 1;
}

/** Whether the user's repository needs the program, and it is not there. */
export async function lacksLfs(project: Project): Promise<boolean> {
  if (await hasLfs(gitEnv(project))) return false;
  const head = await ownCommit(project, "HEAD");
  return head !== undefined && await usesLfs(ownRepository(project), [head]);
}

/**
 * The filter that turns files into pointers and back, whether or not the user has run `git lfs
 * install`. Without the program it is turned off, or a setting left from before would stop Git.
 */
export function filterSettings(isOn: boolean): Setting[] {
  return [
    ["filter.lfs.process", isOn ? "git-lfs filter-process" : ""],
    ["filter.lfs.clean", isOn ? "git-lfs clean -- %f" : ""],
    ["filter.lfs.smudge", isOn ? "git-lfs smudge -- %f" : ""],
    ["filter.lfs.required", String(isOn)],
  ];
}

/** Keeps a command line well within what every system allows. */
const MAX_UPLOADS_PER_COMMAND = 400;

async function placeOf({ isLocal, project, client }: Destination): Promise<LfsPlace> {
  if (!isLocal) return await lfsPlace(client, project.gitDir);
  return { kind: "store", store: await localStore(project.gitDir, gitEnv(project)) };
}

/** Gives a store the contents that the destination has. It returns the pointers that it has not. */
export async function download(
  destination: Destination,
  pointers: Pointer[],
  to: string,
): Promise<Pointer[]> {
  const { isLocal, project } = destination;
  const lacking = await downloadFrom(destination, pointers, to);
  // A clone has the contents of only those commits that its user has checked out.
  const url = isLocal && lacking.length > 0 && await ownSetting(project, "remote.origin.url");
  if (!url) return lacking;
  return await downloadFrom(await openRemote(project, url), lacking, to)
    // A queue that is only local must work with no network.
    .catch(ignoring("remote_unreachable", "remote_refused", "not_a_repository")) ?? lacking;
}

async function downloadFrom(
  from: Destination,
  pointers: Pointer[],
  to: string,
): Promise<Pointer[]> {
  const { project, client } = from;
  const place = await placeOf(from);
  const source = place.kind === "store" ? place.store : join(project.stateDir, "cache", "lfs");
  const wanted = pointers.filter((pointer) => !hasContents(to, pointer));
  const uncached = wanted.filter((pointer) => !hasContents(source, pointer));
  if (place.kind === "server" && uncached.length > 0) {
    using empty = scratchRepository(project, "sha1");
    await fetchContents(client, { ...place.call, gitDir: empty.gitDir }, uncached, source);
  }
  const lacking: Pointer[] = [];
  for (const pointer of wanted) {
    if (!await copyContents(pointer, [source], to)) lacking.push(pointer);
  }
  return lacking;
}

/** Gives the destination the contents of a push, before any ref there points to them. */
export async function upload(
  destination: Destination,
  from: string,
  pointers: Pointer[],
): Promise<void> {
  const place = await placeOf(destination);
  if (place.kind === "store") {
    for (const pointer of pointers) {
      if (await copyContents(pointer, [from], place.store, true)) continue;
      throw new RepriseError("git_failed", `${from} has lost the contents ${pointer.oid}`);
    }
    return;
  }
  using empty = scratchRepository(destination.project, "sha1");
  const sender = empty.with(place.call).with({
    cwd: empty.gitDir,
    config: [["lfs.storage", from]],
  });
  for (let at = 0; at < pointers.length; at += MAX_UPLOADS_PER_COMMAND) {
    const oids = pointers.slice(at, at + MAX_UPLOADS_PER_COMMAND).map(({ oid }) => oid);
    const { code, stderr } = await sender.try(["lfs", "push", "--object-id", LFS_REMOTE, ...oids]);
    if (code !== 0) throw lfsFailure(destination.client, stderr);
  }
}
