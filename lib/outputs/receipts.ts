import { assertDescriptorFits, assertOutputCounts } from "../protocol/outputs.ts";
import type { OutputReceipt } from "../protocol/types/mod.ts";
import type { StagedOutput } from "./staged.ts";
import type { Call } from "./tool.ts";

const ANY_DIGEST = "0".repeat(64);
const LONGEST_NUMBER = Number.MAX_SAFE_INTEGER;

/** Refuses outputs that could be published but never settled: too many, or with no room for proof. */
export function assertDeliverable(call: Call<unknown>, outputs: StagedOutput[]): void {
  assertOutputCounts(call.snapshot.contract, call.view.outputs, outputs, "staging");
  assertDescriptorFits(outputs.map((output) => largestReceipt(call, output)));
}

function largestReceipt({ snapshot }: Call<unknown>, output: StagedOutput): OutputReceipt {
  switch (output.type) {
    case "result":
      return { type: output.type, digest: ANY_DIGEST };
    case "work":
      return { type: output.type, work_id: output.work.id };
    case "push_to_pull_request_branch": {
      const { repository, branch = "" } = snapshot.checkout ?? {};
      return { type: output.type, repository, branch, commit: output.commit, tree: output.commit };
    }
    case "add_comment": {
      const { type, repository, number } = output;
      return { type, repository, number, comment_id: LONGEST_NUMBER };
    }
    default:
      return { type: output.type, repository: output.repository, number: LONGEST_NUMBER };
  }
}
