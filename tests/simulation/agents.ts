/** Four workers, whose agents follow the steps in their payload unless a fault strikes them. */
import { reopening } from "../../lib/outputs/staged.ts";
import { functionLauncher } from "../../lib/run/launchers/function.ts";
import type { Launch, Launcher } from "../../lib/run/launchers/port.ts";
import { describeWorker } from "../../lib/workers/worker.ts";
import { CHECKS } from "./checks.ts";
import { ENGINES, refusalOf, RELAY, TOKENS_PER_RUN } from "./engines.ts";
import { Process } from "./machine.ts";
import type { Observer } from "./observer.ts";
import { PUSH } from "./outside.ts";
import type { Random } from "./random.ts";
import { MINUTE_MS, SECOND_MS } from "./world.ts";

const result = {
  schema: { type: "object", properties: { n: { type: "integer" }, by: { type: "string" } } },
};
const common = { "timeout-minutes": 2, "max-activations": 8 };
const comments = { "add-comment": { max: 2, target: 1 } };
const tools = { "work-queue": { result } };

const pushes = { ...comments, "push-to-pull-request-branch": null };
/** Two revisions of one contract, as when the machines' worker files differ. */
const CODERS = ["Old.", "New."].map((prompt) =>
  describeWorker("coder", { ...common, tools, checks: CHECKS, "safe-outputs": pushes }, prompt, {
    resumable: true,
  })
);
const RELAYED = describeWorker(
  RELAY,
  { ...common, tools, checks: CHECKS, "safe-outputs": pushes },
  "",
  { resumable: true, engines: ENGINES },
);
const BATCH = describeWorker(
  "batch",
  { ...common, tools, checkout: false, "max-claims": 3, pool: "side", "safe-outputs": comments },
  "",
  { resumable: false },
);
/** A function is given its launch's signal, and finds its simulated process by that. */
const functionRuns = new WeakMap();
const handler = (claim) => functionRuns.get(claim.signal)(claim);
const FUNCTION = functionLauncher({
  name: "function",
  result,
  settings: { ...common, "safe-outputs": comments },
  run: handler,
  resume: handler,
});

const RETURNED = ["set_work_queue_result", "work_queue_claim_finish"];

const MERGE_STEP = { stops: 0, comments: 0, push: true };

export const WORKERS = [CODERS[0]!, BATCH, FUNCTION.worker, RELAYED];

/** What each activation of a Work is to do. */
export function planSteps(random: Random) {
  return Array.from({ length: random.between(1, 3) }, () => ({
    stops: random.pick([0, 0, 0, 1, 1, 2]),
    wait: random.pick(["", "", "", "time", "signal", "gate"]),
    comments: random.pick([0, 0, 1, 2]),
    push: random.chance(0.8),
    submit: random.chance(0.12),
  }));
}

const intent = (epoch: number, tool: string, args: object, observed?: object) => (
  { version: 4, epoch, tool, arguments: args, ...observed && { observed } }
);

/** What an agent can write into its intents file that no call would have. */
const FORGERIES = [
  () => null,
  (epoch, own) => intent(epoch + 2, "work_queue_claim_finish", own),
  (epoch, own) => intent(epoch, "set_work_queue_result", { ...own, result: { n: "many" } }),
  (epoch, own) => intent(epoch, "create_issue", { ...own, title: "t", body: "b" }),
  (epoch, own) => intent(epoch, "add_comment", { ...own, body: "b", item_number: 2 }),
  (epoch, own) => intent(epoch, PUSH, own, { commit: "f".repeat(40) }),
  (epoch, own) => intent(epoch, "work_queue_wait", { ...own, timeout_seconds: 1 }, { until: 7 }),
  (epoch, own) => intent(epoch, "work_queue_submit", { ...own, nodes: [{ worker: "nobody" }] }),
];

