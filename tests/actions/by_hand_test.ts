import assert from "node:assert/strict";
import { join } from "node:path";
import { openQueue } from "../../mod.ts";
import { digestOf } from "../../lib/protocol/canonical.ts";
import { systemClock } from "../../lib/protocol/clock.ts";
import { DISPATCH_GRACE_MS, MAX_WORKER_CHECKS } from "../../lib/protocol/limits.ts";
import { openContext } from "../../lib/api/context.ts";
import { readInput } from "../../lib/actions/runner/files.ts";
import { detachedRun, openRunner } from "../../lib/actions/runner/open.ts";
import { agentStage } from "../../lib/actions/runner/stages.ts";
import { RepriseError } from "../../lib/protocol/errors.ts";
import { takeIn } from "../../lib/run/agent.ts";
import { planOf } from "../../lib/run/plan.ts";
import { COMMIT, pushing } from "../forge/project.ts";
import { testProject } from "../support/project.ts";
import { testSnapshot, testWorker } from "../support/snapshot.ts";
import { finishing, writeOutcome } from "./outcome.ts";

Deno.test("the stages run by hand with no forge, and bad files change nothing", async () => {
  await using project = await testProject();
  const at = (...names: string[]) => join(project.outside, ...names);
  assert.equal((await project.json("dispatch")).stops[0].code, "queue_missing");
  const script = `${COMMIT} await call("push_to_pull_request_branch"); await finish();`;
  project.worker("w", script, pushing());
  await using queue = await openQueue({ dir: project.dir, env: project.env });
  await queue.submit({ worker: "w", id: "a", branch: "topic" });

  const { assignments: [assignment], stops } = await project.json(
    "dispatch",
    "--out",
    at("grants"),
  );
  assert.equal(stops[0].code, "nothing_eligible");
  assert.deepEqual(
    (await project.json("reconcile")).live,
    ["d1"],
    "its runner is not presumed dead",
  );

  const saved = (name: string, text: string) => (Deno.writeTextFileSync(at(name), text), at(name));
  const activating = (path: string) => ["activate", path, "--out", `${path}.out`];
  const unchanged = async (...refusals: Promise<unknown>[]) => {
    await Promise.all(refusals);
    assert.equal((await queue.show("a")).state, "running");
  };
  const head = await project.git("rev-parse", "work-queue");
  const forged = JSON.stringify({ ...assignment, grant_id: "q9-0123456789abcdef" });
  await unchanged(
    project.refused("json_invalid", ...activating(saved("cut", '{"version":4,'))),
    project.refused("version_unsupported", ...activating(saved("old", '{"version":3}'))),
    project.refused("assignment_invalid", ...activating(saved("forged", forged))),
    project.refused(
      "dispatch_state",
      "publish",
      saved("early", JSON.stringify({ assignment })),
      ".",
    ),
  );
  assert.equal(await project.git("rev-parse", "work-queue"), head);

  const edited = `\ufeff${JSON.stringify(assignment, null, 2).replaceAll("\n", "\r\n")}`;
  const { snapshot, activation } = await project.json(...activating(saved("edited", edited)));
  await project.json("agent", snapshot, "--out", at("outcome"));
  const foreign = { "report.json": '{"worker_agent_id":"agent-0"}' };
  await unchanged(
    project.refused("dispatch_state", ...activating(at("grants", "d1.json"))),
    project.refused("input_invalid", "publish", activation, at("typo")),
    project.refused(
      "input_invalid",
      "publish",
      activation,
      writeOutcome(at("x"), finishing(), foreign),
    ),
  );
  const { claims } = await project.json("publish", activation, at("outcome"));
  assert.deepEqual([claims[0].delivery, claims[0].state], ["verified", "done"]);
  assert.equal(await project.git("show", "topic:step1"), "Done");
});

Deno.test("no agent is started once its branch has moved, and that costs no attempt", async () => {
  await using project = await testProject({ config: { policy: { retry: { max_attempts: 1 } } } });
  const at = (name: string) => join(project.outside, name);
  project.worker("w", "note('started');", pushing());
  await using queue = await openQueue({ dir: project.dir, env: project.env });
  await queue.submit({ worker: "w", id: "a", branch: "topic" });
  await project.json("dispatch", "--out", at("grants"));
  const files = await project.json("activate", at("grants/d1.json"), "--out", at("trusted"));
  await project.git("branch", "topic");
  await project.json("agent", files.snapshot, "--out", at("outcome"));
  const { claims } = await project.json("publish", files.activation, at("outcome"));
  assert.deepEqual([claims[0].state, project.notes()], ["queued", []]);
});

Deno.test("Work that is cancelled before its run starts gets no agent, and frees its slot", async () => {
  await using project = await testProject();
  project.worker("w", "");
  await using queue = await openQueue({ dir: project.dir, env: project.env });
  await queue.submit({ worker: "w", id: "a" });
  await project.json("dispatch", "--out", "grants");
  await queue.cancel("a");
  await project.refused("claim_closed", "activate", "grants/d1.json", "--out", "trusted");
  assert.equal((await Array.fromAsync(queue.log())).at(-1).operations[0].type, "Release");
});

