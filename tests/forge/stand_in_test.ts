import assert from "node:assert/strict";
import { githubStandIn } from "../support/github.ts";

Deno.test("the stand-in fails a test whose request GitHub does not describe", async () => {
  const hub = await githubStandIn();
  const send = async (method, path, body?) => {
    const init = {
      method,
      headers: { authorization: `token ${hub.token}` },
      body: JSON.stringify(body),
    };
    const response = await fetch(`${hub.settings.api_url}/repos/acme/site${path}`, init);
    await response.text();
    return response.status;
  };
  assert.equal(await send("POST", "/issues", { title: "Fine" }), 201);
  assert.deepEqual(hub.violations, []);
  await send("POST", "/issues", { body: "No title" });
  await send("POST", "/issues", { title: "Typo", lables: [] });
  await send("GET", "/issues?state=every");
  await send("GET", "/issues?limit=5");
  hub.issues[0].title = 7;
  await send("GET", "/issues/1");
  const causes = [
    /property 'title'/,
    /lables is unknown/,
    /state must be equal/,
    /limit is not/,
    /reply\/title/,
  ];
  causes.forEach((cause, index) => assert.match(hub.violations[index], cause));
  await assert.rejects(hub.close(), /misused/);
});
