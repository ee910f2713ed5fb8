import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { activation } from "./support.ts";

const SUITE = "npm:@modelcontextprotocol/conformance@0.1.16";

/**
 * The server declares only tools. The suite's other scenarios need another capability, or call
 * fixture tools of their own; `tools-call-error` passes on the refusal of its unknown tool.
 */
const SCENARIOS = [
  "server-initialize",
  "ping",
  "tools-list",
  "tools-call-error",
  "dns-rebinding-protection",
];

Deno.test("the official conformance suite passes over HTTP", async (t) => {
  await using run = await activation();
  const { url, authorization } = await run.listen();
  // The suite cannot send a secret. This adds one, and passes the Host and Origin on unchanged.
  await using proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization };
    incoming.pipe(request(url, { method: incoming.method, headers, agent: false }, (reply) => {
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    }));
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const target = `http://127.0.0.1:${proxy.address().port}/mcp`;

  for (const scenario of SCENARIOS) {
    await t.step(scenario, async () => {
      const { code, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
        args: [
          "run",
          "-A",
          "--no-config",
          SUITE,
          "server",
          "--url",
          target,
          "--scenario",
          scenario,
        ],
        cwd: run.dir,
        env: { NO_COLOR: "1" },
      }).output();
      const output = await new Blob([stdout, stderr]).text();
      assert.equal(code, 0, output);
      assert.match(output, /Passed: ([1-9]\d*)\/\1, 0 failed/);
    });
  }
});
