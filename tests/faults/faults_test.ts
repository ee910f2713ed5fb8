/** A seeded slice of the faults that `deno task stress` injects. */
import assert from "node:assert/strict";
import { SCENES } from "./scenes.ts";
import { sample, sweep } from "./sweep.ts";

for (const [seed, name] of Object.keys(SCENES).entries()) {
  Deno.test(`one fault in ${name} costs no attempt and loses nothing`, async () => {
    const { possible, played, struck, failures } = await sweep(name, sample(seed, 3));
    assert.deepEqual(failures, []);
    // A call that depends on timing, such as a poll, may not be made in every run.
    assert.ok(possible > 20 && struck >= played / 2, `${struck} of ${played} of ${possible}`);
  });
}

Deno.test("a fault in the tools' own look at a checkout costs no attempt", async () => {
  const inTools = (faults) =>
    faults.filter(({ call }) => /^\w+ at lib\/outputs\/push\/inspect\/checkout/.test(call));
  const { struck, failures } = await sweep("a push to this repository", inTools);
  assert.deepEqual(failures, []);
  assert.ok(struck > 0);
});
