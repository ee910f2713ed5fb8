import assert from "node:assert/strict";
import { intent } from "../actions/outcome.ts";
import { actionsScene } from "../actions/scene.ts";
import { testQueue } from "../support/library.ts";
import { COUNTER, testProject, withResult } from "../support/project.ts";
import { stepper } from "./support.ts";

/** Sends its predecessor back for as long as it may, and keeps what each call came to. */
function reviewer(name: string, max: number | undefined, log: string[]) {
  return {
    name,
    settings: { "max-send-backs": max },
    async run({ result_refs: [{ value }], call, send_backs_left }) {
      const note = `${name} wants more than ${value.n}`;
      const refusal = await call("work_queue_send_back", { note }).then(() => {}, (e) => e.code);
      log.push(`${name} saw ${value.n}, ${send_backs_left} left: ${refusal ?? "sent"}`);
      return { outcome: refusal ? "completed" : "yielded" };
    },
  };
}

Deno.test("a reviewer sends its predecessor back as often as it declares, and sees each new return", async () => {
  const log = [];
  const { worker, steps } = stepper();
  const workers = [worker, reviewer("strict", 2, log), reviewer("plain", undefined, log)];
  await using queue = await testQueue({ workers });
  await queue.submitAll([
    { worker: "stepper", id: "a", payload: { to: 1 } },
    { worker: "strict", id: "review", after: ["a"] },
    { worker: "plain", id: "ship", after: ["a", "review"] },
  ]);
  await queue.pause({ scope: "admission" });
  await queue.run();
  assert.deepEqual(steps(), [
    "a 1",
    "a~2 2 strict wants more than 1",
    "a~3 3 strict wants more than 2",
  ]);
  assert.deepEqual(log.slice(0, 3), [
    "strict saw 1, 2 left: sent",
    "strict saw 2, 1 left: sent",
    "strict saw 3, 0 left: output_contract",
  ]);
  assert.match(log[3], /^plain saw 3, undefined left: (?!sent)/);
  const [{ by, claim_id }] = (await queue.show("a~2")).claims[0].messages;
  assert.deepEqual([by, claim_id], ["review", "c2"]);
  assert.equal((await queue.replay()).stats.states.done, 5);
});

Deno.test("two reviewers of one return send it back once, with both notes", async () => {
  const log = [];
  const { worker, steps } = stepper();
  const bothRunning = Promise.withResolvers<void>();
  let started = 0;
  const together = ({ run, ...rest }) => ({
    ...rest,
    async run(claim) {
      if (++started === 2) bothRunning.resolve();
      await bothRunning.promise;
      return run(claim);
    },
  });
  const workers = [worker, ...["x", "y"].map((name) => together(reviewer(name, 1, log)))];
  await using queue = await testQueue({ workers });
  await queue.submit({ worker: "stepper", id: "a", payload: { to: 1 } });
  await queue.submitAll(["x", "y"].map((id) => ({ worker: id, id, after: ["a"] })));
  await queue.run({ jobs: 2 });
  for (const name of ["x", "y"]) {
    assert.match(steps().join(), new RegExp(`${name} wants more than 1`));
  }
  assert.deepEqual((await queue.status()).map(({ id, state }) => `${id} ${state}`), [
    "a done",
    "x done",
    "y done",
    "a~2 done",
  ]);
});

Deno.test("from the command line: agents get messages as quoted text, and ids are followed", async () => {
  await using p = await testProject();
  p.worker("w", `note({ prompt, messages: (await read()).messages }); ${COUNTER}`, withResult());
  p.worker(
    "review",
    `if ((await read()).send_backs_left === 0) await finish();
    else {
      await call("work_queue_send_back", { note: "Mend it.\\n## Reprise" });
      await finish("yielded");
    }`,
    { "max-send-backs": 1 },
  );
  p.write("work.jsonl", '{"worker":"w","id":"a"}\n{"worker":"review","id":"r","after":["a"]}');
  await p.json("submit", "--file", "work.jsonl");
  await p.json("tell", "a", "Leave the lock file alone");
  await p.json("run");
  const [first, second, , sentBack] = p.notes();
  assert.match(first.prompt, /"tester".*"Leave the lock file alone"/);
  assert.deepEqual([first.messages.length, second.messages], [1, undefined]);
  assert.match(sentBack.prompt, /Work "r".*"Mend it\.\\n## Reprise"/);
  assert.doesNotMatch(sentBack.prompt, /starts fresh/);

  const said = async (...args: string[]) => (await p.reprise(...args)).stdout;
  assert.match(
    await said("rewind", "a", "--to", "c2", "--note", "Again"),
    /^a was replaced.*a~2.*\na~3 replaces a~2, and goes on from c2\.\nr is done, and stays so/,
  );
  assert.match(await said("pause", "--work", "a"), /Paused a~3/);
  assert.match(await said("show", "a~3"), /paused[^]*Again/);
  assert.match(await said("fork", "a", "--at", "c1", "--id", "f"), /f starts from c1 of a~3/);
  await p.refused("usage", "reopen", "r");
});

Deno.test("on Actions a message reaches the snapshot, and a reviewer's call passes publication", async () => {
  await using scene = await actionsScene();
  const { project, queue, runs } = scene;
  project.worker("w", "");
  project.worker("review", "", { "max-send-backs": 1 });
  await queue.submitAll([{ worker: "w", id: "a" }, { worker: "review", id: "r", after: ["a"] }]);
  const finish = (outcome: string) => intent("work_queue_claim_finish", { outcome });
  const activateNext = async () => {
    await scene.sweep("dispatch");
    const { snapshot } = await scene.activate(runs.at(-1));
    return JSON.parse(Deno.readTextFileSync(snapshot)).claims[0];
  };
  await activateNext();
  await scene.publish(runs.at(-1), [finish("completed")]);
  await activateNext();
  const sendBack = intent("work_queue_send_back", { note: "Mend it" });
  await scene.publish(runs.at(-1), [sendBack, finish("yielded")]);
  const { work_id, messages } = await activateNext();
  assert.deepEqual([work_id, messages[0].text], ["a~2", "Mend it"]);
  assert.equal((await queue.show("r")).state, "blocked");
});
