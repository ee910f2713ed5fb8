import { sameJson } from "../../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { MAX_CLAIM_OUTPUTS } from "../../protocol/limits.ts";
import { OWN_BRANCHES } from "../../protocol/names.ts";
import { declaredMax } from "../../protocol/outputs.ts";
import { assertNoRivals } from "../../protocol/rival_branches.ts";
import type { ClaimView, WorkDefinition, WorkInput } from "../../protocol/types/mod.ts";
import { defineWork, inEdgeOrder, withOwnBranch } from "../../protocol/work.ts";
import { claimArguments, WORK_INPUT } from "../schema.ts";
import { type Call, invalidCall, type StagingTool } from "../tool.ts";

type Node = Partial<WorkInput>;
type Submission = Call<{ nodes: Node[] }>;

export const submit: StagingTool<Submission["args"]> = {
  name: "work_queue_submit",
  output: "work",
  description: "Stage new Work, which is admitted when this Claim finishes. `worker` defaults " +
    "to your own, and priority and key are inherited. `after` may name other nodes or queued Work.",
  inputSchema: claimArguments({
    nodes: {
      type: "array",
      minItems: 1,
      maxItems: MAX_CLAIM_OUTPUTS,
      items: { ...WORK_INPUT, required: [] },
    },
  }, ["nodes"]),

  stage(call) {
    const { snapshot, view, claim, args } = call;
    const earlier = claim.outputs.filter((output) => output.type === "work");
    const staged = new Map(earlier.map(({ work }) => [work.id, work]));
    const nodes = eachNode(args.nodes, (node) => {
      const work = define(call, node);
      assertAllowed(call, node, work);
      assertNoConflict(call, work, staged.get(work.id));
      staged.set(work.id, work);
      return work;
    });
    const known = new Set([...staged.keys(), ...snapshot.queue.work.map(({ id }) => id)]);
    eachNode(nodes, (work) => assertEdges(call, work, known));
    const all = [...staged.values()];
    inEdgeOrder(all);
    const wanted = [{ id: view.work_id, branch: view.branch }, ...all];
    assertNoRivals(wanted.flatMap(({ id, branch }) => branch ? [{ id, branch }] : []));
    const added = all.slice(earlier.length).map((work) => ({ type: "work" as const, work }));
    return added.length === 0 ? claim : { ...claim, outputs: [...claim.outputs, ...added] };
  },

  reply(call) {
    const work_ids = call.args.nodes.map((node) => define(call, node).id);
    const existing = work_ids.filter((id) =>
      call.snapshot.queue.work.some((work) => work.id === id)
    );
    const warning = "The Work under `existing` is in the queue already, and will not run again. " +
      "If your node differs from it in any way, this Claim's delivery fails. To submit new Work, " +
      'call work_queue_discard with {"type": "work"}, then submit with other ids.';
    return { staged: "work", work_ids, ...existing.length > 0 && { existing, warning } };
  },
};

/** Maps over the nodes, and puts the failing node's path in front of an error. */
function eachNode<T, R>(nodes: T[], visit: (node: T) => R): R[] {
  return nodes.map((node, index) => {
    try {
      return visit(node);
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      const cause = error.message.replace(/^Work "(?:[^"\\]|\\.)*"/, "").replace(/^: /, "");
      const path = `nodes[${index}]${cause.startsWith(" ") ? "" : "."}`;
      throw new RepriseError(error.code, path + cause, error.hint);
    }
  });
}

function define({ snapshot, view }: Submission, node: Node): WorkDefinition {
  const work = defineWork({ ...node, worker: node.worker ?? snapshot.assignment.worker }, view);
  return snapshot.queue.pushing?.includes(work.worker) ? withOwnBranch(work) : work;
}

/** A worker cannot reach, through Work that it submits, what its own Work could not. */
function assertAllowed({ snapshot, view }: Submission, node: Node, work: WorkDefinition): void {
  const isOwnWorker = work.worker === snapshot.assignment.worker;
  if (!isOwnWorker && !snapshot.queue.workers.includes(work.worker)) {
    const hint = `use one of ${snapshot.queue.workers.join(", ")}`;
    throw new RepriseError("worker_unknown", "worker is not a deployed worker", hint);
  }
  for (const field of ["priority", "key", "pull_request", "issue"] as const) {
    if (node[field] === undefined || node[field] === view[field]) continue;
    throw invalidCall(`${field} must be the same as your own Work's`, "leave it out");
  }
  const widened = work.allow?.find((kind) => !view.allow?.includes(kind));
  if (widened !== undefined) {
    throw invalidCall(`allow has ${widened}, which your own Work is not allowed`, "leave it out");
  }
  const prefixes = [OWN_BRANCHES, ...view.branch === undefined ? [] : [`${view.branch}-`]];
  const { branch } = work;
  if (branch && branch !== view.branch && !prefixes.some((prefix) => branch.startsWith(prefix))) {
    throw invalidCall(`branch must be your own Work's, or start with ${prefixes.join(" or ")}`);
  }
  assertTarget(view, work);
  for (const [index, { type, min = 0, max = Infinity }] of (work.outputs ?? []).entries()) {
    if (min <= Math.min(max, isOwnWorker ? declaredMax(snapshot.contract, type) : max)) continue;
    throw invalidCall(`outputs[${index}].min is more than its max, or than the worker declares`);
  }
}

/** A landing takes the base along, so another base would bring in commits that nobody has vetted. */
function assertTarget(view: ClaimView, { land, base }: WorkDefinition): void {
  if (land === undefined) return;
  const own = [view.branch, view.land].filter((name) => name !== undefined);
  // A landing brings only this Work's own commits, so what lands on its branch could miss the target.
  const allowed = view.land ?? view.branch;
  if (land !== allowed) {
    const builds = `; to build on your commits, add ${JSON.stringify(view.work_id)} to after`;
    throw invalidCall(
      "land must be the branch that your own Work lands on, or its own branch if it lands nowhere",
      allowed === undefined ? "leave it out" : `use ${allowed}${view.land ? builds : ""}`,
    );
  }
  if (base === undefined || base === view.base || own.includes(base)) return;
  throw invalidCall(
    "base must be your own Work's base, branch or target if land is given",
    "leave it out",
  );
}

/** A listing does not hold definitions, so only a conflict that it shows can be refused here. */
function assertNoConflict(
  { snapshot, view }: Submission,
  work: WorkDefinition,
  staged: WorkDefinition | undefined,
): void {
  const queued = snapshot.queue.work.find(({ id }) => id === work.id);
  const conflicts = work.id === view.work_id || (staged !== undefined && !sameJson(staged, work)) ||
    (queued !== undefined && (queued.worker !== work.worker || queued.key !== work.key));
  if (!conflicts) return;
  throw new RepriseError("work_conflict", "id belongs to different Work", "give it another id");
}

function assertEdges({ snapshot }: Submission, work: WorkDefinition, known: Set<string>): void {
  const external = work.after.findIndex((edge) => typeof edge !== "string");
  if (external !== -1 && snapshot.repository === undefined) {
    const message = `after[${external}] names an Issue or a pull request, and there is no forge`;
    throw invalidCall(message, "wait only for Work, by its id");
  }
  const missing = work.after.findIndex((edge) => typeof edge === "string" && !known.has(edge));
  if (missing === -1 || snapshot.queue.work.length < snapshot.queue.total) return;
  throw new RepriseError(
    "edge_missing",
    `after[${missing}] names Work that is neither queued nor staged`,
    "submit that Work first, or in the same call",
  );
}
