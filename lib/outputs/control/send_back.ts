import { RepriseError } from "../../protocol/errors.ts";
import { MAX_MESSAGE_CHARS } from "../../protocol/limits.ts";
import { claimArguments, LABEL } from "../schema.ts";
import { invalidCall, type StagingTool } from "../tool.ts";
import { withWait } from "./wait.ts";

/** Makes the yield reopen a predecessor, and wait for its new return. */
export const sendBack: StagingTool<{ work?: string; note: string }> = {
  kind: "staging",
  name: "work_queue_send_back",
  isDeclared: ({ contract }) => contract.max_send_backs !== undefined,
  description: "Send a predecessor back with a note that says what to change. Then finish with " +
    'the outcome "yielded". You run again once it has returned anew.',
  inputSchema: claimArguments({
    work: { ...LABEL, description: "A work_id from result_refs. Needed if there are several." },
    note: { type: "string", minLength: 1, maxLength: MAX_MESSAGE_CHARS },
  }, ["note"]),

  stage({ view, claim, args }) {
    const predecessors = view.result_refs.map(({ work_id }) => work_id);
    if (predecessors.length === 0) throw invalidCall("This Work has no predecessor to send back");
    const work_id = args.work ?? (predecessors.length === 1 ? predecessors[0] : undefined);
    if (work_id === undefined || !predecessors.includes(work_id)) {
      const listed = predecessors.map((id) => JSON.stringify(id)).join(", ");
      throw invalidCall("work must name a predecessor", `use one of ${listed}`);
    }
    if (args.note.trim() === "") throw invalidCall("note must say what to change");
    if (!view.send_backs_left) {
      throw new RepriseError(
        "output_contract",
        "This Work has sent predecessors back as often as it may",
        "put it to a person with work_queue_ask, or finish and report what is still wrong",
      );
    }
    return withWait(claim, { kind: "revision", work_id, note: args.note });
  },

  reply: ({ view }) => ({
    staged: "wait",
    send_backs_left: view.send_backs_left! - 1,
    next: 'Call work_queue_claim_finish with the outcome "yielded".',
  }),
};
