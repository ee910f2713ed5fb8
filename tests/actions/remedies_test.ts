import assert from "node:assert/strict";
import { nameFailure } from "../../lib/forge/failure.ts";

Deno.test("a pull request that the repository's settings forbid names the setting", () => {
  const refusal = (words: string) =>
    nameFailure(Object.assign(new Error(words), { response: { status: 403 } }), {
      effect: "write",
      what: "POST /pulls",
      token: "token",
    }).message;
  const forbidden = "GitHub Actions is not permitted to create or approve pull requests.";
  assert.match(refusal(forbidden), /Allow GitHub Actions to create and approve.*Settings/);
  assert.doesNotMatch(refusal("Resource not accessible"), /Settings/);
});
