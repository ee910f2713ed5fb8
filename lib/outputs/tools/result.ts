import { canonicalBytes, sameJson } from "../../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { DEFAULT_RESULT_TOOL } from "../../protocol/names.ts";
import { assertResult } from "../../protocol/result.ts";
import type { Json, JsonObject, ResultDeclaration } from "../../protocol/types/mod.ts";
import { findViolation } from "../../protocol/validate.ts";
import { assertPlan, type Plan } from "../plan.ts";
import { adviceFor, claimArguments } from "../schema.ts";
import type { StagingTool } from "../tool.ts";

export const setResult: StagingTool<{ result: Json }> = {
  name: DEFAULT_RESULT_TOOL,
  output: "result",
  description: "Stage the state that the next Claim resumes from, or the Work's return value. " +
    "It is saved after you finish. A later call replaces an earlier one.",
  // The declared schema is checked by `assertResult`, as it is on replay.
  inputSchema: claimArguments({ result: {} }, ["result"]),

  advertise({ contract, result_tool }) {
    const { schema, max_bytes } = contract.result!;
    return {
      name: result_tool,
      description: `${setResult.description} At most ${max_bytes} bytes of JSON.`,
      inputSchema: claimArguments({ result: schema }, ["result"]),
    };
  },

  stage({ snapshot, claim, args: { result } }) {
    assertWithAdvice(snapshot.contract.result!, result);
    if (snapshot.contract.result!.plan) assertPlan(result as Plan, snapshot);
    const earlier = claim.outputs.find((output) => output.type === "result");
    if (earlier !== undefined && sameJson(earlier.value, result)) return claim;
    const others = claim.outputs.filter((output) => output !== earlier);
    return { ...claim, outputs: [...others, { type: "result", value: result }] };
  },

  reply: ({ args }) => ({ staged: "result", bytes: canonicalBytes(args.result) }),
};

function assertWithAdvice(declared: ResultDeclaration, result: Json): asserts result is JsonObject {
  try {
    assertResult(declared, result);
  } catch (error) {
    if (!isRepriseError(error, "result_invalid")) throw error;
    const hint = adviceFor(declared.schema, result, findViolation(declared.schema, result)!);
    throw new RepriseError(error.code, error.message, hint);
  }
}
