/** Every kind of authority, set up for real, for the suites that run on all of them. @module */

import assert from "node:assert/strict";
import type { Authority, GitReader, GitWriter, OpenOptions, Proposal } from "../../lib/git/port.ts";
import { download, openReader } from "../../lib/git/reader.ts";
import { openWriter } from "../../lib/git/writer.ts";
import { openIndependentReader } from "../../verify/git/reader.ts";
import { git, GIT_ENV, tempDir, tempRepository } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { memoryRepository } from "../support/memory.ts";

export const BRANCH = "queue";

export const text = (bytes?: Uint8Array) => bytes && new TextDecoder().decode(bytes);

export function proposal(
  expected: string | undefined,
  files: Record<string, string | null>,
  branch = BRANCH,
): Proposal {
  const changes = new Map(
    Object.entries(files).map(([p, t]) => [p, t === null ? null : new TextEncoder().encode(t)]),
  );
  return { branch, expected, changes, message: "Change\n", timeMs: 1_700_000_000_000 };
}

/** Publishes, and insists that it worked. */
export async function put(writer: GitWriter, ...args: Parameters<typeof proposal>) {
  const outcome = await writer.publish(proposal(...args));
  assert.ok(outcome.kind === "published", JSON.stringify(outcome));
  return outcome.oid;
}

/** The content of `log` after `count` commits of {@link grow}. */
export const logOf = (count: number) =>
  Array.from({ length: count }, (_, i) => `{"line":${i},"pad":"${"x".repeat(60)}"}\n`).join("");

/** Adds commits that each append a line to `log`, until there are `total`. */
export async function grow(writer: GitWriter, oids: string[], total: number) {
  while (oids.length < total) {
    oids.push(await put(writer, oids.at(-1), { log: logOf(oids.length + 1) }));
  }
  return oids;
}

/** Checks every commit that {@link grow} made. */
export async function assertGrown(reader: GitReader, oids: string[]) {
  assert.equal(await reader.head(BRANCH), oids.at(-1));
  for (const [i, oid] of oids.entries()) {
    assert.equal(text(await reader.file(oid, "log")), logOf(i + 1));
  }
}

/** Opens handles, and closes them when the test ends. */
export function handles(options: OpenOptions = {}) {
  const stack = new AsyncDisposableStack();
  const merged = { ...options, env: { ...GIT_ENV, ...options.env } };
  const keep = <T extends GitReader>(handle: T) => stack.adopt(handle, () => handle.close());
  return {
    writer: async (authority: Authority) => keep(await openWriter(authority, merged)),
    reader: async (authority: Authority) => keep(await openReader(authority, merged)),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

export interface Subject {
  writer(): Promise<GitWriter>;
  reader(): Promise<GitReader>;
  setHead(oid: string | undefined): Promise<unknown>;
  /** A reader that shares no code with the writer. */
  verifier?(): Promise<GitReader>;
  /** The repository behind the authority, if it is on disk. */
  gitDir?: string;
}

function onDisk(
  stack: AsyncDisposableStack,
  gitDir: string,
  authority: () => Authority,
  options?: OpenOptions,
): Subject {
  const open = stack.use(handles(options));
  const ref = `refs/heads/${BRANCH}`;
  return {
    gitDir,
    writer: () => open.writer(authority()),
    reader: () => open.reader(authority()),
    async verifier() {
      const reader = await openIndependentReader(authority(), download);
      return stack.adopt(reader, reader.close);
    },
    setHead: (oid) => git(gitDir, "update-ref", ...oid ? [ref, oid] : ["-d", ref]),
  };
}

type MakeSubject = (stack: AsyncDisposableStack) => Promise<Subject>;

const local = (options: OpenOptions, ...initArgs: string[]): MakeSubject => async (stack) => {
  const repo = stack.use(await tempRepository({ initArgs }));
  return onDisk(stack, repo.gitDir, () => repo.authority, options);
};

const http = (options: OpenOptions, oldProtocol = false): MakeSubject => async (stack) => {
  const remote = stack.use(await httpRemote({ token: "s3cret" }));
  remote.faults.oldProtocol = oldProtocol;
  return onDisk(stack, remote.gitDir, remote.authority, options);
};

/** Writes a stand-in for `ssh` that runs the remote command on this machine. */
export async function fakeSsh(dir: string) {
  const script =
    '#!/bin/sh\nfor last; do :; done\n[ "$1" = -G ] || exec sh -c "git ${last#git-}"\n';
  await Deno.writeTextFile(`${dir}/fake-ssh`, script, { mode: 0o755 });
  return `${dir}/fake-ssh`;
}

const byPath = (prefix: string, ...initArgs: string[]): MakeSubject => async (stack) => {
  const repo = stack.use(await tempRepository({ bare: true, initArgs }));
  const { dir } = stack.use(await tempDir());
  const url = prefix + repo.gitDir;
  const authority = () => ({
    kind: "remote" as const,
    url,
    cacheDir: `${dir}/${crypto.randomUUID()}`,
  });
  return onDisk(stack, repo.gitDir, authority, { env: { GIT_SSH_COMMAND: await fakeSsh(dir) } });
};

/** The same subject, read by the verifier. */
const verified = (make: MakeSubject): MakeSubject => async (stack) => {
  const subject = await make(stack);
  return { ...subject, reader: subject.verifier! };
};

export const SUBJECTS: Record<string, MakeSubject> = {
  "memory": () => {
    const repo = memoryRepository();
    const open = () => Promise.resolve(repo.open());
    const setHead = (oid?: string) => Promise.resolve(repo.setHead(BRANCH, oid));
    return Promise.resolve({ writer: open, reader: open, setHead });
  },
  "embedded local": local({}),
  "embedded HTTP": http({}),
  "embedded HTTP, old protocol": http({}, true),
  "system local": local({ usesGit: true }),
  "system local, SHA-256": local({}, "--object-format=sha256"),
  "system HTTP": http({ usesGit: true }),
  "system SSH": byPath("git@localhost:"),
  "system path, SHA-256": byPath("", "--object-format=sha256"),
  "verifier local": verified(local({})),
  "verifier HTTP": verified(http({})),
  "verifier path, SHA-256": verified(byPath("", "--object-format=sha256")),
};

// Git has had reftables since 2.45.
const [major = 0, minor = 0] = (await git(".", "version")).match(/\d+/g)!.map(Number);
export const HAS_REFTABLE = major > 2 || minor >= 45;
if (HAS_REFTABLE) {
  SUBJECTS["system local, reftable"] = local({}, "--ref-format=reftable");
  SUBJECTS["verifier local, reftable"] = verified(local({}, "--ref-format=reftable"));
}