/** The launchers of one supervisor. */
export function launchersOf(supervisor: Process, observer: Observer): Launcher[] {
  const start = (snapshot, signal: AbortSignal, isMending = false) => {
    const agent = new Process(supervisor.machine, "a");
    if (supervisor.alive) observer.launched(supervisor, agent, snapshot, isMending);
    else agent.end();
    if (signal.aborted) agent.end();
    signal.addEventListener("abort", () => supervisor.alive && agent.end());
    return agent;
  };

  /** A child process. Its intents reach the disk one by one, and it can outlive its supervisor. */
  const child = async (launch: Launch, engine?: string) => {
    const { runtime, snapshot, signal, workspace, continuation } = launch;
    const { dispatch_id } = workspace();
    const entry = supervisor.machine.disk.workspaces.get(dispatch_id) ?? { intents: [] };
    if (continuation) runtime.workspaces.appendIntents(workspace(), [reopening(snapshot)]);
    const agent = entry.agent = start(snapshot, signal, continuation !== undefined);
    let failure = engine && !continuation ? refusalOf(agent) : undefined;
    if (engine && agent.alive) observer.engines.launched(dispatch_id, engine);
    if (engine) launch.meter.add({ output_tokens: TOKENS_PER_RUN });
    const acts = (failure ? [] : snapshot.claims).map((view) => {
      const own = snapshot.claims.length > 1 ? { claim_handle: view.claim_handle } : {};
      const append = (value) => void (agent.alive && entry.intents.push(value));
      return (continuation ? mend : act)(agent, observer, snapshot, view, {
        call: (tool, args, observed) =>
          append(intent(snapshot.epoch, tool, { ...own, ...args }, observed)),
        forge() {
          const forgery = agent.world.random.pick(FORGERIES)(snapshot.epoch, own);
          agent.world.log(agent.name, () => `forges ${JSON.stringify(forgery)}`);
          append(forgery);
          return forgery;
        },
      }).catch((error) => void (failure = { cause: "engine_failed", detail: error.message }));
    });
    Promise.all(acts).then(() => agent.end());
    await agent.ended;
    await supervisor.wait(supervisor.step() ? 1 : 0);
    return { intents: runtime.workspaces.readIntents(workspace()), failure };
  };

  const inProcess: Launcher["launch"] = (launch) => {
    const agent = start(launch.snapshot, launch.signal);
    supervisor.ended.then(() => agent.end());
    functionRuns.set(launch.signal, async (claim) => {
      // A function returns its result and its outcome, and calls a tool for anything else.
      const finish = {};
      const call = async (tool, args) => {
        await supervisor.wait(0);
        if (!agent.alive) return;
        if (RETURNED.includes(tool)) Object.assign(finish, args);
        else await claim.call(tool, args);
      };
      await act(agent, observer, launch.snapshot, claim, { call }).finally(() => agent.end());
      return "outcome" in finish ? finish : undefined;
    });
    return FUNCTION.launch(launch);
  };

  const relay = (engine: string): Launcher => ({
    worker: RELAYED,
    resumable: true,
    problem: () => undefined,
    withEngine: relay,
    launch: (launch) => child(launch, engine),
  });

  const coder = CODERS[Number(supervisor.world.stormy && supervisor.world.random.chance(0.1))]!;
  return [
    { worker: coder, resumable: true, problem: () => undefined, launch: child },
    { worker: BATCH, resumable: false, problem: () => undefined, launch: child },
    { ...FUNCTION, launch: inProcess },
    relay(ENGINES[0]!.name),
  ];
}

