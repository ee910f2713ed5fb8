import assert from "node:assert/strict";
import { Ajv } from "ajv";
import * as fc from "fast-check";
import { AJV_OPTIONS, keyOf } from "../../lib/protocol/validate.ts";
import { precompile, SERVER_SCHEMAS } from "../../scripts/precompile.ts";

const anyMember = fc.oneof(
  fc.jsonValue({ maxDepth: 1 }),
  fc.constantFrom("yielded", "a".repeat(40), "😀".repeat(128), "😀".repeat(129), ["yes", "no"]),
);

Deno.test("a validator that was compiled ahead says what Ajv says", () => {
  const precompiled = new Function(`return ${precompile(SERVER_SCHEMAS)}`)();
  const verdicts = new Set<boolean>();
  for (const schema of SERVER_SCHEMAS) {
    const [ahead, now] = [precompiled[keyOf(schema)](), new Ajv(AJV_OPTIONS).compile(schema)];
    const keys = Object.keys(schema.properties ?? {});
    const fields = Object.fromEntries(keys.map((key) => [key, anyMember]));
    const property = fc.property(
      fc.oneof(anyMember, fc.record(fields, { requiredKeys: [] })),
      (value) => {
        verdicts.add(now(value));
        assert.deepEqual([ahead(value), ahead.errors], [now(value), now.errors]);
      },
    );
    fc.assert(property, { seed: 18, numRuns: 200 });
  }
  assert.equal(verdicts.size, 2);
});
