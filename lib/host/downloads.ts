/**
 * Keeps what package managers download, since a sandbox starts with an empty home. `setup` itself
 * always runs, so nothing that it reads or makes has to be known here.
 *
 * Setup runs code of its tree, which could put anything in these directories. So an entry is written
 * only by a setup of a base commit, before any agent has started, and serves only Work on that commit.
 *
 * @module
 */

import { globSync } from "node:fs";
import { join } from "node:path";
import { create, extract } from "tar";
import { exists, ifPresent, listNames } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import { digestOf } from "../protocol/canonical.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Sandbox } from "../workers/sandbox.ts";
import { isWithin, realPath } from "./sandbox/visible.ts";

/** npm looks a file up here by its digest, and checks it each time. So any commit may have written it. */
const SELF_VERIFYING = ".npm/_cacache/content-v2";

/** Where downloads lie under a home directory, on Linux and macOS. Nothing that was built is here. */
const STORES = [
  SELF_VERIFYING,
  "{.local/share,Library}/pnpm/store",
  "{.cache/yarn,Library/Caches/Yarn,.yarn/berry/cache}",
  ".cache/node/corepack",
  "{.cache,Library/Caches}/pip/http*",
  ".cache/uv/{wheels,archive}-v*",
  ".cargo/registry/cache",
  "go/pkg/mod/cache/download",
];

/** Without these, pnpm would take a package from its store and skip the package's install scripts. */
const PNPM_SETTINGS = {
  rc: "side-effects-cache=false\n",
  "config.yaml": "sideEffectsCache: false\n",
};
const PNPM_SETTINGS_DIR = Deno.build.os === "darwin" ? "Library/Preferences/pnpm" : ".config/pnpm";

const MAX_CACHE_BYTES = 4 * 2 ** 30;
/** Each landing makes a new base commit, and Work seldom stays on an old one for long. */
const MAX_ENTRIES = 8;
const ENDING = ".tar";

export interface SandboxedSetup {
  cacheDir: string;
  /** The sandbox's home. No program has had it yet. */
  home: string;
  sandbox: Sandbox;
  command: string[];
  /** The commit of the Work's base, if it has a checkout. */
  base: string | undefined;
  /** Whether the checkout is that commit, with nothing of an agent's on top. */
  isBase: boolean;
  /** Tells whoever reads the log what the cache did. */
  note(text: string): void;
}

/** Calls `run`, which returns its failure if it has one. A fault of the cache costs only time. */
export async function withDownloads<Failure>(
  setup: SandboxedSetup,
  run: () => Promise<Failure | undefined>,
): Promise<Failure | undefined> {
  const { cacheDir, home, command, base, isBase, note } = setup;
  const entry = join(cacheDir, digestOf([command, base ?? null]) + ENDING);
  await restore(setup, entry).catch((error) => {
    for (const store of storesIn(home)) remove(join(home, store));
    remove(entry);
    note(`The cache of downloads could not be read: ${messageOf(error)}`);
  });
  const failure = await run();
  if (failure === undefined && isBase && !exists(entry)) {
    await save(setup, entry).catch((error) =>
      note(`Downloads are not cached: ${messageOf(error)}`)
    );
  }
  return failure;
}

async function restore(setup: SandboxedSetup, entry: string): Promise<void> {
  const { cacheDir, home, sandbox, note } = setup;
  // What the worker lists from the user's own home appears in this one, and needs its place.
  const listed = [...sandbox.read, ...sandbox.write].map((path) => path.replace(/^~\/?/, "/"));
  const isFree = (path: string): boolean =>
    !listed.some((dir) => isWithin(`/${path}`, dir) || isWithin(dir, `/${path}`));
  const file = exists(entry) ? entry : newestFirst(cacheDir).find(({ isWhole }) => isWhole)?.path;
  if (file === undefined) return;
  const filter = (path: string): boolean =>
    isFree(path) && (file === entry || isWithin(path, SELF_VERIFYING));
  await extract({ file, cwd: home, filter, strict: true, preserveOwner: false });
  if (file !== entry) return;
  Deno.utimeSync(entry, new Date(), new Date());
  note("Setup starts with the downloads of an earlier one");
  if (!isFree(PNPM_SETTINGS_DIR)) return;
  Deno.mkdirSync(join(home, PNPM_SETTINGS_DIR), { recursive: true });
  for (const [name, text] of Object.entries(PNPM_SETTINGS)) {
    Deno.writeTextFileSync(join(home, PNPM_SETTINGS_DIR, name), text);
  }
}

async function save({ cacheDir, home }: SandboxedSetup, entry: string): Promise<void> {
  const stores = storesIn(home);
  if (stores.length === 0) return;
  Deno.mkdirSync(cacheDir, { recursive: true });
  const file = join(cacheDir, crypto.randomUUID());
  try {
    // A link could lead a later setup back to the home that this agent is about to have.
    const filter = (path: string): boolean => !Deno.lstatSync(join(home, path)).isSymlink;
    await create({ file, cwd: home, filter }, stores);
    // An archive that a power cut has shortened could still be read, as a store with files missing.
    using written = await Deno.open(file, { write: true });
    await written.sync();
    Deno.renameSync(file, entry);
  } finally {
    remove(file);
  }
  let total = 0;
  for (const [index, { path, bytes }] of newestFirst(cacheDir).entries()) {
    total += bytes;
    if (index >= MAX_ENTRIES || total > MAX_CACHE_BYTES) remove(path);
  }
}

/** The stores that a home has, less those behind a link, which could lead to the user's own files. */
function storesIn(home: string): string[] {
  const real = Deno.realPathSync(home);
  return globSync(STORES, { cwd: real })
    .filter((store) => realPath(join(real, store)) === join(real, store));
}

/** The files of the cache by their last use. One that is not whole is being written, or was abandoned. */
function newestFirst(cacheDir: string): { path: string; bytes: number; isWhole: boolean }[] {
  return listNames(cacheDir).flatMap((name) => {
    const path = join(cacheDir, name);
    const stat = ifPresent(() => Deno.statSync(path));
    const isWhole = name.endsWith(ENDING);
    return stat ? [{ path, bytes: stat.size, isWhole, usedMs: Number(stat.mtime) }] : [];
  }).sort((a, b) => b.usedMs - a.usedMs);
}
