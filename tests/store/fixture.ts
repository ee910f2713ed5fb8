import type { GitWriter } from "../../lib/git/port.ts";
import { openWriter } from "../../lib/git/writer.ts";
import { systemClock } from "../../lib/protocol/clock.ts";
import { defineWork } from "../../lib/protocol/work.ts";
import { logicalDigest } from "../../lib/queue/chain.ts";
import { audit } from "../../lib/store/audit.ts";
import { Ledger } from "../../lib/store/ledger.ts";
import { describeWorker } from "../../lib/workers/worker.ts";
import { tempRepository } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { memoryFiles, memoryRepository } from "../support/memory.ts";

export const branch = "work-queue";
const { deployment } = describeWorker("w", {}, "", { resumable: false });

/** A request that submits Work under the given ids. */
export function submission(id: string, ids = [id], payload: unknown = {}) {
  const work = ids.map((id) => defineWork({ worker: "w", id, payload }));
  return {
    id,
    actor: { role: "producer", id: "test" },
    kind: "submit",
    parameters: { work, deployments: [deployment] },
  } as const;
}

interface Backend extends AsyncDisposable {
  open(): Promise<GitWriter>;
  force(head: string | undefined): Promise<unknown>;
}

const force = (git) => (head?: string) =>
  git("update-ref", ...head ? [`refs/heads/${branch}`, head] : ["-d", `refs/heads/${branch}`]);
const remote = (adapter) => async (): Promise<Backend> => {
  const server = await httpRemote({ token: "secret" });
  return {
    ...server,
    open: () => openWriter(server.authority(), { usesGit: adapter === "system" }),
    force: force(server.git),
  };
};

/** The authorities that one contract covers. */
export const BACKENDS: Record<string, () => Promise<Backend>> = {
  memory() {
    const repository = memoryRepository();
    return Promise.resolve({
      open: () => Promise.resolve(repository.open()),
      force: (head) => Promise.resolve(repository.setHead(branch, head)),
      [Symbol.asyncDispose]: () => Promise.resolve(),
    });
  },
  async local() {
    const repository = await tempRepository({ bare: true });
    return {
      ...repository,
      open: () => openWriter(repository.authority),
      force: force(repository.git),
    };
  },
  "embedded HTTP": remote("embedded"),
  "system HTTP": remote("system"),
};

/** An authority, and any number of clones of it. */
export async function testStore(kind = "memory") {
  const backend = await BACKENDS[kind]();
  const opened: { close(): Promise<void> }[] = [];
  const track = <T extends { close(): Promise<void> }>(handle: T) => (opened.push(handle), handle);
  const git = track(await backend.open());
  const fresh = () => ({ branch, clock: systemClock, cache: memoryFiles(), memory: memoryFiles() });
  return {
    git,
    force: backend.force,
    /** A ledger in a new clone, unless it is given another's `cache` or `memory`. */
    async ledger({ wrap = (git: GitWriter) => git, ...options } = {}) {
      return track(new Ledger({ ...fresh(), git: wrap(await backend.open()), ...options }));
    },
    replay: () => audit({ ...fresh(), git }),
    async [Symbol.asyncDispose]() {
      for (const handle of opened) await handle.close();
      await backend[Symbol.asyncDispose]();
    },
  };
}

/** The digest of what a ledger holds once it has caught up. */
export async function digest(ledger: Ledger) {
  await ledger.refresh();
  return ledger.read(logicalDigest);
}
