/** Bugs to plant in a scratch copy of the source, each with the invariant that must catch it. */
import { cpSync } from "node:fs";
import { pathToFileURL } from "node:url";

const ROOT = new URL("../../", import.meta.url);
const COPIED = ["lib", "verify", "schemas", "tests/simulation", "tests/support"];
const MAX_SEEDS = 1_000;

export const PLANTS = [{
  name: "a lost race is acknowledged",
  invariant: "durable",
  file: "lib/store/ledger.ts",
  from: `if (publication.kind === "lost") return;`,
  to: `if (publication.kind !== "lost")`,
}, {
  name: "a run is given the first engine, whichever was granted",
  invariant: "right_engine",
  file: "lib/run/job.ts",
  from: "launcher?.withEngine?.(snapshot.engine)",
  to: "launcher",
}, {
  name: "an engine that a limit holds is granted",
  invariant: "right_engine",
  file: "lib/queue/lifecycle/worker.ts",
  from: "engine.paused === undefined && !isHeld(engine))",
  to: "engine.paused === undefined)",
}, {
  name: "the first engine stays held while the next one works",
  invariant: "right_engine",
  file: "lib/queue/operations/grant.ts",
  from: "enginesOf(record).some(({ hold }) => isDue(hold, at))",
  to: "isDue(record.hold, at)",
}, {
  name: "tokens that are used up do not stop a Work",
  invariant: "budget",
  file: "lib/queue/lifecycle/budgets.ts",
  from: "cost_usd: max_cost }, spent?.usage)",
  to: "cost_usd: max_cost }, {})",
}, {
  name: "an agent is paid for a landing",
  invariant: "lands_once",
  file: "lib/run/landing.ts",
  from: "using host = openHost(job, plan);",
  to: "$&\nawait host.launcher.launch(host);",
}, {
  name: "a return ends Work that is to land",
  invariant: "lands_once",
  file: "lib/queue/operations/result.ts",
  from: "if (returned && (pinOf(returned) || claim.completion.flags))",
  to: "if (false)",
}, {
  name: "a landing checks the pin, and not the merge",
  invariant: "no_needless_loss",
  file: "lib/run/landing.ts",
  from: "change: merge,",
  to: "change: { commit: claim.landing.commit, tree: claim.landing.commit },",
}, {
  name: "a landing goes on from its guess, though one ahead of it has not landed",
  invariant: "no_needless_loss",
  file: "lib/run/landing.ts",
  from: "granted, start, stillOfUse",
  to: "granted, { ...start, commit: guessed?.started.start.commit ?? start.commit }, stillOfUse",
}, {
  name: "a revert starts with an agent",
  invariant: "lands_once",
  file: "lib/queue/operations/land.ts",
  from: "awaitingLanding(returned, original.returned!)",
  to: "returned",
}, {
  name: "the cache forgets a timestamp",
  invariant: "replicas_agree",
  file: "lib/store/replica.ts",
  from: "changes: [...state.changes()]",
  to: `changes: JSON.parse(JSON.stringify([...state.changes()]).replace('"opened_at"', '"x"'))`,
}, {
  name: "an agent that failed is started again",
  invariant: "launched_once",
  file: "lib/run/turns.ts",
  from: "launcher.launch(launch))",
  to: "launcher.launch(launch).then((end) => end.failure ? launcher.launch(launch) : end))",
}, {
  name: "a run on another machine is taken for dead",
  invariant: "one_holder",
  file: "lib/run/supervisor/reconciler.ts",
  from: `if (liveness === "dead")`,
  to: `if (liveness !== "alive")`,
}, {
  name: "a yield keeps the first result",
  invariant: "exact_resume",
  file: "lib/queue/lifecycle/lineage.ts",
  from: "claim.result === undefined ? carried",
  to: "claim.result === undefined || carried ? carried",
}, {
  name: "a push is believed without a readback",
  invariant: "truthful",
  file: "verify/delivery.ts",
  from: "from.branch(item, of)",
  to: `(({ expected, parents, ...receipt }) => ({ kind: "verified", receipt }))(item)`,
}, {
  name: "effects go out in the order in which they were staged",
  invariant: "effects",
  file: "lib/run/effects.ts",
  from: "Number(isPush(b)) - Number(isPush(a))",
  to: "0",
}, {
  name: "an effect with no reply is repeated",
  invariant: "effects",
  file: "lib/run/effects.ts",
  from: "if (landed) continue;",
  to: `if (outcome.kind === "unknown") await effect.perform();\n$&`,
}, {
  name: "a replacement takes the identity of the worker before it",
  invariant: "identity",
  file: "lib/queue/lifecycle/claim.ts",
  from: "dispatch.granted.commit_id, dispatch.id]",
  to: "dispatch.worker]",
}, {
  name: "a workspace is tidied away at its gate",
  invariant: "workspace",
  file: "lib/run/leftovers.ts",
  from: `.state !== "released"`,
  to: `.state.match(/^(?!released|suspended)/)`,
}, {
  name: "a dead supervisor costs an attempt",
  invariant: "no_needless_loss",
  file: "lib/run/supervisor/reconciler.ts",
  from: `cause: "run_lost"`,
  to: `cause: "missing_finish"`,
}, {
  name: "a checkout that meets an outage costs an attempt",
  invariant: "no_needless_loss",
  file: "lib/run/luck.ts",
  from: "luckOf(error.cause) ?? ",
  to: "",
}, {
  name: "a push that a person overtook fails its Work",
  invariant: "no_needless_loss",
  file: "lib/run/settle.ts",
  from: `if (verdict.moved) return "branch_moved";`,
  to: "",
}, {
  name: "recovery sends a comment that may have been sent",
  invariant: "effects",
  file: "lib/run/effects.ts",
  from: "updateUnsent(sending, isIt, []);",
  to: "",
}, {
  name: "a publisher that was fenced out throws",
  invariant: "named_errors",
  file: "lib/run/publish.ts",
  from: `"claim_closed", "claim_authority")) throw error;\n    const message`,
  to: `"claim_authority")) throw error;\n    const message`,
}, {
  name: "a supervisor stays awake once woken",
  invariant: "no_spin",
  file: "lib/run/supervisor/tasks.ts",
  from: "this.woken = false;",
  to: "",
}, {
  name: "a run does not wait for dispatches elsewhere",
  invariant: "owes_nothing",
  file: "lib/run/supervisor/supervisor.ts",
  from: "quiet && !expected",
  to: "quiet",
}, {
  name: "nobody settles a delivery that its run left",
  invariant: "progress",
  file: "lib/run/supervisor/reconciler.ts",
  from: "!this.#isAttended(orphan)",
  to: "false",
}, {
  name: "a check runs on the commit that the Claim started from, and is credited to the new one",
  invariant: "checked",
  file: "lib/run/verdict.ts",
  from: "worker, dir, commit)",
  to: "worker, dir, plan.started.start.commit)",
}, {
  name: "publication leaves it to the tool to see that every commit is pushed",
  invariant: "truthful",
  file: "lib/run/agent.ts",
  from: "left.length > 0",
  to: "false",
}, {
  name: "a check that was killed counts as failed",
  invariant: "no_needless_loss",
  file: "lib/run/verdict.ts",
  from: "isBadLuck || ",
  to: "",
}, {
  name: "what a dead run's agent finished is published unchecked",
  invariant: "no_needless_loss",
  file: "lib/run/recovery.ts",
  from: "plan, { outcome }",
  to: "plan, { outcome, verdicts: () => ({}) }",
}, {
  name: "workspaces are never tidied",
  invariant: "nothing_left",
  file: "lib/run/supervisor/supervisor.ts",
  from: "await this.#reconciler.tidy(now);",
  to: "",
}, {
  name: "a firing that is older than the last one is believed",
  invariant: "fires_once",
  file: "lib/queue/operations/schedule.ts",
  from: "time > later(now, MAX_SCHEDULE_LEAD_MS)",
  to: "true",
}, {
  name: "missed firings are made up one by one",
  invariant: "fires_latest",
  file: "lib/schedules/schedule.ts",
  from: "found = fromMs = timeMs;",
  to: "return timeMs;",
}, {
  name: "a firing does not wait for the last one",
  invariant: "fires_alone",
  file: "lib/queue/operations/schedule.ts",
  from: `stageOf(work) !== "ended"`,
  to: `stageOf(work) === "held"`,
}, {
  name: "a push that lost its race is announced",
  invariant: "told_once",
  file: "lib/store/announcer.ts",
  from: "receipts.get(state, last.request.id)?.commit_id === last.id",
  to: "true",
}, {
  name: "a push that landed with no reply is not announced",
  invariant: "told_once",
  file: "lib/store/ledger.ts",
  from: "await this.#follower.refresh();\n    await this.notices.announce();",
  to: "await this.#follower.refresh();",
}];

