/** Takes an agent's staged commits out of its checkout, here or for another machine. @module */

import { join } from "node:path";
import { isOid } from "../git/locate.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { remove } from "../git/remove.ts";
import { isFileWithin, readHead, readSmall } from "../outputs/push/head.ts";
import { knownCommits } from "../outputs/push/merges.ts";
import type { CheckoutView } from "../protocol/types/mod.ts";
import { copyNewContents } from "./lfs/contents.ts";
import { MAX_PACK_BYTES } from "./limits.ts";
import { writePack } from "./packs.ts";
import { refusal } from "./refusal.ts";
import { distinct, range, withScratch } from "./repository.ts";
import { agentDirOf, exportUndelivered, isLive } from "./undelivered.ts";
import { isDirectory, withObjectsOf } from "./untrusted.ts";

const PACK_FILE = "commits.pack";
const HEAD_FILE = "HEAD";
const STAGED_FILE = "STAGED";
/** Why there is no pack. */
const FAULT_FILE = "fault.txt";

/**
 * Writes a checkout's new objects to a directory that can stand in for it on another machine.
 * `staged` are the commits that the agent asked to push, which need not be its HEAD. A checkout that
 * cannot be packed is no error here: publication refuses it, with the cause.
 */
export async function exportCommits(
  checkout: CheckoutView,
  outDir: string,
  staged: Oid[] = [],
): Promise<void> {
  Deno.mkdirSync(outDir, { recursive: true });
  // What was staged has a pack of its own, so that nothing made after it can spoil its delivery.
  const wanted = staged.length > 0 ? staged : distinct(headOfCheckout(checkout));
  Deno.writeTextFileSync(join(outDir, HEAD_FILE), wanted.at(-1) ?? "");
  if (staged.length > 0) Deno.writeTextFileSync(join(outDir, STAGED_FILE), staged.at(-1)!);
  const pack = join(outDir, PACK_FILE);
  const fault = await packCheckout(checkout.path, wanted, knownCommits(checkout), pack, outDir);
  if (fault !== undefined) {
    remove(pack);
    Deno.writeTextFileSync(join(outDir, FAULT_FILE), fault);
  }
  await exportUndelivered(checkout, outDir, { staged: staged.at(-1) });
}

/** Whether the path is a directory that {@link exportCommits} wrote. */
export function isExport(checkout: CheckoutView): boolean {
  const has = (name: string): boolean => isFileWithin(join(checkout.path, name), Infinity);
  return !isLive(checkout) && has(HEAD_FILE) && [PACK_FILE, FAULT_FILE].some(has);
}

/** The commit that an export says was staged. */
export function stagedInExport({ path }: CheckoutView): Oid | undefined {
  const commit = readSmall(join(path, STAGED_FILE)) ?? "";
  return isOid(commit) ? commit : undefined;
}

/** Runs `use` with an unchecked pack of `commit` less `known`, from a checkout or its export. */
export async function withPack<T>(
  { path }: CheckoutView,
  commit: Oid,
  known: Oid[],
  use: (pack: string) => Promise<T>,
): Promise<T> {
  const unreadable = (cause = "it has no Git directory"): Error =>
    refusal(`The commit ${commit} cannot be taken from the checkout: ${cause}`);
  if (!isDirectory(join(path, ".git"))) {
    const pack = join(path, PACK_FILE);
    if (isFileWithin(pack, MAX_PACK_BYTES)) return await use(pack);
    if (!isFileWithin(pack, Infinity)) throw unreadable(readSmall(join(path, FAULT_FILE)));
    throw unreadable(`the pack of new objects is over its limit of ${MAX_PACK_BYTES} bytes`);
  }
  return await withScratch(async (dir) => {
    const pack = join(dir, PACK_FILE);
    const fault = await packCheckout(path, [commit], known, pack);
    if (fault !== undefined) throw unreadable(fault);
    return await use(pack);
  });
}

/** With `lfsDir`, the contents of the commits' Git LFS files are copied there. */
async function packCheckout(
  path: string,
  wanted: Oid[],
  known: Oid[],
  pack: string,
  lfsDir?: string,
): Promise<string | undefined> {
  if (wanted.length === 0 || !wanted.every(isOid)) return "no commit is named";
  const gitDir = join(path, ".git");
  if (![gitDir, join(gitDir, "objects")].every(isDirectory)) return "it has no Git directory";
  return await withObjectsOf(gitDir, formatOf(wanted[0]!), async (scratch) => {
    const commits = range(wanted, known);
    const fault = await writePack(scratch, commits, pack, MAX_PACK_BYTES);
    if (fault === undefined && lfsDir) await copyNewContents(scratch, commits, [gitDir], lfsDir);
    return fault;
  });
}

/** What a checkout or its export says that its HEAD is. */
export function headOfCheckout(checkout: CheckoutView): Oid | undefined {
  return readHead(agentDirOf(checkout));
}
