import assert from "node:assert/strict";
import * as fc from "fast-check";
import { canonical } from "../../lib/protocol/canonical.ts";
import { commitId } from "../../lib/queue/chain.ts";
import { asCheckpoint, decodeLine } from "../../lib/queue/line.ts";
import { Layer } from "../../lib/queue/state/layer.ts";
import { parseShard, shardPath } from "../../lib/queue/state/shards.ts";
import { Ledger, refusalOf } from "../support/core.ts";
import { readLines } from "./scenario_runner.ts";

const LINES = readLines("ledgers/format4.jsonl");
const CHECKPOINTS = LINES.filter((line) => line.includes('"Checkpoint"'));
const COMMITS = LINES.filter((line) => !CHECKPOINTS.includes(line)).map((line) => JSON.parse(line));

/** Every place in a value, as its holder and key. */
function placesIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

/** Values from elsewhere in the ledger pass the schema, and so reach the rules behind it. */
const SEEN = Map.groupBy(placesIn(COMMITS), ([, key]) => key);
const ODD = [
  null,
  0,
  -1,
  0.5,
  2 ** 53 - 1,
  "",
  "constructor",
  "c99",
  "2027-99-99T99:99:99.999Z",
  [],
  {},
];

function mutate(value, [where, how, which]) {
  const places = placesIn(value);
  const [holder, key] = places[where % places.length];
  const [other] = SEEN.get(key)?.[which % SEEN.get(key).length] ?? [holder];
  if (how !== "drop") {
    holder[key] = structuredClone(how === "odd" ? ODD[which % ODD.length] : other[key]);
  } else if (Array.isArray(holder)) holder.splice(key, 1);
  else delete holder[key];
}

const anyIndex = fc.noBias(fc.nat());
const anyMutation = fc.tuple(anyIndex, fc.constantFrom("drop", "odd", "seen", "seen"), anyIndex);

/** Reads a commit as the next line, as a forger who repairs the chain would present it. */
function readForged(ledger, commit) {
  const id = commitId(ledger.chain.commits + 1, commit.request ?? {}, commit.at);
  const line = canonical({ ...commit, id, previous: ledger.chain.last });
  return refusalOf(() => ledger.state.attempt(() => ledger.read(line)));
}

Deno.test("a forged line, and all that follows it, gives a state or a named error", async () => {
  const honest = new Ledger();
  const prefixes = COMMITS.map((commit) => {
    const prefix = { changes: [...honest.state.changes()], chain: honest.chain };
    assert.equal(readForged(honest, commit), undefined);
    return prefix;
  });
  const outcomes = new Set();
  await fc.assert(
    fc.property(anyIndex, fc.array(anyMutation, { minLength: 1, maxLength: 2 }), (n, mutations) => {
      const index = n % COMMITS.length;
      const ledger = new Ledger();
      ledger.state = new Layer(ledger.state, prefixes[index].changes);
      ledger.chain = prefixes[index].chain;
      const commit = structuredClone(COMMITS[index]);
      for (const mutation of mutations) mutate(commit, mutation);
      const error = readForged(ledger, commit);
      outcomes.add(error?.code);
      if (error !== undefined || canonical(commit) === canonical(COMMITS[index])) return;
      for (const later of COMMITS.slice(index + 1)) readForged(ledger, later);
    }),
    { seed: 3, numRuns: 3_000 },
  );
  assert.ok(outcomes.size >= 15 && outcomes.has(undefined), [...outcomes].join());
});

const anyDamage = fc.tuple(anyIndex, fc.nat(5), fc.string({ unit: "binary", maxLength: 3 }));

function damage(text, [where, length, inserted]) {
  const at = where % text.length;
  return text.slice(0, at) + inserted + text.slice(at + length);
}

Deno.test("a damaged line is a named error, or is itself canonical", async () => {
  await fc.assert(
    fc.property(fc.constantFrom(...LINES), anyDamage, (line, cut) => {
      const text = damage(line, cut);
      refusalOf(() => assert.equal(canonical(decodeLine(text)), text));
    }),
    { seed: 5, numRuns: 2_000 },
  );
});

Deno.test("a mutated checkpoint is refused, and is never handed on in another shape", async () => {
  const before = LINES.slice(0, LINES.indexOf(CHECKPOINTS[0]));
  await fc.assert(
    fc.property(anyMutation, (mutation) => {
      const commit = JSON.parse(CHECKPOINTS[0]);
      mutate(commit, mutation);
      const line = canonical(commit);
      fc.pre(line !== CHECKPOINTS[0]);
      refusalOf(() => {
        const op = asCheckpoint(decodeLine(line));
        if (op !== undefined) assert.match(shardPath(op.state), /^state(\/\d+){3}\.jsonl$/);
      });
      const ledger = new Ledger();
      for (const valid of before) ledger.read(valid);
      assert.ok(refusalOf(() => ledger.read(line)));
    }),
    { seed: 6, numRuns: 120 },
  );
});

Deno.test("a damaged shard gives rows or a named error", async () => {
  await fc.assert(
    fc.property(anyDamage, (cut) => {
      refusalOf(() => {
        const { height, keys } = parseShard(damage('{"height":0}\n["a",1]\n["b",[2]]\n', cut));
        assert.ok(Number.isInteger(height) && keys.every((key) => typeof key === "string"));
      });
    }),
    { seed: 7, numRuns: 1_000 },
  );
});

Deno.test("a line that is too deep or too long is refused", () => {
  for (const line of ["[".repeat(100_000) + "]".repeat(100_000), `"${"a".repeat(20_000_000)}"`]) {
    assert.equal(refusalOf(() => decodeLine(line)).code, "ledger_malformed");
  }
});
