import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { until } from "../support/project.ts";
import { endings, logOf, scene } from "./scene.ts";

const AGENT = fileURLToPath(new URL("acp_agent.ts", import.meta.url));

async function started(
  manner: string,
  command = [Deno.execPath(), "run", "-A", "--no-config", AGENT],
  more: object = { sandbox: false },
) {
  const s = await scene({ engine: { command: [...command, manner], protocol: "acp" }, ...more });
  await s.submit();
  return s;
}

async function diagnose(p) {
  const { checks } = JSON.parse((await p.reprise("doctor", "--json")).stdout);
  assert.ok(!existsSync(join(p.outside, "undefined")), "a dry run has no log to write");
  return checks.filter(({ name }) => name === "worker w");
}

Deno.test("an agent goes on in its session after a gate, and its steps and usage are kept", async () => {
  await using s = await started("plain");
  assert.equal((await s.run()).state, "waiting");
  await s.queue.answer("g1", "yes");
  const work = await s.run();
  assert.deepEqual(endings(work), ["completed"]);
  assert.deepEqual(work.usage, { input_tokens: 20, output_tokens: 4, cost_usd: 0.75 });
  const { steps } = await s.queue.transcript("a");
  assert.deepEqual(steps.filter(({ kind }) => kind !== "output"), [
    { kind: "said", text: "Let me ask." },
    { kind: "call", tool: "shell", text: "ask" },
    { kind: "result", text: "allow_once" },
  ]);
  assert.match(logOf(work.claims[0]), /starting/);
});

Deno.test("an agent that cannot load its session is replaced, and no attempt is spent", async () => {
  await using s = await started("forgetful");
  await s.run();
  await s.queue.answer("g1", "yes");
  const work = await s.run();
  assert.deepEqual([...endings(work), work.attempts], ["replaced", "completed", 0]);
});

Deno.test("an agent is asked to stop before it is killed", async () => {
  await using s = await started("endless");
  const stop = new AbortController();
  const running = s.run({ signal: stop.signal });
  await until(async () => (await s.queue.transcript("a")).steps.some(({ tool }) => tool));
  stop.abort();
  const work = await running;
  assert.deepEqual(endings(work), ["interrupted"]);
  assert.match(logOf(work.claims[0]), /Stopping\.[^]*"cancelled"/);
});

Deno.test("an agent at its limit waits, and doctor opens a session in its sandbox", async () => {
  await using s = await started("limited", undefined, { sandbox: { read: [AGENT] } });
  const findings = async () => (await diagnose(s.p)).map(({ message }) => message);
  assert.deepEqual(await findings(), ["it can run"]);
  const { state, attempts, reason } = await s.run();
  assert.deepEqual([state, attempts, reason.code], ["waiting", 0, "worker_held"]);

  const command = [Deno.execPath(), "run", "-A", "--no-config", AGENT, "stranger"];
  s.p.worker("w", "", { engine: { command, protocol: "acp" }, sandbox: { read: [AGENT] } });
  assert.match((await findings())[0], /failed: Log in first/);
  s.p.worker("w", "", { engine: { command: ["sh", AGENT], protocol: "acp" } });
  assert.match((await findings())[0], /w.md: sh exited with status \d+: .*acp_agent.ts/);
});

Deno.test("an agent with no login, and a program that is no agent, cost no Claim", async () => {
  await using s = await started("stranger");
  await assert.rejects(s.run(), { message: /w.md: .*Log in first/, hint: /no Claim was spent/ });
  await using other = await started("hello", ["echo"]);
  await assert.rejects(other.run(), { message: /w.md: echo exited before it answered/ });
  for (const { queue } of [s, other]) assert.deepEqual((await queue.show("a")).claims, []);
});

Deno.test("a run tries out only a worker that has Work, and does so once", async () => {
  const counted = ["sh", "-c", 'echo >>"$0"; exec "$@"'];
  await using s = await scene({});
  const starts = (name: string) => join(s.p.outside, name);
  for (const name of ["w", "idle"]) {
    const command = [...counted, starts(name), Deno.execPath(), "run", "-A", "--no-config", AGENT];
    s.p.worker(name, "", { engine: { command, protocol: "acp" }, sandbox: false });
  }
  await s.queue.submitAll(["a", "b"].map((id) => ({ worker: "w", id })));
  await s.run({ jobs: 1 });
  assert.deepEqual([Deno.readTextFileSync(starts("w")), existsSync(starts("idle"))], [
    "\n\n\n",
    false,
  ]);
});
