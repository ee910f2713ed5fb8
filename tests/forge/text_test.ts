import assert from "node:assert/strict";
import * as fc from "fast-check";
import { inertLine, inertMarkdown } from "../../lib/forge/text.ts";

const visible = (text) => text.replaceAll("\u200b", "");

Deno.test("mentions, closing keywords and markers are broken, and read the same", () => {
  const cases = [
    ["@ada, (@org/team) _@ada_ \\@ada", /@\w/],
    ["&#64;ada &#x40;ada &commat;ada f&#105;xes &num;1", /&[#cn]/],
    [
      "Fixes #1 CLOSED: a/b#2 **resolves** GH-3 reopens !4 fix\nhttps://example.com/a/b/issues/5",
      /fix|close|resolve|reopen/i,
    ],
    ["```\nfixes #1 <!-- reprise:output q1 c1 0 -->\n```", /fixes|<!--/],
  ];
  for (const [text, live] of cases) {
    assert.doesNotMatch(inertMarkdown(text), live);
    assert.equal(visible(inertMarkdown(text)), text);
  }
  assert.equal(inertMarkdown("a <!-- hidden"), "a &lt;!-- hidden");
  assert.equal(inertMarkdown("https://example.com/@ada/x"), "https://example.com/%40ada/x");
  assert.equal(inertLine(" @ada\tfixes #1 "), "@\u200bada f\u200bixes #1");
});

Deno.test("ordinary text and plain code are left exactly as they are", () => {
  const texts = [
    "Mail ada@example.com about #12, the fix and its prefix #3. It closes 3 files @ noon.",
    "Run `npm i @octokit/core` (`@types/node` too).",
    "- one\n\n```py\n@cache\ndef f(): return '&#64; <!-- -->'\n```\n\n~~~~\n@a\n~~~\n@b\n~~~~",
  ];
  for (const text of texts) assert.equal(inertMarkdown(text), text);
});

Deno.test("what only looks like code is not spared", () => {
  const texts = [
    "```\n```\n@ada",
    "``` `\n@ada",
    "<div>\n```\n@ada\n```",
    "<pre>\n\n```\n</pre>\n@ada\n```",
    " ```\n```\n@ada\n```",
    "```\n\t```\n@ada",
    "\\` `x` @ada `y`",
    "a `\nb `x @ada`",
    "a | b\n-|-\n `x | @ada`",
    "[a]( `x) @ada `",
    "https://example.com/`x @ada `",
    "`x `` @ada`` `",
    "`fix\0es #1` @\0ada",
  ];
  for (const text of texts) assert.doesNotMatch(inertMarkdown(text), /@ada|fixes/, text);
});

Deno.test("no text outside code keeps a mention or a comment, and no visible character is lost", async () => {
  const piece = fc.constantFrom(
    ..."@ @a a # 1 fixes < !-- & ; \\ * / ( \n \0 reprise: é".split(" "),
    " ",
  );
  await fc.assert(
    fc.property(fc.array(piece, { maxLength: 30, size: "max" }), (pieces) => {
      const inert = inertMarkdown(pieces.join(""));
      assert.doesNotMatch(inert, /(?<![a-z\d])@\w|<!--|&#|\bfixes\s+#1/);
      assert.equal(visible(inert).replaceAll("&lt;", "<"), pieces.join("").replaceAll("\0", ""));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
