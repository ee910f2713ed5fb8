import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { tidied } from "../../examples/tidy/whitespace.ts";
import { ROOT, testProject } from "../support/project.ts";

Deno.test("tidying leaves whitespace that has a meaning", () => {
  const cases: [path: string, before: string, after?: string][] = [
    ["a.ts", "a; \t\n  \nb;", "a;\n\nb;\n"],
    ["a.css", "a {} \r\nb {}", "a {}\r\nb {}\r\n"],
    ["a.ts", "`a \n`; ", "`a \n`; \n"],
    ["a.py", '"""a \n"""\n'],
    ["a.c", "// a \\ \nb;\n"],
    ["a.md", "a \nb  \n```\nc \n```\n    d \ne \n", "a\nb  \n```\nc \n```\n    d \ne\n"],
    ["a.patch", "a \n "],
    ["a.json", "a\0 "],
    ["empty.py", ""],
  ];
  for (const [path, before, after = before] of cases) {
    assert.equal(tidied(path, before), after);
    assert.equal(tidied(path, after), after);
  }
});

Deno.test("the tidy example leaves a branch to review, over several yields", async () => {
  const untidy = ["a.md", "src/b.ts", "src/é.py"];
  const spared = ["vendor/c.js", "made.js", ".github/d.md"];
  const files = Object.fromEntries([...untidy, ...spared].map((path) => [path, "é \nlast"]));
  await using p = await testProject({
    files: { ...files, ".gitattributes": "made.js linguist-generated\n" },
  });
  for (const [from, to = from] of [["agent.ts"], ["tidy"], ["tidy/tidy.md", "tidy.md"]]) {
    cpSync(join(ROOT, "examples", from!), join(p.dir, ".reprise/workers", to!), {
      recursive: true,
    });
  }
  await p.json("submit", "tidy", "--id", "job", "--branch", "tidy", "--payload", '{"files":2}');
  const { code, stdout, stderr } = await p.reprise("run");
  assert.equal(code, 0, stdout + stderr);
  const { state, claims, result } = await p.json("show", "job");
  assert.deepEqual([state, claims.length, result], ["done", 2, undefined]);
  const changed = await p.git("-c", "core.quotePath=false", "diff", "--name-only", "main", "tidy");
  assert.deepEqual(changed.split("\n"), untidy);
  assert.equal(await p.git("show", "tidy:a.md"), "é\nlast");
  assert.equal(await p.git("rev-list", "--count", "main..tidy"), "2");
});
