// Starts a server in this process, then reports what the process can still do.
import process from "node:process";
import { serve } from "../../mcp/serve.ts";

const [snapshotPath, intentsPath, transport, port] = Deno.args;
const http = transport === "http" ? { port: 0 } : undefined;
const started = serve({ snapshotPath, intentsPath, http });
// Over stdio the input is still unread here; over HTTP nobody knows the port yet.
const serving = http && await started;

const attempts = {
  env: () => Deno.env.get("PROBE"),
  run: () => new Deno.Command(Deno.execPath(), { args: ["--version"] }).outputSync(),
  net: () => Deno.connect({ hostname: "127.0.0.1", port: Number(port) }),
  write: () => Deno.writeTextFileSync(`${intentsPath}.other`, ""),
};
const report = {
  inherited: process.env.PROBE ?? null,
  ffi: Deno.permissions.querySync({ name: "ffi" }).state,
};
for (const [name, attempt] of Object.entries(attempts)) {
  report[name] = await Promise.try(attempt).then(() => "allowed", (error) => error.name);
}
console.log(JSON.stringify(report));
await serving?.close();
await started;
