/** An operation in one line. @module */
/** @import { Leaf } from "../dom.js" */
/** @import { Operation } from "../../../protocol/types/mod.ts" */
import { h } from "../dom.js";
import { workLink } from "../format.js";

const MAX_VALUE_CHARS = 160;

/** @type {(op: Operation) => Leaf[]} */
export function operationLine(op) {
  return [h("strong", {}, op.type), ...gist(op).filter(Boolean).flatMap((word) => [" ", word])];
}

/** @type {(op: Operation) => Leaf[]} */
function gist(op) {
  switch (op.type) {
    case "Work":
      return [workLink(op.work.id), "for", op.work.worker];
    case "Claim":
      return [op.claim_id, "of", workLink(op.work_id)];
    case "Deployment":
      return [op.worker];
    case "Dispatch":
      return [op.dispatch_id, op.step.state];
    case "Suspend":
    case "Resume":
      return [op.dispatch_id, `epoch ${op.epoch}`];
    case "Completion":
      return [op.claim_id, op.outcome, op.refused];
    case "Result":
      return [op.claim_id, "verified"];
    case "DeliveryFailure":
      return [op.claim_id, op.cause, op.detail];
    case "GateAnswer":
      return [
        op.gate_id,
        op.option,
        op.source === "timeout" && "by timeout",
        op.note && h("q", {}, op.note),
      ];
    case "Gate":
      return [op.gate_id, "of", op.claim_id, op.gate.question];
    default: {
      const fields = Object.entries(op).filter(([name]) => name !== "type");
      const { ids = [], rest = [] } = Object.groupBy(
        fields,
        ([name]) => name.endsWith("_id") ? "ids" : "rest",
      );
      return [...ids, ...rest].map(([name, value]) => {
        if (name === "work_id" || name === "replacement_id") return workLink(value);
        return (typeof value === "string" ? value : JSON.stringify(value)).slice(
          0,
          MAX_VALUE_CHARS,
        );
      });
    }
  }
}
