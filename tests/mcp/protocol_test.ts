import assert from "node:assert/strict";
import { SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/sdk/types.js";
import { MCP_VERSIONS } from "../../mcp/server.ts";
import { activation, TRANSPORTS } from "./support.ts";

const frame = (id, method, params?) => JSON.stringify({ jsonrpc: "2.0", id, method, params });

Deno.test("the server speaks the revisions of MCP that the SDK does", () => {
  assert.deepEqual(MCP_VERSIONS, SUPPORTED_PROTOCOL_VERSIONS);
});

for (const transport of TRANSPORTS) {
  Deno.test(`${transport}: a client gets its revision, or else the newest`, async () => {
    await using run = await activation();
    const hello = { capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const answers = await run.exchange(transport, [
      ...[...MCP_VERSIONS, "2099-01-01"].map((protocolVersion, id) =>
        frame(id, "initialize", { ...hello, protocolVersion })
      ),
      frame("a", "ping"),
      frame("b", "resources/list"),
    ]);
    assert.deepEqual(answers.splice(-2), [
      { jsonrpc: "2.0", id: "a", result: {} },
      { jsonrpc: "2.0", id: "b", error: { code: -32601, message: "Method not found" } },
    ]);
    assert.deepEqual(
      answers.map(({ result }) => result.protocolVersion),
      [...MCP_VERSIONS, MCP_VERSIONS[0]],
    );
  });
}

Deno.test("notifications and responses get no answer, and what is neither gets one", async () => {
  await using run = await activation();
  const answers = await run.exchange("stdio", [
    frame(undefined, "notifications/initialized"),
    frame(undefined, "notifications/cancelled", { requestId: 1 }),
    frame(undefined, "tools/call", { name: "work_queue_claim_finish" }),
    '{"jsonrpc":"2.0","id":1,"result":{}}',
    '{"jsonrpc":"2.0","error":{"code":-32700,"message":"Parse error"}}',
    '{"jsonrpc":"2.0","id":2}',
    '{"jsonrpc":"1.0","id":3,"method":"ping"}',
    frame(null, "ping"),
    frame(4, "ping", []),
    frame(5, "ping"),
  ]);
  assert.deepEqual(
    answers.map(({ id, error }) => [id, error?.code]),
    [[2, -32600], [3, -32600], [null, -32600], [4, -32600], [5, undefined]],
  );
  assert.deepEqual(run.intents(), []);
});