type Plant = typeof PLANTS[number];

/** The file's text with the bug in it. A patch must match in exactly one place. */
export function patched({ name, file, from, to }: Plant): string {
  const text = Deno.readTextFileSync(new URL(file, ROOT));
  const places = text.split(from).length - 1;
  if (places === 1) return text.replace(from, to);
  throw new Error(`The plant "${name}" matches ${places} places in ${file}`);
}

/** The first seed at which the plant breaks its invariant. */
export async function firstCatch(plant: Plant): Promise<number | undefined> {
  const directory = Deno.makeTempDirSync({ prefix: "reprise-plant-" });
  const copy = pathToFileURL(`${directory}/`);
  try {
    for (const path of COPIED) {
      cpSync(new URL(path, ROOT), new URL(path, copy), { recursive: true });
    }
    Deno.writeTextFileSync(new URL(plant.file, copy), patched(plant));
    const { simulate } = await import(new URL("tests/simulation/simulate.ts", copy).href);
    for (let seed = 1; seed <= MAX_SEEDS; seed++) {
      if ((await simulate(seed)).violation?.invariant === plant.invariant) return seed;
    }
  } finally {
    Deno.removeSync(directory, { recursive: true });
  }
}

/** Prints how each plant fares, and says whether all were caught. */
export async function checkPlants(): Promise<boolean> {
  let missed = 0;
  for (const plant of PLANTS) {
    const seed = await firstCatch(plant);
    if (seed === undefined) missed++;
    const verdict = seed === undefined ? `MISSED in ${MAX_SEEDS} seeds` : `caught at seed ${seed}`;
    console.log(`${verdict} by ${plant.invariant}: ${plant.name}`);
  }
  return missed === 0;
}
