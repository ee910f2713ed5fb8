import assert from "node:assert/strict";
import { definePolicy } from "../../lib/protocol/policy.ts";
import { defineWork } from "../../lib/protocol/work.ts";
import { workerByName } from "../../lib/queue/state/tables.ts";
import { deployment, Ledger, refusalOf } from "../support/core.ts";

const at = (hour: number) => `2027-01-01T0${hour}:00:00.000Z`;
const workOf = (id: string) => defineWork({ worker: "w", id });

Deno.test("the ledger refuses a firing that repeats, overlaps, is early or takes other Work", () => {
  const ledger = new Ledger();
  let requests = 0;
  const send = (hour: number, kind: string, parameters: object, role = "producer") =>
    ledger.send({ id: `r${++requests}`, actor: { role, id: "p" }, kind, parameters }, at(hour));
  const fire = (now: number, hour: number, id: string) =>
    send(now, "fire", {
      name: "s",
      policy: definePolicy(),
      firing: { time: at(hour), work: workOf(id) },
    }).status;
  /** Writes a firing without the planner's caution, as a faulty publisher would. */
  const forge = (now: number, hour: number, id: string, role?: string) => {
    const { pool, contract } = workerByName(ledger.state, "w");
    const operations = [
      ...role ? [] : [{ type: "Work", work: workOf(id), pool, contract }],
      { type: "Schedule", name: "s", firing: { time: at(hour), work_id: id } },
    ];
    return refusalOf(() => send(now, "apply", { operations }, role))?.code;
  };

  send(0, "submit", { work: [workOf("other")], deployments: [deployment("w")] });
  assert.equal(forge(1, 1, "a"), "operation_invalid", "it has not started");
  send(1, "fire", { name: "s", policy: definePolicy() });
  assert.deepEqual([fire(2, 1, "a"), fire(2, 2, "a")], ["unchanged", "committed"]);
  assert.deepEqual([fire(3, 3, "b"), forge(3, 3, "b")], ["unchanged", "operation_invalid"]);

  send(3, "apply", { operations: [{ type: "WorkCancellation", work_id: "a", cause: "operator" }] });
  for (const [hour, id] of [[2, "b"], [4, "b"], [3, "other"]] as const) {
    assert.deepEqual([fire(3, hour, id), forge(3, hour, id)], ["unchanged", "operation_invalid"]);
  }
  assert.equal(forge(3, 3, "b", "observer"), "role_forbidden");
  assert.equal(forge(3, 3, "b"), undefined);
});
