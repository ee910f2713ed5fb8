import assert from "node:assert/strict";
import { exerciseAnchor } from "../actions/anchor.ts";
import { startGitea } from "../support/gitea.ts";

Deno.test("Gitea keeps an anchor, and serves what is behind it on demand", async () => {
  await using gitea = await startGitea();
  const { url } = await gitea.addRepository();
  assert.deepEqual(await exerciseAnchor({ url, token: gitea.tokens.acme }), {
    hasHistory: false,
    memo: "second",
  });
});
