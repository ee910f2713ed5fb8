// Commits one line. Under Reprise it also reads its Claim, stages the push, and finishes.
import { execFileSync, spawn } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

function commit() {
  appendFileSync("src/0/0.ts", "// One more line\n");
  execFileSync("git", ["add", "--all"]);
  execFileSync("git", ["commit", "--quiet", "--message", "Add a line"]);
}

/** It speaks MCP by hand, so that the time a client library takes to load is not counted. */
async function activation(config, activations) {
  const { command, args } = JSON.parse(readFileSync(config)).mcpServers["work-queue"];
  const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = (message) =>
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;
  async function request(method, params) {
    send({ id: id++, method, params });
    const { result, error } = JSON.parse((await replies.next()).value);
    if (error || result.isError) throw new Error(JSON.stringify(error ?? result));
    return result.structuredContent;
  }
  const call = (name, args = {}) => request("tools/call", { name, arguments: args });

  const clientInfo = { name: "bench", version: "1" };
  await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  const claim = await call("work_queue_read");
  commit();
  await call("push_to_pull_request_branch");
  const outcome = claim.activation < activations ? "yielded" : "completed";
  await call("work_queue_claim_finish", { outcome });
  server.stdin.end();
}

const { REPRISE_MCP_CONFIG } = process.env;
if (REPRISE_MCP_CONFIG) await activation(REPRISE_MCP_CONFIG, Number(process.argv[2]));
else commit();
