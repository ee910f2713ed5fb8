import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { paginate } from "../../lib/outputs/pages.ts";
import { testSession, testSnapshot } from "../support/snapshot.ts";
import { refuses } from "./support.ts";

const READ = "work_queue_read";
/** Copilot, the strictest of the agents, shows a reply whole up to here. */
const MAX_REPLY_BYTES = 20_000;
const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));

/** Puts pages together again, as their paths tell a reader to. */
function assemble(first, parts) {
  const whole = structuredClone(first);
  for (const { at, value } of parts) {
    const steps = [...at.matchAll(/\.?([A-Za-z_]\w*)|\[(\d+|"(?:[^"\\]|\\.)*")\]|\[\d+:\d+\]/g)]
      .flatMap(([, name, index]) => name ?? (index ? JSON.parse(index) : []));
    let holder = whole;
    while (steps.length > 1) {
      holder = holder[steps.shift()] ??= typeof steps[0] === "number" ? [] : {};
    }
    const old = holder[steps[0]];
    holder[steps[0]] = old === undefined ? value : old.concat?.(value) ?? { ...old, ...value };
  }
  return whole;
}

Deno.test("pages hold all of a reply, and each is small", () => {
  const text = fc.tuple(fc.constantFrom("x", "\0", '"', "é", "😀"), fc.nat(12_000))
    .map(([unit, count]) => unit.repeat(count));
  const key = fc.constantFrom("a", "b", "two words", 'q"[1]');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.nat(6_000).map((length) => Array.from({ length }, (_, n) => n)),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3, noNullPrototype: true }),
    ),
  }));
  fc.assert(
    fc.property(value, value, (one, two) => {
      const { first, later } = paginate({ one, two });
      assert([first, ...later].every((page) => bytesOf(page) < MAX_REPLY_BYTES - 1_000));
      assert(later.flat().every(({ value }) => value.isWellFormed?.() ?? true));
      assert.deepEqual(assemble(first, later.flat()), { one, two });
    }),
    { seed: 13, numRuns: 100 },
  );
});

Deno.test("a read comes in pages if it names one, and a section is held once all of it was sent", async () => {
  const result_refs = ["a", "b", "c"].map((work_id) => ({
    ...{ work_id, claim_id: "c9", result_id: testSnapshot().assignment.grant_id },
    descriptor: { outputs: [] },
    value: { notes: work_id.repeat(16_000) },
  }));
  const snapshot = testSnapshot({ claims: [{ result_refs }] });
  const everything = await testSession(snapshot).call(READ);
  assert.deepEqual(everything.result_refs, result_refs);
  assert.deepEqual(Object.keys(everything).slice(-3), ["payload", "resume", "result_refs"]);

  const { call, fold } = testSession(snapshot);
  const { page, pages, next, on_later_pages, ...first } = await call(READ, { page: 1 });
  assert.deepEqual([page, pages, on_later_pages], [1, 4, { result_refs: [2, 3, 4] }]);
  assert.match(next, /\{"page":2\}/);
  const [fourth, third] = [await call(READ, { page: 4 }), await call(READ, { page: 3 })];
  assert.deepEqual([fourth.next, "payload" in fold().delivered], [undefined, true]);
  assert(!("result_refs" in fold().delivered));
  const second = await call(READ, { page: 2 });
  await call("work_queue_ask", { question: "Ship?", options: ["yes"] });
  assert("result_refs" in fold().delivered);
  assert.deepEqual(assemble(first, [second, third, fourth].flatMap((p) => p.parts)), everything);
  await refuses(call(READ, { page: 5 }), "intent_invalid", /at most 4/);

  const small = testSession();
  assert.deepEqual(await small.call(READ, { page: 1 }), await small.call(READ));
});
