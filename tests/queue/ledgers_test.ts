import assert from "node:assert/strict";
import format4 from "../../schemas/format4/queue_commit.json" with { type: "json" };
import format5 from "../../schemas/format5/queue_commit.json" with { type: "json" };
import format6 from "../../schemas/queue_commit.json" with { type: "json" };
import { deployment, Ledger, Queue, refusalOf } from "../support/core.ts";
import { readFixture, readLines, runScenario } from "./scenario_runner.ts";

const summaryOf = (ledger) => ({ digest: ledger.digest(), root: ledger.shelf.root });

const FORMATS = [
  { format: 4, schema: format4 },
  { format: 5, schema: format5 },
  { format: 6, schema: format6 },
];

for (const [index, { format, schema }] of FORMATS.entries()) {
  const lines = readLines(`ledgers/format${format}.jsonl`);

  Deno.test(`the golden ledger of format ${format} replays to its digest and root`, () => {
    const ledger = new Ledger();
    for (const line of lines) ledger.read(line);
    assert.deepEqual(summaryOf(ledger), readFixture(`ledgers/format${format}.json`));
  });

  Deno.test(`the golden ledgers up to format ${format} have every operation of it`, () => {
    const used = FORMATS.slice(0, index + 1)
      .flatMap(({ format }) => readLines(`ledgers/format${format}.jsonl`))
      .flatMap((line) => JSON.parse(line).operations);
    assert.deepEqual(
      new Set(used.map((op) => `#/definitions/${op.type}Op`)),
      new Set(schema.definitions.Operation.oneOf.map(({ $ref }) => $ref)),
    );
  });
}

Deno.test("the same requests write the golden ledger of the newest format", () => {
  const file = readFixture("scenarios/tour6.json");
  const ledger = new Ledger();
  for (const { request, at } of runScenario(file, file.scenarios[0])) {
    ledger.send(request, at);
    if (ledger.chain.commits % 13 === 0) ledger.compact(at);
  }
  ledger.compact();
  assert.deepEqual(ledger.stored.map(({ line }) => line), readLines("ledgers/format6.jsonl"));
});

for (const { name, after, line, error } of readFixture("ledgers/refused.json")) {
  Deno.test(`replay refuses ${name}`, () => {
    const ledger = new Ledger();
    for (const valid of readLines("ledgers/prefix.jsonl").slice(0, after)) ledger.read(valid);
    assert.equal(refusalOf(() => ledger.read(line))?.code, error);
  });
}

Deno.test("a submission too large for a line goes into parts, which replay checks", () => {
  const queue = new Queue();
  const payload = "x".repeat(16_000);
  const work = Array.from({ length: 130 }, (_, n) => ({ id: `w${n}`, worker: "w", payload }));
  const { line, parts } = queue.submit(work, [deployment("w")]);
  assert.equal(parts.size, 3);
  assert.ok(parts.values().every((text) => text.length <= 1_000_000));
  const reader = new Ledger();
  reader.read(line, parts);
  assert.equal(reader.digest(), queue.digest());

  const [[digest, text], ...rest] = parts;
  for (const broken of [rest, [[digest, text.replace("xx", "xy")], ...rest]]) {
    assert.equal(
      refusalOf(() => new Ledger().read(line, new Map(broken))).code,
      "ledger_malformed",
    );
  }
});

Deno.test("replay refuses a line that is larger than any publisher writes", () => {
  const [first] = readLines("ledgers/prefix.jsonl");
  const line = first.replace('"key_weights":{}', `"key_weights":{"${"字".repeat(400_000)}":1}`);
  assert.equal(refusalOf(() => new Ledger().read(line))?.code, "ledger_malformed");
});

Deno.test("a request whose time is not on the calendar is refused", () => {
  const request = {
    id: "r",
    actor: { role: "reconciler", id: "r" },
    kind: "sweep",
    parameters: {},
  };
  for (const at of ["2027-13-01T00:00:00.000Z", "2027-02-30T00:00:00.000Z", "yesterday"]) {
    assert.equal(refusalOf(() => new Ledger().send(request, at))?.code, "input_invalid");
  }
});
