/** The Claims of a Work. @module */
/** @import { Child } from "../dom.js" */
/** @import { TimelineClaim } from "../../views/claims.ts" */
/** @import { GateView } from "../../../queue/views/gates.ts" */
/** @import { OutputReceipt, Wait } from "../../../protocol/types/mod.ts" */
import { h } from "../dom.js";
import { commitLink, duration, facts, oid, time, workLink } from "../format.js";
import { diffBlock } from "./diff.js";

/** @typedef {[label: string, value: Child]} Fact */

/** @type {(claims: TimelineClaim[], gates: GateView[]) => Element} */
export function timeline(claims, gates) {
  const own = Map.groupBy(gates, (gate) => gate.claim_id);
  return h("ol.timeline", {}, claims.map((claim) => entry(claim, own.get(claim.claim_id) ?? [])));
}

/** @type {(claim: TimelineClaim, gates: GateView[]) => Element} */
function entry(claim, gates) {
  const { claim_id, granted_at, ended_at, cause, detail, diff } = claim;
  const [state, verdict] = verdictOf(claim, gates);
  return h(
    "li",
    { "data-key": claim_id, "data-state": state, "data-row": true, tabindex: -1 },
    h(
      "header",
      {},
      h("h3.id", { title: claim.worker_agent_id ?? undefined }, claim_id),
      h("strong", {}, verdict),
      h("span.soft", {}, `activation ${claim.activation}`),
      h(
        "span.soft.when",
        {},
        time(granted_at),
        ended_at && ` · ${duration(granted_at, ended_at)}`,
        " · ",
        commitLink(claim.granted_in),
        claim.ended_in && [" – ", commitLink(claim.ended_in)],
      ),
    ),
    facts([
      ["cause", cause && [h("code", {}, cause), detail && ` ${detail}`]],
      ...gates.map(gateFact),
      ...claim.outputs?.map((output) => outputFact(output, claim.checkout_commit)) ?? [],
      ["waits for", claim.wait && waitText(claim.wait)],
      [
        "result",
        claim.delivery === "verified" && !diff && claim.resume_ref?.result &&
        `carried forward from ${claim.resume_ref.result.claim_id}`,
      ],
    ]),
    diff && diffBlock(diff),
  );
}

/** @type {(claim: TimelineClaim, gates: GateView[]) => [state: string, verdict: string]} */
function verdictOf({ outcome, delivery }, gates) {
  if (outcome === null) {
    return gates.some((gate) => !gate.closed) ? ["waiting", "at a gate"] : ["running", "open"];
  }
  return /** @satisfies {Record<string, [string, string]>} */ ({
    none: ["cancelled", outcome],
    pending: ["verifying", `${outcome}, being verified`],
    verified: ["done", `${outcome}, verified`],
    failed: ["failed", `${outcome}, delivery failed`],
  })[delivery];
}

/** @type {(gate: GateView) => Fact} */
function gateFact({ gate_id, question, closed }) {
  const answer = closed && h(
    "div",
    {},
    h("strong", {}, closed.option ?? "no answer"),
    h("span.soft", {}, ` by ${closed.by ?? closed.source}`),
    closed.note && [" ", h("q", {}, closed.note)],
  );
  return [`gate ${gate_id}`, closed ? [h("div", {}, question), answer] : "waits for an answer"];
}

/** @type {(output: OutputReceipt, start: string | undefined) => Fact} */
function outputFact(output, start) {
  switch (output.type) {
    case "result":
      return ["result", false];
    case "work":
      return ["submitted", workLink(output.work_id)];
    case "push_to_pull_request_branch":
      return ["pinned", [
        oid(output.commit),
        h("span.soft", {}, " on "),
        h("code", {}, output.branch),
        start && h("span.soft", {}, ", after ", oid(start)),
      ]];
    default:
      return [output.type.replaceAll("_", " "), `${output.repository}#${output.number}`];
  }
}

/** @type {(wait: Wait) => Child} */
function waitText(wait) {
  if (wait.kind === "gate") return false;
  if (wait.kind === "time") return time(wait.until);
  return ["the signal ", h("code", {}, wait.name), wait.until && [" until ", time(wait.until)]];
}
