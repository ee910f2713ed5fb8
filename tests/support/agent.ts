/** What the scripted agents of the end-to-end tests start with: the SDK's own client, connected. */
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

export const prompt = await new Response(Deno.stdin.readable).text();
export const identity = Deno.env.get("REPRISE_WORKER_AGENT_ID")!;
export const resumed = Deno.args.includes("--resume");

const config = JSON.parse(await Deno.readTextFile(Deno.env.get("REPRISE_MCP_CONFIG")!));
export const client = new Client({ name: "test-agent", version: "0" });
await client.connect(new StdioClientTransport(config.mcpServers["work-queue"]));

/** Calls a tool, and throws its refusal. */
export async function call(name: string, args = {}) {
  const reply = JSON.parse(JSON.stringify(await client.callTool({ name, arguments: args })));
  if (reply.isError) throw new Error(reply.content[0].text);
  return reply.structuredContent;
}

export const read = (args = {}) => call("work_queue_read", args);
export const finish = (outcome = "completed") => call("work_queue_claim_finish", { outcome });
export const save = (result: object) => call("set_work_queue_result", { result });

/** Leaves a value for the test, which reads it with `notes()`. */
export function note(value: unknown) {
  Deno.writeTextFileSync(Deno.args[0]!, `${JSON.stringify(value)}\n`, { append: true });
}

/** Never returns, as an agent that hangs. */
export const hang = () => new Promise(() => setInterval(() => {}, 1_000));

/** Waits until the test has made the file. */
export async function waitFor(path: string) {
  while (!await Deno.stat(path).catch(() => {})) await new Promise((r) => setTimeout(r, 20));
}

/** Runs `git` in the checkout. */
export function git(...args: string[]) {
  const { success, stdout, stderr } = new Deno.Command("git", { args }).outputSync();
  if (!success) throw new Error(new TextDecoder().decode(stderr));
  return new TextDecoder().decode(stdout).trim();
}
