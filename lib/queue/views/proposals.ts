/** The Work that waits to land through a pull request, and all that its pull request says of it. @module */

import { summaryOf, taskOf } from "../../protocol/task.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { blockers } from "../blockers.ts";
import { verdictsOf } from "../lifecycle/claim.ts";
import { pinOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import * as tables from "../state/tables.ts";
import { resultOf } from "./claims.ts";
import { earlierLandings, pushesOf } from "./pushes.ts";

/** One return on its way through a pull request. */
export interface ProposalView extends protocol.Proposal {
  queue_id: protocol.CommitId;
  work_id: protocol.Label;
  returned: protocol.ClaimId;
  branch: protocol.RefName;
  pin: protocol.GitOid;
  /** What the pin was built on. */
  base?: protocol.GitOid;
  target: protocol.RefName;
  squash: boolean;
  landings: protocol.EarlierLanding[];
  task?: string;
  summary?: string;
  /** The last verdict of each of the worker's checks on the pin. */
  checks: protocol.CheckVerdict[];
  flags: protocol.Flag[];
  /** How far Reprise may go by itself. A person may merge at any time. */
  may: "read" | "open" | "merge";
}

/** The blockers that are about the pull request itself, or about a merge that Reprise would make. */
const NO_OBSTACLE = /^(pull_request|target_red)/;

/** The Work at a position that the table `proposed` gave. */
export function proposalView(
  state: State,
  position: number,
  now: protocol.Timestamp,
): ProposalView {
  const work = tables.workAt(state, position);
  const { branch, commit: pin, tree } = pinOf(work)!;
  const claim = tables.claimById(state, work.returned!);
  const result = work.resume_ref?.result;
  const verdicts = verdictsOf(state, claim).filter((verdict) => verdict.tree === tree);
  const obstacles = blockers(state, work, now).filter(({ code }) => !NO_OBSTACLE.test(code));
  const mayOpen = obstacles.every(({ code }) => code === "needs_approval");
  const declared = tables.contractOf(state, work).outputs.push_to_pull_request_branch;
  return {
    ...work.proposal,
    queue_id: tables.queueOf(state).id,
    work_id: work.id,
    returned: claim.id,
    branch,
    pin,
    base: pushesOf(state, work.id).at(-1)?.base,
    target: work.land!,
    squash: declared?.squash === true,
    landings: earlierLandings(state, work, work.last_claim) ?? [],
    task: taskOf(tables.definitionOf(state, work).work.payload),
    summary: summaryOf(result && resultOf(state, result.claim_id, result.digest)),
    checks: [...new Map(verdicts.map((verdict) => [verdict.name, verdict])).values()],
    flags: claim.position === position ? claim.completion?.flags ?? [] : [],
    may: obstacles.length === 0 ? "merge" : mayOpen ? "open" : "read",
  };
}
