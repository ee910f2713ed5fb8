/** Finds the Git LFS contents of a push, and refuses a file that a clone could not use. @module */

import { Buffer } from "node:buffer";
import { join } from "node:path";
import { replaceFile } from "../../git/disk.ts";
import { exists, readText } from "../../git/files.ts";
import { formatOf, hashObject } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import { localStore } from "../../git/system/lfs.ts";
import { lfsRefusal, type Pointer } from "../../outputs/push/lfs.ts";
import { MAX_PUSH_LFS_BYTES } from "../../outputs/push/limits.ts";
import type { CheckoutView } from "../../protocol/types/mod.ts";
import type { Destination } from "../destination.ts";
import { attributeOf } from "../land/trees.ts";
import { type Change, gitEnv, type Repository } from "../repository.ts";
import { hasContents, pointersAmong, pointersIn, storeIn } from "./contents.ts";
import { download, hasLfs, upload } from "./transfer.ts";

/** In a Claim's repository: the pointers whose contents go with its push. */
const UPLOADS_FILE = "lfs-uploads.json";

/** A push whose commits have passed the other checks. */
export interface Checked {
  destination: Destination;
  claimRepo: Repository;
  checkout: CheckoutView;
  /** The commit to deliver, and what the new commits up to it changed. */
  commit: Oid;
  changes: Change[];
}

/** Lists the contents that go with the push, for {@link uploadAdmitted}. False means there are none. */
export async function admitLfs(push: Checked): Promise<boolean> {
  const { destination, claimRepo } = push;
  const store = storeIn(claimRepo.gitDir);
  const uploads = new Map<string, Pointer>();
  let bytes = 0;
  for (const { path, pointer } of await newLfsFiles(push, store)) {
    if (uploads.has(pointer.oid)) continue;
    uploads.set(pointer.oid, pointer);
    bytes += pointer.size;
    if (bytes > MAX_PUSH_LFS_BYTES) throw lfsRefusal(path, "too_large");
    if (hasContents(store, pointer)) continue;
    // An agent that goes back to an older version of a file has only its pointer.
    const lacking = await download(destination, [pointer], store);
    if (lacking.length > 0) throw lfsRefusal(path, "missing");
  }
  if (uploads.size === 0) remove(join(claimRepo.gitDir, UPLOADS_FILE));
  else replaceFile(claimRepo.gitDir, UPLOADS_FILE, JSON.stringify([...uploads.values()]));
  return uploads.size > 0;
}

async function newLfsFiles(
  { claimRepo, checkout, commit, changes }: Checked,
  store: string,
): Promise<{ path: string; pointer: Pointer }[]> {
  const empty = hashObject({ type: "blob", body: Buffer.alloc(0) }, formatOf(commit));
  const files = changes.filter(({ modes, blob }) =>
    modes.at(-1)!.startsWith("100") && blob !== empty
  );
  const pointers = await pointersAmong(claimRepo, files.map(({ blob }) => blob));
  const isInstalled = await hasLfs(claimRepo.call.env);
  // Without the program, Git commits a file whole where every clone expects a pointer.
  const suspects = isInstalled ? files.filter(({ blob }) => pointers.has(blob)) : files;
  if (suspects.length === 0) return [];
  const filters = await attributeOf(claimRepo, commit, "filter", suspects.map(({ path }) => path));
  if (pointers.size === 0 && ![...filters.values()].includes("lfs")) return [];
  const start = checkout.tip ?? checkout.commit;
  const old = new Set((start ? await claimRepo.filesOf(start) : []).map(({ blob }) => blob));
  const final = new Map((await claimRepo.filesOf(commit)).map(({ path, blob }) => [path, blob]));
  return suspects.flatMap(({ path, blob }) => {
    const pointer = pointers.get(blob);
    if (filters.get(path) !== "lfs") {
      // Text that only looks like a pointer, as in a manual, is an ordinary file.
      if (pointer === undefined || !hasContents(store, pointer)) return [];
      if (final.get(path) === blob) throw lfsRefusal(path, "untracked");
    }
    if (old.has(blob)) return [];
    if (!isInstalled || pointer === undefined) throw lfsRefusal(path, "unavailable");
    return [{ path, pointer }];
  });
}

/** Sends the contents that must be at the destination before its branch moves. */
export async function uploadAdmitted(
  destination: Destination,
  { gitDir }: Repository,
): Promise<void> {
  const pointers: Pointer[] = JSON.parse(readText(join(gitDir, UPLOADS_FILE)) ?? "[]");
  if (pointers.length > 0) await upload(destination, storeIn(gitDir), pointers);
}

/** Sends a remote the contents of the files in a range of commits, from the user's own store. */
export async function uploadStored(
  destination: Destination,
  repository: Repository,
  commits: string[],
): Promise<void> {
  const { project } = destination;
  const store = await localStore(project.gitDir, gitEnv(project));
  if (!exists(join(store, "objects"))) return;
  const pointers = (await pointersIn(repository, commits)).filter((one) => hasContents(store, one));
  if (pointers.length > 0) await upload(destination, store, pointers);
}