/** One run of an agent for one Claim. It tells the observer what it really staged. */
async function act(
  agent: Process,
  observer: Observer,
  { epoch, checkout },
  view,
  { call, forge = undefined as undefined | (() => { tool: string } | null) },
) {
  const { world, world: { random } } = agent;
  const claim = observer.claims.get(view.claim_id);
  const n = (view.resume.result ?? view.replaces?.resume.result)?.value.n ?? 0;
  const { steps = [] } = view.payload;
  // After the last step there is only the merge that a landing has asked for.
  const [step, isLast] = [steps[n] ?? MERGE_STEP, n >= steps.length - 1];
  const fault = world.strikes("agent_fault") &&
    random.pick([
      "crashes",
      "hangs",
      "forgets to finish",
      "gives up",
      ...forge ? ["lies", "lies"] : [],
    ]);
  const faultAt = random.between(0, 2);
  /** Thinks for a while, and says whether the agent goes on. */
  const think = async (point: number) => {
    await agent.wait(
      random.chance(0.05) ? random.span(SECOND_MS, 30 * SECOND_MS) : random.span(2, 200),
    );
    if (!fault || point !== faultAt) return true;
    world.fault(`agent ${fault}`, agent.name);
    claim.dispatch.misbehaved = true;
    if (fault === "crashes") throw new Error(random.pick(["", "out of memory", "\x1b[2J\ud800"]));
    if (fault === "hangs") await agent.wait(1_000 * MINUTE_MS);
    if (fault === "gives up" && !claim.finished) {
      await call("work_queue_claim_finish", { outcome: "cancelled" });
    }
    if (fault !== "lies" || claim.finished) return false;
    // An intent that names no Claim spoils all those of its run.
    for (const other of claim.dispatch.claims) other.suspect = true;
    // A real push that follows a made-up one replaces it, and that is no lie.
    claim.lied ||= forge!()?.tool !== PUSH;
    return true;
  };

  if (!await think(0)) return;
  if (epoch === 0) {
    claim.staged = { comments: step.comments };
    for (let i = 0; i < step.comments; i++) await call("add_comment", { body: `Step ${n}.${i}` });
    if (step.submit) {
      const id = claim.staged.child = `${view.work_id.split("~")[0]}.${n}`;
      const payload = { steps: [{ stops: 0, comments: 0 }] };
      await call("work_queue_submit", { nodes: [{ id, worker: "batch", payload }] });
      await call("work_queue_dispatch_next", { pool: "default", max_claims: 1, max_dispatches: 1 });
    }
  }
  const asked = view.answers.filter(({ question }) => question === `Step ${n}?`).length;
  const timeout = !step.waitsForEver && random.chance(0.3)
    ? { timeout_seconds: random.between(1, 90) }
    : {};
  // Every other step asks for free text, which the operator's "yes" and "no" also are.
  const options = n % 2 === 1 ? [] : ["yes", "no"];
  if (asked < step.stops) {
    await call("work_queue_ask", { question: `Step ${n}?`, options, ...timeout });
    return void await think(1);
  }

  await call("set_work_queue_result", { result: claim.staged.result = { n: n + 1, by: claim.id } });
  if (step.push && checkout) await push(agent, observer, claim, checkout, call);
  const until = new Date(agent.clock.now() + random.span(100, 2 * MINUTE_MS)).toISOString();
  const waits = {
    time: ["work_queue_wait", { until }],
    signal: ["work_queue_wait", { signal: "go", ...random.chance(0.5) && { until } }],
    gate: ["work_queue_ask", { question: "Go on?", options, ...timeout }],
  };
  if (!isLast && step.wait) await call(...waits[step.wait]);
  if (!await think(1)) return;
  claim.finished = true;
  claim.intended = isLast ? "completed" : "yielded";
  await call("work_queue_claim_finish", { outcome: claim.intended });
  await think(2);
}

/** Commits and stages the push. */
async function push({ world, name }: Process, { outside }: Observer, claim, checkout, call) {
  const { land } = claim.work;
  const target = land && claim.pin && world.random.chance(0.5) ? outside.tips.get(land) : undefined;
  const commit = outside.commit(checkout.commit, checkout.tip, target);
  if (world.strikes("broken_commit")) {
    world.fault("agent breaks the tests", name);
    outside.broken.add(commit);
    claim.dispatch.misbehaved = true;
  }
  if (world.strikes("commit_left_behind")) {
    world.fault("agent commits after its push", name);
    outside.leftBehind.set(commit, outside.commit(commit));
    claim.dispatch.misbehaved = true;
  }
  Object.assign(claim.staged, { branch: checkout.branch, commit });
  await call(PUSH, {}, { commit });
}

/** A further turn, after a failed check. The new commit may be broken too. */
async function mend(agent: Process, observer: Observer, { checkout }, view, { call }) {
  const claim = observer.claims.get(view.claim_id);
  agent.world.count("recovery: agent told of a failed check");
  await agent.wait(agent.world.random.span(2, 200));
  await push(agent, observer, claim, checkout, call);
  await call("work_queue_claim_finish", { outcome: claim.intended });
}
