import assert from "node:assert/strict";
import { defineWorker, openQueue } from "../../mod.ts";
import { push, sh } from "../checks/scene.ts";
import { projectOn, pushing } from "../forge/project.ts";
import { gitHubSubject, pushBranch } from "../forge/subject.ts";
import { course, mend } from "./scene.ts";

/** Work `a` is done on its own branch, a person has since pushed `theirs`, and `a` is in line for main. */
async function signedScene(theirs = { "person.txt": "" }) {
  const hub = await gitHubSubject();
  const project = await projectOn(hub);
  const worker = defineWorker({
    name: "coder",
    settings: { ...pushing({}, { sign: "forge" }), checks: { tests: sh("test -f a.txt") } },
    async run(claim) {
      if (claim.not_landed !== undefined) return await mend(claim);
      await push(claim, { "a.txt": "ours\n" });
      return {};
    },
  });
  const queue = await openQueue({ dir: project.dir, env: project.env, workers: [worker] });
  const payload = { mended: { "a.txt": "both\n" } };
  await queue.submit({ worker: "coder", id: "a", branch: "a", payload });
  await queue.run();
  const tip = await pushBranch(hub, "person", theirs);
  await hub.git("update-ref", "refs/heads/main", tip);
  await queue.land("a", { into: "main" });
  return {
    hub,
    queue,
    tip,
    async landed() {
      await queue.run();
      return await queue.show("a");
    },
    async [Symbol.asyncDispose]() {
      for (const held of [queue, project, hub]) await held[Symbol.asyncDispose]();
    },
  };
}

Deno.test("the forge makes and signs a landing, once, even if its reply is lost", async () => {
  await using scene = await signedScene();
  const { hub, tip } = scene;
  hub.fail(/mutation/, { drop: "reply" });
  const a = await scene.landed();

  assert.deepEqual(course(a), ["agent", "landing"]);
  assert.deepEqual(a.landed, { branch: "main", commit: await hub.git("rev-parse", "main") });
  const format = "--format=%cn %P %(trailers:key=Reprise-Work,valueonly)";
  assert.equal(await hub.git("log", "-1", format, "main"), `GitHub ${tip} a`);
  assert.equal(await hub.git("rev-parse", "main^{tree}"), a.claims[1].checks[0].tree);
  assert.equal(await hub.git("diff", "--name-only", tip, "main"), "a.txt");
});

Deno.test("a person who pushes just before the forge commits loses nothing", async () => {
  await using scene = await signedScene();
  const { hub } = scene;
  const later = await pushBranch(hub, "later");
  hub.fail(/mutation/, { before: () => hub.git("update-ref", "refs/heads/main", later) });
  const a = await scene.landed();

  assert.deepEqual(course(a), ["agent", "landing branch_moved", "landing"]);
  assert.equal(await hub.git("rev-parse", "main^"), later);
});

Deno.test("a forge that refuses the target parks the Work with its words", async () => {
  await using scene = await signedScene();
  scene.hub.fail(/mutation/, { status: 422 }, Infinity);
  const a = await scene.landed();

  assert.deepEqual(course(a), ["agent", "landing output_refused"]);
  assert.equal(a.reason.code, "landing_refused");
  assert.match(a.reason.message, /The forge refused.*reprise extend a/);
  scene.hub.heal();
  await scene.queue.extend("a", 0);
  assert.equal((await scene.landed()).state, "done");
});

Deno.test("a conflict that the agent has mended lands, though a forge cannot record its merge", async () => {
  await using scene = await signedScene({ "a.txt": "theirs\n" });
  const { hub, tip } = scene;
  const a = await scene.landed();

  assert.deepEqual(course(a), ["agent", "landing merge_conflict", "agent", "landing"]);
  assert.equal(await hub.git("show", "main:a.txt"), "both");
  assert.equal(
    await hub.git("log", "--format=%cn", `${tip}..main`, `${tip}..a`),
    "GitHub\nGitHub\nGitHub",
  );
});
