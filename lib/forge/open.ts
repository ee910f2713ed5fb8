/** Opens a project's forge, and fits it to what the rest of Reprise asks of one. @module */

import { join } from "node:path";
import type { BranchForge } from "../ports/branch_forge.ts";
import type { ForgeOutputs } from "../ports/delivery.ts";
import { type Project, tokenOf } from "../project/project.ts";
import type { ForgeSubject, ObservationOp } from "../protocol/types/mod.ts";
import { directoryFiles } from "../store/files.ts";
import { forgeActions } from "./actions.ts";
import { createCommit, protection } from "./branches.ts";
import { createClient } from "./client.ts";
import { unlessMissing } from "./failure.ts";
import { forgeIssues } from "./issues.ts";
import { type ForgeSettings, repositoryUrl } from "./locate.ts";
import { mirror } from "./mirror/mirror.ts";
import type { MirrorLedger } from "./mirror/pass.ts";
import { forgeOutputs } from "./outputs.ts";
import type { Actions, Forge } from "./port.ts";
import { pullRequests } from "./pulls.ts";
import type { ClientOptions } from "./session.ts";
import { titleOn } from "./text.ts";

/** GitHub's `GET /user` refuses the tokens of apps and of Actions, and this does not. */
const VIEWER = "query { viewer { databaseId } }";

/** Everything that the runtime does on a forge. */
export interface ProjectForge {
  outputs: ForgeOutputs;
  branches: BranchForge;
  actions: Actions;
  /** It never throws. */
  observe(subject: ForgeSubject): Promise<ObservationOp["state"]>;
  /** One pass over the backing Issues, after any that is in progress. It never throws. */
  mirror(ledger: MirrorLedger): Promise<{ warnings: string[] }>;
}

/** The project's forge, under the publishing token. Nothing is sent until it is used. */
export function openForge(project: Project, settings: ForgeSettings): ProjectForge {
  const token = tokenOf(project, "PUBLISH");
  const forge = connectForge(settings, token);
  // What runs again soon anyway does not wait out a fault.
  const impatient = connectForge(settings, token, { readRetries: 0, maxPauseSeconds: -1 });
  const cache = directoryFiles(join(project.stateDir, "cache"));
  let lastPass = Promise.resolve({ warnings: [] as string[] });
  return {
    outputs: forgeOutputs(forge),
    branches: branchForge(forge, project.url),
    actions: forge.actions,
    observe: (subject) => observe(impatient, subject),
    mirror: (ledger) => lastPass = lastPass.then(() => mirror(impatient, ledger, cache)),
  };
}

/** The forge as a token sees it. Nothing is sent until it is used. */
export function connectForge(
  settings: ForgeSettings,
  token: string | undefined,
  options?: ClientOptions,
): Forge {
  const client = createClient(settings, token, options);
  const { root, get, graphql, allowance } = client;
  const defaultBranch = async (): Promise<string> =>
    (await get<{ default_branch: string }>(root)).default_branch;
  return {
    ...forgeIssues(client),
    settings,
    allowance,
    defaultBranch,
    self: remembered(async () =>
      settings.kind === "gitea"
        ? (await get<{ id: number }>("/user")).id
        : (await graphql<{ viewer: { databaseId: number } }>(VIEWER)).viewer.databaseId
    ),
    async mayWrite(repository, login) {
      const path = `/repos/${repository}/collaborators/${encodeURIComponent(login)}/permission`;
      const found = await unlessMissing(get<{ permission: string }>(path));
      return ["write", "admin", "owner"].includes(found?.permission ?? "none");
    },
    title: (text, isDraft) => titleOn(settings.kind, text, isDraft),
    protection: (branch) => protection(client, branch),
    createCommit: (request) => createCommit(client, request),
    pulls: pullRequests(client),
    actions: forgeActions(client, remembered(defaultBranch)),
  };
}

/** Asks once, unless that fails. */
function remembered<T>(ask: () => Promise<T>): () => Promise<T> {
  let answer: Promise<T> | undefined;
  return () =>
    answer ??= ask().catch((error) => {
      answer = undefined;
      throw error;
    });
}

/** Pull requests and signed commits, for a queue whose remote is at `remoteUrl`. */
export function branchForge(forge: Forge, remoteUrl: string | undefined): BranchForge {
  return {
    pullRequest: forge.pulls.headOf,
    createCommit: forge.createCommit,
    repositoryUrl: (repository) => repositoryUrl(forge.settings, remoteUrl, repository),
  };
}

const READINGS = {
  open: "pending",
  completed: "ready",
  merged: "ready",
  abandoned: "failed",
  closed: "failed",
} as const;

/** Reads an Issue or pull request that Work waits for. What cannot be read is never ready. */
export async function observe(
  forge: Forge,
  { kind, number, repository = forge.settings.repository }: ForgeSubject,
): Promise<ObservationOp["state"]> {
  try {
    const issue = kind === "issue" ? await forge.issue({ repository, number }) : undefined;
    // A pull request that was named as an Issue is still complete only once it is merged.
    if (issue?.kind === "issue") return READINGS[issue.state];
    return READINGS[(await forge.pulls.standing(number, repository)).state];
  } catch {
    return "unknown";
  }
}
