/**
 * The only code that reads a checkout after an agent has had it. Git never runs there: it runs in an
 * empty repository that is shown the checkout's object files and nothing else, so no config, hook,
 * filter, replace ref, graft, alternate, commit graph or shallow file of the agent's has any effect.
 *
 * @module
 */

import { join } from "node:path";
import { ifPresent, listNames } from "../git/files.ts";
import { isOid } from "../git/locate.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import type { Setting } from "../git/program.ts";
import { remove } from "../git/remove.ts";
import { isFileWithin, readHead, readSmall } from "../outputs/push/head.ts";
import { knownCommits } from "../outputs/push/merges.ts";
import type { CheckoutView } from "../protocol/types/mod.ts";
import { MAX_PACK_BYTES } from "./limits.ts";
import { writePack } from "./packs.ts";
import { refusal } from "./refusal.ts";
import { distinct, initBare, range, withScratch } from "./repository.ts";

const PACK_FILE = "commits.pack";
const HEAD_FILE = "HEAD";
/** Why there is no pack. */
const FAULT_FILE = "fault.txt";

/** Files beside the packs could otherwise tell Git what they hold. */
const PLAIN_PACKS: Setting[] = [
  ["core.commitGraph", "false"],
  ["core.multiPackIndex", "false"],
  ["pack.useBitmaps", "false"],
  ["pack.readReverseIndex", "false"],
];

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
  const head = headOfCheckout(checkout);
  // What was staged comes first, so that nothing committed after it can spoil its delivery.
  const wanted = staged.length > 0 ? staged : distinct(head);
  Deno.writeTextFileSync(join(outDir, HEAD_FILE), wanted.at(-1) ?? "");
  const pack = join(outDir, PACK_FILE);
  const known = knownCommits(checkout);
  const fault = await packCheckout(checkout.path, wanted, known, pack);
  if (fault === undefined) return;
  remove(pack);
  Deno.writeTextFileSync(join(outDir, FAULT_FILE), fault);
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

async function packCheckout(
  path: string,
  wanted: Oid[],
  known: Oid[],
  pack: string,
): Promise<string | undefined> {
  if (wanted.length === 0 || !wanted.every(isOid)) return "no commit is named";
  const objectsDir = join(path, ".git", "objects");
  if (![join(path, ".git"), objectsDir].every(isDirectory)) return "it has no Git directory";
  return await withScratch((gitDir) => {
    initBare(gitDir, formatOf(wanted[0]!));
    for (const name of listNames(objectsDir)) {
      const [from, to] = [join(objectsDir, name), join(gitDir, "objects", name)];
      if (!/^([0-9a-f]{2}|pack)$/.test(name) || !isDirectory(from)) continue;
      remove(to);
      Deno.symlinkSync(from, to, { type: "junction" });
    }
    return writePack({ gitDir, config: PLAIN_PACKS }, range(wanted, known), pack, MAX_PACK_BYTES);
  });
}

/** What a checkout or its export says that its HEAD is. */
export function headOfCheckout({ path }: CheckoutView): Oid | undefined {
  return readHead(isDirectory(join(path, ".git")) ? join(path, ".git") : path);
}

function isDirectory(path: string): boolean {
  return ifPresent(() => Deno.lstatSync(path))?.isDirectory === true;
}
