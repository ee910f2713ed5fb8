/** What a forge's rules allow on a branch, and the commits that GitHub makes and signs. @module */

import type { CommitRequest } from "../ports/branch_forge.ts";
import type { EffectOutcome } from "../ports/delivery.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { Client } from "./client.ts";
import { unlessMissing } from "./failure.ts";
import { outcomeOf } from "./outputs.ts";
import type { Protection } from "./port.ts";

const CREATE_COMMIT = `mutation($input: CreateCommitOnBranchInput!) {
  createCommitOnBranch(input: $input) { commit { oid } }
}`;

/** The rules of a ruleset under which a push of a new commit is refused. */
const CLOSING_RULES = ["pull_request", "merge_queue", "required_status_checks", "update"];

interface WireBranch {
  protected: boolean;
  /** Only Gitea says this. */
  user_can_push?: boolean;
  protection?: { required_status_checks?: { enforcement_level?: string; contexts?: string[] } };
}

/** Only an administrator's token may read all of a classic protection, but any may read a ruleset. */
export async function protection(client: Client, branch: string): Promise<Protection> {
  const { settings, root, get, all } = client;
  const found = await get<WireBranch>(`${root}/branches/${encodeURIComponent(branch)}`);
  if (!found.protected) return "none";
  if (settings.kind === "gitea") return found.user_can_push ? "none" : "closed";
  const { enforcement_level, contexts = [] } = found.protection?.required_status_checks ?? {};
  // A landing's commit is new, so no required check can have passed on it.
  if (contexts.length > 0 && enforcement_level === "everyone") return "closed";
  if (contexts.length > 0 && enforcement_level === "non_admins") {
    const { permissions } = await get<{ permissions?: { admin: boolean } }>(root);
    if (permissions?.admin === false) return "closed";
  }
  const path = `${root}/rules/branches/${encodeURIComponent(branch)}`;
  const rules = await unlessMissing(all<{ type: string; ruleset_id: number }>(path)) ?? [];
  const closing = rules.filter(({ type }) => CLOSING_RULES.includes(type));
  for (const id of new Set(closing.map(({ ruleset_id }) => ruleset_id))) {
    type Ruleset = { current_user_can_bypass?: string };
    const ruleset = await unlessMissing(get<Ruleset>(`${root}/rulesets/${id}`));
    const bypass = ruleset?.current_user_can_bypass ?? "";
    if (["never", "pull_requests_only"].includes(bypass)) return "closed";
  }
  return "protected";
}

/** Has the forge create a commit, which is guarded by the head that the branch is to have. */
export function createCommit(client: Client, request: CommitRequest): Promise<EffectOutcome> {
  if (client.settings.kind === "github") return outcomeOf(createSignedCommit(client, request));
  const detail = "forge_unsupported: Gitea cannot create signed commits; use `sign: local`";
  return Promise.resolve({ kind: "rejected", detail });
}

async function createSignedCommit(client: Client, request: CommitRequest): Promise<void> {
  const { repository = client.settings.repository, branch, parent } = request;
  if (request.expected === undefined) {
    const ref = { ref: `refs/heads/${branch}`, sha: parent };
    // Whether or not this call makes the branch, `expectedHeadOid` then guards the commit.
    await client.write("POST", `/repos/${repository}/git/refs`, ref).catch((error) => {
      const exists = isRepriseError(error, "forge_refused") &&
        /already exists/i.test(error.message);
      if (!exists && !isRepriseError(error, "forge_uncertain")) throw error;
    });
  }
  const [headline, ...rest] = request.message.trim().split("\n");
  const input = {
    branch: { repositoryNameWithOwner: repository, branchName: branch },
    expectedHeadOid: parent,
    message: { headline, body: rest.join("\n").trim() },
    fileChanges: {
      additions: request.additions.map(({ path, contents }) => ({
        path,
        contents: contents.toBase64(),
      })),
      deletions: request.deletions.map((path) => ({ path })),
    },
  };
  type Reply = { createCommitOnBranch: { commit: { oid: string } } };
  const reply = await client.graphql<Reply>(CREATE_COMMIT, { input });
  if (!reply.createCommitOnBranch?.commit) throw new Error("The forge's reply names no commit");
}
