import { exists, ifPresent } from "../git/files.ts";
import { logPath } from "../host/logs.ts";
import { openWorkspaces, pathsOf } from "../host/workspace.ts";
import type { Project } from "../project/project.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import { asShape } from "../protocol/shapes.ts";
import { claimById } from "../queue/state/tables.ts";
import { pushOf } from "../queue/views/pushes.ts";
import { type ClaimStory, storyOf } from "../queue/views/story.ts";
import { faultToMend } from "../queue/views/summary.ts";
import { keptCommits, keptDirectory } from "../repo/kept/places.ts";
import { readText } from "../workers/text.ts";
import { type Method, type QueueContext, view } from "./context.ts";
import type { ShownClaim } from "./replies.ts";

export const show: Method<"show"> = async (context, id, { maxClaims, changes = true } = {}) => {
  const { story, pushes } = await view(context, (state, now) => {
    const story = storyOf(state, id, now, maxClaims);
    const claims = changes ? story.claims.map(({ claim_id }) => claimById(state, claim_id)) : [];
    return { story, pushes: claims.flatMap((claim) => pushOf(state, claim) ?? []) };
  });
  const changed = pushes.length === 0
    ? undefined
    : await (await import("./diff.ts")).changesByClaim(context.project, pushes);
  const claims = story.claims.map((claim) => (
    { ...withLocalFacts(context, claim), ...changed?.get(claim.claim_id) }
  ));
  return { ...story, claims };
};

/** Adds what this clone holds of a Claim. */
export function withLocalFacts({ project }: QueueContext, claim: ClaimStory): ShownClaim {
  const { claim_id, dispatch_id, granted_at, ended_at } = claim;
  const log = logPath(project, claim_id);
  const kept = keptCommits(project, claim_id);
  const kept_directory = keptDirectory(project, claim_id);
  const checkout = ended_at === undefined
    ? openWorkspaces(project).find(dispatch_id)?.checkout?.path
    : undefined;
  return {
    ...claim,
    // Two machines' clocks may have written the two times.
    ...ended_at && { duration_ms: Math.max(0, Date.parse(ended_at) - Date.parse(granted_at)) },
    ...exists(log) && { log },
    ...kept && { kept },
    ...kept_directory && { kept_directory },
    ...checkout && exists(checkout) && { checkout },
  };
}

/** The fault that a running agent was told to mend, if its workspace is on this machine. */
export function faultBeingMended(project: Project, dispatch_id: string): string | undefined {
  const workspace = openWorkspaces(project).find(dispatch_id);
  const path = workspace && pathsOf(workspace).snapshot;
  // An agent could leave a pipe in its place, and reading that would never end.
  if (path === undefined || !ifPresent(() => Deno.lstatSync(path).isFile)) return undefined;
  try {
    const saved = parseJson(readText(path), "snapshot");
    const { claim_id, last_attempt } = asShape("snapshot", saved, "snapshot").claims[0]!;
    return last_attempt?.claim_id === claim_id ? faultToMend(last_attempt) : undefined;
  } catch (error) {
    // The run may be writing or removing the file just now.
    if (!isRepriseError(error)) throw error;
  }
}
