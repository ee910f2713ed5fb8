import assert from "node:assert/strict";
import { installExample } from "../../examples/install.ts";
import { fix, RULES } from "../../examples/linter_factory/rules.ts";
import { testProject } from "../support/project.ts";

Deno.test("the linter factory fixes each rule on its own branch, and reports on all", async () => {
  const files = { "a.md": "# A #\n\n\n\n\nText\n", "docs/b.md": "## B ##\r\n" };
  await using project = await testProject({ files });
  installExample("linter_factory", project.dir);
  await project.json("submit", "lint-factory", "--id", "lint", "--payload", '{"files":1}');
  await project.json("run");

  assert.deepEqual((await project.json("show", "lint/report")).result, {
    lines: 5,
    rules: [
      { rule: "blank-lines", branch: "reprise/lint/blank-lines", files: 1, lines: 3 },
      { rule: "closed-heading", branch: "reprise/lint/closed-heading", files: 2, lines: 2 },
      { rule: "heading-space", files: 0, lines: 0 },
    ],
  });
  const show = (rule: string, path: string) => project.git("show", `reprise/lint/${rule}:${path}`);
  assert.equal(await show("closed-heading", "a.md"), "# A\n\n\n\n\nText");
  assert.equal(await show("closed-heading", "docs/b.md"), "## B");
  assert.equal(await show("blank-lines", "a.md"), "# A #\n\nText");
  assert.equal(await project.git("rev-list", "--count", "main..reprise/lint/closed-heading"), "2");
});

Deno.test("the example's rules leave code, front matter and line ends alone", () => {
  const kept = "---\n#  key #\n---\n```\n#  a #\n\n\n```\n    code\n\n\n    more\n# C#";
  for (const rule of Object.values(RULES)) {
    assert.deepEqual(fix(rule, kept), { text: kept, lines: 0 });
  }
  assert.equal(fix(RULES["heading-space"]!, "#   A\r\nb").text, "# A\r\nb");
});
