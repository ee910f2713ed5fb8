import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { readInput } from "../../lib/actions/runner/files.ts";
import { openContext } from "../../lib/api/context.ts";
import { isRepriseError } from "../../lib/protocol/errors.ts";
import { assignmentOf } from "../../lib/queue/lifecycle/assignment.ts";
import { dispatchById } from "../../lib/queue/state/tables.ts";
import { openRuntime } from "../../lib/run/assemble.ts";
import { remakePlan } from "../../lib/run/plan.ts";
import { counter, testQueue } from "../support/library.ts";

Deno.test("a damaged assignment gives a named error, and only the granted one gets as far as its dispatch", async () => {
  await using q = await testQueue({ workers: [counter] });
  await q.submit({ worker: "counter" });
  await q.run();
  const { project, ledger } = await openContext({ dir: q.repo.dir, config: {} });
  await ledger.refresh();
  await using runtime = await openRuntime(project, ledger);
  const { granted, run } = await ledger.read((state) => {
    const dispatch = dispatchById(state, "d3");
    return { granted: JSON.stringify(assignmentOf(state, dispatch)), run: dispatch.run };
  });
  const head = await q.head();
  const path = join(q.repo.dir, "assignment.json");
  const codes = new Set<string>();
  const piece = fc.oneof(
    fc.constantFrom("", "1", "a", "[", "{", '"', "null", ",", "1e999"),
    fc.json(),
    fc.string({ unit: "binary" }),
  );

  await fc.assert(
    fc.asyncProperty(fc.nat(granted.length), fc.nat(2), piece, async (at, removed, inserted) => {
      await Deno.writeTextFile(path, granted.slice(0, at) + inserted + granted.slice(at + removed));
      let read;
      const error = await readInput("assignment", path)
        .then((assignment) => remakePlan(runtime, read = assignment, run)).catch((error) => error);
      assert.ok(isRepriseError(error), String(error));
      // The dispatch has been released, which only an intact assignment gets to learn.
      assert.equal(error.code === "dispatch_state", JSON.stringify(read) === granted);
      codes.add(error.code);
    }),
    { seed: 11, numRuns: 600 },
  );
  await ledger.close();
  for (const code of ["json_invalid", "assignment_invalid", "dispatch_state"]) {
    assert.ok(codes.has(code), code);
  }
  assert.equal(await q.head(), head);
});