Deno.test("reconcile recovers a grant that nobody ran, and grants nothing", async () => {
  await using project = await testProject();
  project.worker("w", "", { "timeout-minutes": 1 });
  const options = { dir: project.dir, env: project.env };
  await using queue = await openQueue(options);
  await queue.submit({ worker: "w", id: "a" });
  const clock = { ...systemClock, now: () => Date.now() - 2 * DISPATCH_GRACE_MS };
  const { ledger } = await openContext({ ...options, clock });
  await ledger.request({
    id: "long ago",
    actor: { role: "dispatcher", id: "tester" },
    kind: "dispatch",
    parameters: { owner: detachedRun("0"), launch: "started" },
  });
  await ledger.close();
  assert.deepEqual(await project.json("reconcile"), { released: ["d1"], settled: [], live: [] });
  assert.equal((await queue.show("a")).state, "queued");
});

Deno.test("an interruption that comes while the agent's stage prepares is not lost", async () => {
  await using project = await testProject();
  const at = (...names: string[]) => join(project.outside, ...names);
  project.worker("w", "await finish();", { checkout: false });
  await project.json("submit", "w");
  await project.json("dispatch", "--out", at("grants"));
  const activated = await project.json("activate", at("grants", "d1.json"), "--out", at("plan"));
  const snapshot = await readInput("snapshot", activated.snapshot);
  await using runner = await openRunner({ dir: project.dir, trust: "agent", onEvent() {} });

  const interrupt = new AbortController();
  const staged = agentStage(runner, snapshot, at("outcome"), interrupt.signal, {
    finished: at("plan", "finished"),
  });
  interrupt.abort();
  const { failure, used } = await staged;
  assert.deepEqual([failure?.detail, used], ["the agent was interrupted", undefined]);
});

Deno.test("a landing can hand on the verdicts of a wrong guess beside those of its real start", async () => {
  await using project = await testProject();
  const definition = digestOf("test");
  const verdicts = Array(2 * MAX_WORKER_CHECKS).fill({ name: "test", definition, passed: true });
  const path = join(project.outside, "verdicts.json");
  const judged = { worker_agent_id: "agent-1", checked: { c1: { verdicts } } };
  Deno.writeTextFileSync(path, JSON.stringify(judged));
  assert.deepEqual(await readInput("verdicts", path), judged);
});

Deno.test("a fault that keeps a return from being examined can be handed on as its rejection", async () => {
  await using project = await testProject();
  const worker = testWorker({});
  const snapshot = testSnapshot({ worker, claims: [{ land: "main" }] });
  const plan = planOf(snapshot, { commit: "a".repeat(40) });
  const examine = () => Promise.reject(new RepriseError("input_resolution", "x".repeat(9_000)));
  const job = { runtime: { clock: systemClock, branches: { examine } } };
  const { finding } = await takeIn(job, plan, { intents: finishing() });

  const path = join(project.outside, "verdicts.json");
  const checked = { c1: { verdicts: [], ...finding } };
  Deno.writeTextFileSync(path, JSON.stringify({ worker_agent_id: "agent-1", checked }));
  assert.equal((await readInput("verdicts", path)).checked.c1.rejection.cause, "input_resolution");
});

Deno.test("a report keeps its usage, whatever cause it gives and whether that is believed", async () => {
  await using project = await testProject();
  project.worker("w", "", { checkout: false });
  await using queue = await openQueue({ dir: project.dir, env: project.env });
  const rejection = { cause: "interrupted" };
  const cases = [
    [{ failure: { cause: "interrupted" } }, "late_bad_luck"],
    [{ failure: { cause: "run_lost" } }, "missing_finish"],
    [{ checked: { c3: { verdicts: [], rejection } } }, "missing_finish"],
  ];
  for (const [index, [said, cause]] of cases.entries()) {
    const id = `w${index}`;
    const at = (name: string) => join(project.outside, id, name);
    await queue.submit({ worker: "w", id });
    await project.json("dispatch", "--out", at("grants"));
    const files = await project.json(
      "activate",
      at(`grants/d${index + 1}.json`),
      "--out",
      at("in"),
    );
    const { worker_agent_id } = (await queue.show(id)).claims[0];
    const report = { worker_agent_id, used: { claims: [{ output_tokens: 5 }] }, ...said };
    const outcome = writeOutcome(at("out"), [], { "report.json": JSON.stringify(report) });
    await project.reprise("publish", files.activation, outcome);
    const [claim] = (await queue.show(id)).claims;
    assert.deepEqual([claim.cause, claim.usage], [cause, { output_tokens: 5 }]);
    await queue.cancel(id);
  }
});
