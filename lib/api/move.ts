import { join } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { copyBranch } from "../git/copy.ts";
import { exists, ifPresent, listNames } from "../git/files.ts";
import type { RemoteAuthority } from "../git/port.ts";
import { openReader } from "../git/reader.ts";
import { RepriseError } from "../protocol/errors.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { toDetail } from "../protocol/text.ts";
import type { Control } from "../protocol/types/mod.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { openLedger } from "../runtime/open.ts";
import {
  authorityOf,
  type Credential,
  openProject,
  type Project,
  tokenOf,
} from "../runtime/project.ts";
import { readText } from "../workers/text.ts";
import { apply, type QueueContext, view } from "./context.ts";
import { run } from "./run.ts";

/** Where a queue went. */
export interface Moved {
  url: string;
  /** The branches of Work that were copied with it. */
  branches: string[];
}

/** What a clone holds for Claims, which stays with the queue. */
const CARRIED_DIRECTORIES = ["logs", "workspaces", "branches"];

/**
 * Hands a local queue over to a remote. The local ledger is retired before it is copied, so there
 * are never two that accept requests, and an interrupted move is finished by running it again.
 */
export async function move(context: QueueContext, remote: string): Promise<Moved> {
  const { project } = context;
  const { root, config, env, branch } = project;
  if (project.url !== undefined) {
    throw new RepriseError(
      "queue_moved",
      `The queue is already on ${project.url}`,
      "only a local queue can be moved",
    );
  }
  const target = await openProject(root, { env, config: { ...config, remote } });
  const url = target.url!;
  const control = (on: QueueContext, control: Control): Promise<unknown> =>
    apply(on, "administrator", [{ type: "Control", control }]);

  const { moved_to } = await view(context, tables.queueOf);
  if (moved_to === undefined) {
    if (await remoteHead(target) !== undefined) {
      throw new RepriseError(
        "remote_refused",
        `${url} already has a branch ${branch}`,
        "nothing was changed",
      );
    }
    await run(context, { maxActivations: 0 });
    await control(context, { action: "move", to: toDetail(url) });
  } else if (moved_to !== toDetail(url)) {
    throw new RepriseError("queue_moved", `The queue has already moved to ${moved_to}`);
  }

  let branches: string[] = [];
  if (await remoteHead(target) === undefined) {
    try {
      branches = await copyBranches(context, target);
    } catch (error) {
      await control(context, { action: "arrive" });
      throw error;
    }
    await copy(project, target, branch, "QUEUE");
  }
  const ledger = await openLedger(target);
  try {
    const there = { ...context, project: target, ledger };
    if ((await view(there, tables.queueOf)).id !== (await view(context, tables.queueOf)).id) {
      throw new RepriseError("remote_refused", `${url} holds another queue on ${branch}`);
    }
    await control(there, { action: "arrive" });
  } finally {
    await ledger.close();
  }
  for (
    const name of listNames(project.stateDir).filter((name) => CARRIED_DIRECTORIES.includes(name))
  ) {
    Deno.mkdirSync(target.stateDir, { recursive: true });
    ifPresent(() => Deno.renameSync(join(project.stateDir, name), join(target.stateDir, name)));
  }
  writeRemote(root, remote);
  return { url, branches };
}

async function copyBranches(context: QueueContext, target: Project): Promise<string[]> {
  const { project } = context;
  const local = await openReader(authorityOf(project, "move", "QUEUE"));
  try {
    const copied: string[] = [];
    for (const branch of await view(context, idleBranches)) {
      if (await local.head(branch) === undefined) continue;
      await copy(project, target, branch, tokenOf(target, "PUBLISH") ? "PUBLISH" : "QUEUE");
      copied.push(branch);
    }
    return copied;
  } finally {
    await local.close();
  }
}

/** The branches of all Work. While a run is at work, one of them could still change. */
function idleBranches(state: State): string[] {
  if ((tables.liveDispatches.first(state) ?? tables.pendingClaims.first(state)) !== undefined) {
    const hint = "stop `reprise run` with Ctrl-C, which costs no attempt, and move then";
    throw new RepriseError("work_state", "Cannot move the queue while Work is running", hint);
  }
  return [
    ...new Set(
      tables.definitions.values(state).flatMap(({ work }) => work.branch ? [work.branch] : []),
    ),
  ];
}

function copy(
  { gitDir }: Project,
  target: Project,
  branch: string,
  credential: Credential,
): Promise<string> {
  const to = authorityOf(target, "move", credential) as RemoteAuthority;
  return copyBranch({ kind: "local", gitDir }, to, branch);
}

async function remoteHead(target: Project): Promise<string | undefined> {
  const git = await openReader(authorityOf(target, "ledger", "QUEUE"));
  return git.head(target.branch).finally(() => git.close());
}

/** Sets one key, and leaves the file's comments as they are. */
function writeRemote(root: string, remote: string): void {
  const path = join(root, CONFIG_FILE);
  const text = exists(path) ? readText(path) : "{}\n";
  const edits = modify(text, ["remote"], remote, {
    formattingOptions: { insertSpaces: true, tabSize: 2 },
  });
  Deno.mkdirSync(join(root, ".reprise"), { recursive: true });
  Deno.writeTextFileSync(path, applyEdits(text, edits));
}
