import { existsSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { exists, ifPresent, onDiskNow } from "../git/files.ts";
import { removeLarge } from "../git/remove.ts";
import { appendIntent, readIntents } from "../outputs/intents_file.ts";
import type { StagedOutput } from "../outputs/staged.ts";
import type { Project } from "../project/project.ts";
import { sha256 } from "../protocol/canonical.ts";
import { INTENTS_FILE, SNAPSHOT_FILE } from "../protocol/names.ts";
import type { CheckoutView, ClaimId, DispatchId, Intent, Usage } from "../protocol/types/mod.ts";
import { directoryFiles, readSealed, writeSealed } from "../store/files.ts";
import { readLocalFiles, supplyLocalFiles } from "./local_files.ts";
import { killMarked, type ProcessIdentity, signalGroup } from "./processes.ts";

/** A write that fails for lack of room seldom leaves more than this. */
const MIN_FREE_BYTES = 262_144;
const MARK_HEX_CHARS = 24;

/** What a process of a run is there for. A check's own `setup` counts as part of the check. */
export type Role = "setup" | "agent" | "check";

/** An output of a finished Claim that the run has not begun to send, and its place in the inventory. */
export interface Unsent {
  claim_id: ClaimId;
  index: number;
  output: StagedOutput;
}

/** What a clone knows of a dispatch that it runs. It outlives the supervisor, so another can go on. */
export interface Workspace {
  dispatch_id: DispatchId;
  dir: string;
  checkout?: CheckoutView;
  /** The agent's process, while one may be running. */
  agent?: ProcessIdentity;
  /** The process groups in which a `setup` has left something running, such as a server. */
  services?: Partial<Record<Role, ProcessIdentity>>;
  /** Whether the agent's `setup` left something running, which the agent needs again after a gate. */
  needsServices?: boolean;
  /** A later Claim has taken its finished work, and answers for keeping the commits. */
  isHandedOn?: true;
  unsent?: Unsent[];
  /** The Claims whose publisher has left what is unsent for later, because of an outage. */
  postponed?: ClaimId[];
  /** What the engine has reported: for its conversation, and for the run and the launch of an epoch. */
  used?: { epoch: number; conversation: Usage; run: Usage; launch: Usage };
}

/** The workspaces of a clone. A function with no checkout needs one only if it stops at a gate. */
export interface Workspaces {
  /** Finds the workspace of a dispatch, or makes an empty one. */
  ensure(dispatch: DispatchId, agentId: string): Workspace;
  find(dispatch: DispatchId): Workspace | undefined;
  /** The dispatches that have one. */
  list(): DispatchId[];
  save(workspace: Workspace): void;
  /** Whether the agent's directory is still there. */
  isIntact(workspace: Workspace): boolean;
  /** Whether the disk of the workspaces, or that of temporary files, has next to no room. */
  isFull(): boolean;
  readIntents(workspace: Workspace): unknown[];
  appendIntents(workspace: Workspace, intents: Intent[]): void;
  /** Makes an empty directory for a check, apart from all that the agent may write, and returns it. */
  emptyTrial(workspace: Workspace): Promise<string>;
  /** Copies a worker's `local-files` into a fresh checkout. */
  supply(localFiles: string[], checkout: string): void;
  /** The text of each of those files, by its path. */
  readLocalFiles(localFiles: string[]): Map<string, string>;
  /** Kills what is left of the agent and of every other program of the run, or of those in one role. */
  stopAgent(workspace: Workspace, role?: Role): void;
  remove(workspace: Workspace): Promise<void>;
}

type WorkspacePath = "work" | "snapshot" | "intents" | "mcpConfig" | "report" | "bin";

/** The agent starts in `work`. Through the other files an engine and Reprise talk. */
export function pathsOf({ dir }: Pick<Workspace, "dir">): Record<WorkspacePath, string> {
  return {
    work: join(dir, "work"),
    snapshot: join(dir, SNAPSHOT_FILE),
    intents: join(dir, INTENTS_FILE),
    mcpConfig: join(dir, "mcp.json"),
    report: join(dir, "report.json"),
    bin: join(dir, "bin"),
  };
}

/** The mark of a workspace's processes in one role. Without a role, it is what all its marks start with. */
export function markOf({ dir }: Workspace, role?: Role): string {
  return `${sha256(dir).slice(0, MARK_HEX_CHARS)}-${role ?? ""}`;
}

export function openWorkspaces(project: Project): Workspaces {
  const { stateDir, workspaceDir, env } = project;
  const records = directoryFiles(stateDir);
  const nameOf = (dispatch: DispatchId): string => `workspaces/${dispatch}`;
  const find: Workspaces["find"] = (dispatch) => readSealed(records, nameOf(dispatch));
  const save: Workspaces["save"] = (workspace) =>
    writeSealed(records, nameOf(workspace.dispatch_id), workspace);
  return {
    find,
    save,
    ensure(dispatch_id, agentId): Workspace {
      const found = find(dispatch_id);
      if (found?.dir.endsWith(agentId)) return found;
      // The record comes first, so that no crash leaves a directory that nothing points to.
      const workspace = { dispatch_id, dir: join(workspaceDir, agentId) };
      save(workspace);
      onDiskNow(workspaceDir, () => {
        Deno.mkdirSync(pathsOf(workspace).work, { recursive: true, mode: 0o700 });
        // An agent can have to wait before its first call, and its workspace is intact all the same.
        Deno.writeTextFileSync(pathsOf(workspace).intents, "", { append: true, mode: 0o600 });
      });
      return workspace;
    },
    list: () => records.list("workspaces").filter((name) => /^d\d+$/.test(name)),
    isIntact: (workspace) =>
      exists(join(pathsOf(workspace).work, workspace.checkout === undefined ? "" : ".git")) &&
      exists(pathsOf(workspace).intents),
    isFull: () => [workspaceDir, env.TMPDIR || tmpdir()].some(isFull),
    readIntents: (workspace) => readIntents(pathsOf(workspace).intents),
    appendIntents(workspace, intents): void {
      for (const intent of intents) appendIntent(pathsOf(workspace).intents, intent);
    },
    async emptyTrial(workspace): Promise<string> {
      await removeOwn(trialDir(workspace));
      const work = join(trialDir(workspace), "work");
      // Without `recursive` this fails if anything of the last check is left.
      for (const dir of [trialDir(workspace), work]) Deno.mkdirSync(dir, { mode: 0o700 });
      return work;
    },
    supply: (...args) => supplyLocalFiles(project, ...args),
    readLocalFiles: (localFiles) => readLocalFiles(project, localFiles),
    stopAgent(workspace, role): void {
      // This comes first, while processes that have lost their mark still have their parents.
      killMarked(markOf(workspace, role));
      const { agent, services = {} } = workspace;
      if (agent !== undefined) signalGroup(agent, "SIGKILL");
      for (const one of role === undefined ? Object.keys(services) as Role[] : [role]) {
        if (services[one] === undefined) continue;
        signalGroup(services[one], "SIGKILL");
        delete services[one];
        save(workspace);
      }
    },
    async remove(workspace): Promise<void> {
      await Promise.all([workspace.dir, trialDir(workspace)].map(removeOwn));
      records.remove(nameOf(workspace.dispatch_id));
    },
  };
}

function isFull(dir: string): boolean {
  // Functions make no workspace, and an error for each of their runs would cost more than a look.
  const disk = existsSync(dir) ? ifPresent(() => statfsSync(dir)) : undefined;
  // Some file systems report no size at all.
  return disk !== undefined && disk.blocks > 0 && disk.bavail * disk.bsize < MIN_FREE_BYTES;
}

function trialDir({ dir }: Workspace): string {
  return `${dir}.check`;
}

/** What belongs to another user stays behind for `doctor` to report, and must not stop the queue. */
function removeOwn(dir: string): Promise<void> {
  return removeLarge(dir).catch(() => {});
}
