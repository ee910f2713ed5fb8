import assert from "node:assert/strict";
import { join } from "node:path";
import { install } from "../../lib/actions/compiler/steps.ts";
import { sha256 } from "../../lib/protocol/canonical.ts";
import { VERSION } from "../../lib/protocol/version.ts";
import { GIT_ENV, tempDir, tempRepository } from "../support/git.ts";

/** Runs the workflows' install step as a runner would, and returns its status and what it said. */
async function installWith(variables: Record<string, string>, cwd?: string) {
  await using temp = await tempDir();
  const { code, stdout, stderr } = await new Deno.Command("bash", {
    args: ["--noprofile", "--norc", "-eo", "pipefail", "-c", install({}).run],
    cwd,
    clearEnv: true,
    env: {
      ...GIT_ENV,
      PATH: `${join(Deno.execPath(), "..")}:/usr/bin:/bin`,
      HOME: temp.dir,
      DENO_NO_UPDATE_CHECK: "1",
      RUNNER_TEMP: temp.dir,
      GITHUB_PATH: join(temp.dir, "path"),
      VERSION,
      ...variables,
    },
  }).output();
  return `${code} ${new TextDecoder().decode(stdout)}${new TextDecoder().decode(stderr)}`.trim();
}

Deno.test("a download is run only if it has the pinned checksum, and must be the pinned version", async () => {
  const program = `#!/bin/sh\necho ${VERSION}\n`;
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response(program),
  );
  const pin = {
    BINARY_URL: `http://127.0.0.1:${server.addr.port}/`,
    BINARY_SHA256: sha256(program),
  };
  assert.equal(await installWith(pin), "0");
  assert.match(await installWith({ ...pin, BINARY_SHA256: sha256("") }), /^1 .*pinned checksum/);
  assert.match(await installWith({ ...pin, BINARY_SHA256: "" }), /^1 .*REPRISE_BINARY_SHA256/);
  assert.match(
    await installWith({ ...pin, VERSION: "0.0.0" }),
    /^1 .*compiled for Reprise 0\.0\.0/,
  );
});

Deno.test("a source is built from its named commit only", async () => {
  await using source = await tempRepository();
  const commit = await source.commit({ "deno.json": "{}", "cli.ts": `console.log("${VERSION}")` });
  await source.commit({ "cli.ts": "console.log('later')" });
  await source.git("config", "uploadpack.allowFilter", "true");
  assert.equal(await installWith({ SOURCE: `file://${source.dir}#${commit}` }), "0");
  assert.match(await installWith({ SOURCE: `file://${source.dir}#main` }), /^1 .*whole commit id/);
});

Deno.test("of a source, neither the tests nor a library that no command imports are fetched", async () => {
  await using source = await tempRepository();
  const commit = await source.commit({
    "deno.json": "{}",
    "cli.ts": `import "./lib/version.ts"; if (Deno.args[0] === "ui") await import("./lib/ui.ts");`,
    // Nothing locks this library, so Deno would refuse to start if it looked at it.
    "lib/ui.ts": 'import "npm:commander@15.1.0";',
    "lib/version.ts": `console.log("${VERSION}")`,
    "tests/a_test.ts": "// The server cannot send this file.",
  });
  await source.git("config", "uploadpack.allowFilter", "true");
  const blob = await source.git("rev-parse", "HEAD:tests/a_test.ts");
  Deno.removeSync(join(source.gitDir, "objects", blob.slice(0, 2), blob.slice(2)));
  assert.equal(await installWith({ SOURCE: `file://${source.dir}#${commit}` }), "0");
});

Deno.test("the repository's own bundle is run only if it has the pinned checksum", async () => {
  await using repository = await tempRepository();
  const program = `console.log("${VERSION}")`;
  const pin = { BUNDLE_SHA256: sha256(program) };
  assert.match(await installWith(pin, repository.dir), /^1 .*Commit \.reprise/);
  Deno.mkdirSync(join(repository.dir, ".reprise/bundle"), { recursive: true });
  Deno.writeTextFileSync(join(repository.dir, ".reprise/bundle/reprise.js"), program);
  assert.equal(await installWith(pin, repository.dir), "0");
  assert.match(await installWith({ BUNDLE_SHA256: sha256("") }, repository.dir), /pinned checksum/);
});
