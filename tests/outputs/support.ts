import assert from "node:assert/strict";
import { isRepriseError } from "../../lib/protocol/errors.ts";

/** Asserts that something fails by name, with a message and hint that match. */
export async function refuses(
  attempt: Promise<unknown> | (() => unknown),
  code,
  ...texts: RegExp[]
) {
  await assert.rejects(
    async () => await (typeof attempt === "function" ? attempt() : attempt),
    (error) => {
      if (!isRepriseError(error)) throw error;
      assert.equal(error.code, code, error.message);
      for (const text of texts) assert.match(`${error.message}\n${error.hint}`, text);
      return true;
    },
  );
}

/** An intent as the server would store it. */
export function intent(tool: string, args: object = {}, more: object = {}) {
  return { version: 4, epoch: 0, tool, arguments: args, ...more };
}

export const RESULT = "set_work_queue_result";
export const FINISH = "work_queue_claim_finish";
export const PUSH = "push_to_pull_request_branch";
