import assert from "node:assert/strict";
import { eventLines } from "../../lib/cli/progress.ts";
import { flattened } from "../../lib/cli/terminal.ts";
import type { Project } from "../../lib/project/project.ts";

const COMMIT = "0123456789".repeat(4);

const textOf = (line) => line.parts?.map(textOf).join("") ?? line;

function cancellation(cause: string, detail: string) {
  const about = { work_id: COMMIT, claim_id: "c1", exhausted: false };
  const lines = eventLines({} as Project, { type: "cancelled", ...about, cause, detail });
  return flattened(lines).map(textOf).join("");
}

Deno.test("a run shortens the id of a commit, and no name that looks like one", () => {
  assert.equal(
    cancellation("branch_moved", `The branch "${COMMIT}" moved to ${COMMIT} meanwhile`),
    `cancelled ${COMMIT} c1 branch_moved: The branch "${COMMIT}" moved to 01234567 meanwhile`,
  );
});

Deno.test("a run says once that a branch is checked out", () => {
  const detail = 'The branch "topic" is checked out';
  assert.equal(cancellation("branch_checked_out", detail), `cancelled ${COMMIT} c1 ${detail}`);
});
