import assert from "node:assert/strict";
import { request } from "node:http";
import { fileURLToPath } from "node:url";
import { bearerSecret } from "../../mcp/secret.ts";
import { serve } from "../../mcp/serve.ts";
import { FINISH, refuses } from "../outputs/support.ts";
import { activation, callFrame, JSON_HEADERS, TRANSPORTS } from "./support.ts";

for (const transport of TRANSPORTS) {
  Deno.test(`${transport}: the server gives up its permissions before any request`, async () => {
    await using run = await activation();
    using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    const probe = fileURLToPath(new URL("permissions_probe.ts", import.meta.url));
    const { stdout, code } = await new Deno.Command(Deno.execPath(), {
      args: [
        "run",
        "-A",
        probe,
        run.snapshotPath,
        run.intentsPath,
        transport,
        `${listener.addr.port}`,
      ],
      env: { PROBE: "set" },
      stdin: "null",
      stderr: "inherit",
    }).output();
    assert.equal(code, 0);
    assert.deepEqual(JSON.parse(new TextDecoder().decode(stdout)), {
      inherited: null,
      ffi: "prompt",
      env: "NotCapable",
      run: "NotCapable",
      net: "NotCapable",
      write: "NotCapable",
    });
  });
}

Deno.test("HTTP needs the secret, and its own Host and Origin", async () => {
  await using run = await activation();
  const { url, authorization } = await run.listen();
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
  assert.equal((await Deno.stat(run.secretPath)).mode & 0o777, 0o600);
  // Unlike `fetch`, this client sends the Host that it is given.
  const status = (headers, { method = "POST", path = "/mcp" } = {}) =>
    new Promise((resolve, reject) => {
      const options = { method, path, agent: false, headers: { ...JSON_HEADERS, ...headers } };
      request(url, options, (reply) => reply.resume().on("end", () => resolve(reply.statusCode)))
        .on("error", reject).end(method === "POST" ? callFrame(1, FINISH) : undefined);
    });
  assert.equal(await status({}), 401);
  assert.equal(await status({ authorization: `${authorization}x` }), 401);
  for (const origin of ["https://example.test", "http://localhost.example.test", "null"]) {
    assert.equal(await status({ authorization, origin }), 403);
  }
  assert.equal(await status({ authorization, host: "example.test" }), 403);
  assert.equal(await status({ authorization }, { path: "/" }), 404);
  assert.equal(await status({ authorization }, { method: "GET" }), 405);
  assert.deepEqual(run.intents(), []);
  assert.equal(await status({ authorization, origin: "http://localhost:3000" }), 200);
  assert.equal(run.claims()[0].outcome, "completed");
});

Deno.test("a server does not start from a wrong snapshot or a weak secret", async () => {
  await using run = await activation();
  for (
    const [text, code] of [
      ["{", "json_invalid"],
      ['{"version":3}', "version_unsupported"],
      ['{"version":4}', "input_invalid"],
    ]
  ) {
    await Deno.writeTextFile(run.snapshotPath, text);
    await refuses(serve(run), code, /snapshot\.json/);
  }
  await refuses(() => bearerSecret({ secret: "short" }), "input_invalid");
  await Deno.writeTextFile(run.secretPath, "\ufeff0123456789abcdef\r\n");
  assert.equal(bearerSecret({ secretFile: run.secretPath }), "0123456789abcdef");
});
