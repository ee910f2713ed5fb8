import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { anchorsOf, linksOf } from "../examples/links/markdown.ts";
import { shellWord } from "../lib/protocol/text.ts";
import { EMPTY_CHAIN, logicalDigest } from "../lib/queue/chain.ts";
import { decodeLine } from "../lib/queue/line.ts";
import { replayCommit } from "../lib/queue/rules.ts";
import { EMPTY_STATE, Layer } from "../lib/queue/state/layer.ts";
import { REPRISE, ROOT, testProject } from "./support/project.ts";

const read = (path: string) => Deno.readTextFileSync(join(ROOT, path));
const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true }).filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

Deno.test("the tutorial prints what it says it does", async () => {
  await using p = await testProject();
  let [script, expected] = [
    `reprise() { ${REPRISE.map(shellWord).join(" ")} "$@"; }\nexec 2>&1\n`,
    "",
  ];
  for (
    const [, file, language, body] of read("docs/tutorial.md").matchAll(
      /(?:`(\S+)`:\n\n)?```(\w+)\n([^]*?)```/g,
    )
  ) {
    if (language !== "console") script += `printf %s ${shellWord(body)} > ${file}\n`;
    for (const line of language === "console" ? body.trimEnd().split("\n") : []) {
      if (line.startsWith("$ ")) script += `${line.slice(2)}\n`;
      else expected += `${line}\n`;
    }
  }
  const { stdout } = await new Deno.Command("sh", {
    args: ["-c", script],
    cwd: p.outside,
    env: p.env,
    clearEnv: true,
  }).output();
  const printed = new TextDecoder().decode(stdout).replace(/q\d+-[0-9a-f]{16}|[0-9a-f]{64}/g, "…");
  assert.equal(printed, expected);
});

Deno.test("every link of the manual leads somewhere, and the README lists every page", () => {
  const broken = PAGES.flatMap((page) =>
    linksOf(read(page)).filter(({ target }) => {
      const [file, anchor] = target.split("#");
      const path = file === "" ? page : join(dirname(page), file);
      if (target.startsWith("https:")) return false;
      return !existsSync(join(ROOT, path)) ||
        anchor !== undefined && !anchorsOf(read(path)).has(anchor);
    }).map(({ line, target }) => `${page}:${line}: ${target}`)
  );
  assert.deepEqual(broken, []);
  assert.deepEqual(PAGES.slice(1).filter((page) => !read("README.md").includes(`(${page})`)), []);
});

Deno.test("every test that the guarantees name exists", () => {
  const cited = [...read("docs/internals/guarantees.md").matchAll(/`([\w/]+)` “([^”]+)”/g)];
  assert.ok(cited.length > 60);
  const missing = cited.filter(([, file, name]) => {
    const path = file.includes("/") ? `tests/${file}_test.ts` : `fixtures/scenarios/${file}.json`;
    return !read(path).includes(name);
  });
  assert.deepEqual(missing.map(([citation]) => citation), []);
});

Deno.test("the lines that the protocol page shows are a valid ledger", () => {
  const lines = read("docs/internals/protocol.md").match(/^\{"actor"(?!.*"Checkpoint").*/gm)!;
  const state = new Layer(EMPTY_STATE);
  const chain = lines.reduce(
    (chain, line) =>
      replayCommit(state, chain, { commit: decodeLine(line), line, parts: new Map() }),
    EMPTY_CHAIN,
  );
  assert.equal(chain.commits, 6);
  assert.notEqual(logicalDigest(state), logicalDigest(EMPTY_STATE));
});
