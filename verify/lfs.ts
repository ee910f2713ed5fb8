/**
 * Reads back the contents of a push's Git LFS files. It finds them in the delivered commit, as a clone
 * would, and takes no list of them from the publisher.
 *
 * @module
 */

import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Authority, Oid } from "../lib/git/port.ts";
import { type GitCall, runGit, type Setting } from "../lib/git/program.ts";
import { askRemote, type SystemClient, systemClient } from "../lib/git/system/client.ts";
import { fetchContents, lfsPlace, localStore } from "../lib/git/system/lfs.ts";
import { catFile } from "../lib/git/system/reader.ts";
import { initFor } from "./git/store.ts";

/** Git LFS takes no longer blob for a pointer. */
const MAX_POINTER_BYTES = 1_023;

interface LfsFile {
  path: string;
  oid: string;
  size: number;
}

/**
 * The path of a file that `commit` has, that none of `since` has, and whose contents the destination
 * lacks or has wrong. A destination that cannot be read is thrown.
 */
export async function firstUnusableFile(
  authority: Authority,
  commit: Oid,
  since: Oid[],
): Promise<string | undefined> {
  const gitDir = await Deno.makeTempDir({ prefix: "reprise-" });
  try {
    await initFor(commit, gitDir);
    if (authority.kind === "local") {
      const alternates = join(gitDir, "objects/info/alternates");
      await Deno.writeTextFile(alternates, `${join(authority.gitDir, "objects")}\n`);
      const files = await newFiles({ gitDir }, commit, since);
      return await firstWrong(await localStore(authority.gitDir), files);
    }
    const client = await systemClient(authority, {});
    const fetched = await fetchCommits(client, gitDir, [commit, ...since]);
    const files = await newFiles(fetched, commit, since);
    const place = await lfsPlace(client, authority.gitDir);
    if (place.kind === "store") return await firstWrong(place.store, files);
    if (files.length > 0) await fetchContents(client, { ...place.call, gitDir }, files);
    return await firstWrong(join(gitDir, "lfs"), files);
  } finally {
    await Deno.remove(gitDir, { recursive: true });
  }
}

/** Names the remote `destination`, and lets a fetch from it leave objects out. */
export function fetchingFrom({ url }: SystemClient): Setting[] {
  return [["remote.destination.url", url], ["remote.destination.promisor", "true"]];
}

/** Downloads commits with no history and no large file. It returns how to run Git on them. */
async function fetchCommits(
  client: SystemClient,
  gitDir: string,
  commits: Oid[],
): Promise<GitCall> {
  const config: Setting[] = [["protocol.version", "2"], ...fetchingFrom(client)];
  const least = ["--no-tags", "--depth=1", `--filter=blob:limit=${MAX_POINTER_BYTES + 1}`];
  const args = ["fetch", "--progress", ...least, "destination", ...commits];
  await askRemote(client, args, { gitDir, config });
  return { ...client.call, gitDir, config: [...client.call.config ?? [], ...config] };
}

async function newFiles(call: GitCall, commit: Oid, since: Oid[]): Promise<LfsFile[]> {
  const old = new Set<Oid>();
  for (const earlier of since) {
    for (const [, blob] of await blobsOf(call, earlier)) old.add(blob);
  }
  const blobs = new Map((await blobsOf(call, commit)).filter(([, blob]) => !old.has(blob)));
  await runGit(["read-tree", commit], call);
  const stdin = [...blobs.keys()].map((path) => `${path}\0`).join("");
  const args = ["check-attr", "--cached", "-z", "--stdin", "filter"];
  const filters = await runGit(args, { ...call, stdin });
  const files: LfsFile[] = [];
  const objects = catFile(call);
  await using _ = { [Symbol.asyncDispose]: objects.close };
  for (const [, path = "", filter] of filters.matchAll(/([^\0]*)\0filter\0([^\0]*)\0/g)) {
    if (filter !== "lfs") continue;
    const { body } = await objects.read(blobs.get(path)!) ?? {};
    if (body === undefined) throw new Error(`the file ${JSON.stringify(path)} cannot be read`);
    const text = body.length > MAX_POINTER_BYTES ? "" : body.toString("latin1");
    const [, oid, size] = /^oid sha256:([0-9a-f]{64})\s+size (\d+)\s*$/m.exec(text) ?? [];
    // A file that was committed whole needs nothing else.
    if (text.startsWith("version ") && oid) files.push({ path, oid, size: Number(size) });
  }
  return files;
}

async function blobsOf(call: GitCall, commit: Oid): Promise<[path: string, blob: Oid][]> {
  const rows = (await runGit(["ls-tree", "-r", "-z", commit], call)).split("\0");
  return rows.flatMap((row) => {
    const [, blob, path] = /^100\d+ blob (\w+)\t(.*)$/s.exec(row) ?? [];
    return blob === undefined ? [] : [[path!, blob]];
  });
}

async function firstWrong(store: string, files: LfsFile[]): Promise<string | undefined> {
  for (const { path, oid } of files) {
    const hash = createHash("sha256");
    try {
      const file = await Deno.open(join(store, "objects", oid.slice(0, 2), oid.slice(2, 4), oid));
      for await (const chunk of file.readable) hash.update(chunk);
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
    if (hash.digest("hex") !== oid) return path;
  }
}
