import assert from "node:assert/strict";
import * as fc from "fast-check";
import { preview } from "../../lib/cli/format.ts";
import { endOf, nextBoundary, shortened, startOf } from "../../lib/protocol/cut.ts";
import { parseJson } from "../../lib/protocol/parse.ts";
import { toDetail } from "../../lib/protocol/text.ts";

const texts = fc.string({ unit: fc.constantFrom("a", "é", "€", "🙂"), maxLength: 12 });

Deno.test("a cut keeps as much as fits, in whole characters", () => {
  fc.assert(
    fc.property(texts, fc.integer({ min: 1, max: 26 }), (text, max) => {
      const [start, end, short] = [startOf, endOf, shortened].map((cut) => cut(text, max));
      assert.ok(text.startsWith(start) && text.endsWith(end));
      assert.equal(short === text, text.length <= max);
      for (const part of [start, end, short]) {
        assert.ok(part.isWellFormed() && part.length <= max);
        assert.ok(part.length >= Math.min(text.length, max - 1));
      }
    }),
    { seed: 12 },
  );
  assert.equal(endOf("abc", 0), "");
});

Deno.test("both sides of a boundary are UTF-8", () => {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  fc.assert(
    fc.property(texts, fc.nat(48), (text, offset) => {
      const bytes = new TextEncoder().encode(text);
      const at = nextBoundary(bytes, offset);
      assert.equal(decoder.decode(bytes.slice(0, at)) + decoder.decode(bytes.slice(at)), text);
      assert.ok(at >= offset && at <= offset + 3);
    }),
    { seed: 12 },
  );
});

Deno.test("details, previews and errors show no broken character", () => {
  for (const text of ["🙂".repeat(400), `a${"🙂".repeat(400)}`]) {
    assert.match(toDetail(text), /^a?(🙂)+…$/u);
    assert.match(preview(text, 20), /^"a?(🙂)+…$/u);
    assert.throws(() => parseJson(`{"${text}":1,"${text}":2}`, "x"), /the key "a?(🙂)+" appears/u);
  }
});
