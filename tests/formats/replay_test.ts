/** What a release's core wrote, this core replays to the very same state, and then upgrades. @module */
import assert from "node:assert/strict";
import { join } from "node:path";
import { canonical, sha256 } from "../../lib/protocol/canonical.ts";
import { NEWEST_FORMAT } from "../../lib/protocol/formats.ts";
import { EMPTY_CHAIN, logicalDigest } from "../../lib/queue/chain.ts";
import { decodeLine } from "../../lib/queue/line.ts";
import { previewUpgrade } from "../../lib/queue/operations/upgrade.ts";
import { replayCommit } from "../../lib/queue/rules.ts";
import { EMPTY_STATE, Layer } from "../../lib/queue/state/layer.ts";
import { writeInFormat } from "../../lib/queue/state/older_formats.ts";
import {
  formatOf,
  queue as queueRecord,
  queueOf,
  successors,
} from "../../lib/queue/state/tables.ts";
import { deployment, Ledger, Queue, refusalOf, START } from "../support/core.ts";
import { ROOT } from "../support/project.ts";
import { load, RELEASES } from "../support/release.ts";

const WALKS_PER_CONFIGURATION = 12;
const LINES_PER_WALK = 40;

const read = (root: string, path: string) => Deno.readTextFileSync(join(root, path));
const textsOf = (entries) => Array.from(entries, (entry) => canonical(entry)).sort();

/** Runs a release's scenario on its own core, with a checkpoint after every line. */
function play(core, script, { steps, format }) {
  const ledger = new core.Ledger(format);
  const sent = [];
  let at = START;
  for (const [index, step] of steps.entries()) {
    at = step.at ?? at;
    core.refusalOf(() => {
      const request = script.requestOf(step, index + 1);
      const { status, commit } = ledger.send(request, at);
      if (status !== "committed") return;
      script.learn(commit);
      ledger.compact(at);
      sent.push({ request, at });
    });
  }
  return { ledger, sent };
}

function replayed(stored) {
  const queue = new Queue();
  for (const { line, parts } of stored) queue.read(line, parts);
  return queue;
}

/** An upgrade comes with a first request, and older formats take more steps to launch a dispatch. */
const typesOf = (operations) =>
  operations.map(({ type }) => type).filter((type) => !["Upgrade", "Dispatch"].includes(type));

/** What becomes of each request. */
function outcomesOf(ledger, sent) {
  return sent.map(({ request, at }) => {
    let operations;
    const refusal = refusalOf(() =>
      operations = ledger.send({ ...request, mayUpgrade: true }, at).commit?.operations
    );
    return refusal?.code ?? (operations && typesOf(operations));
  });
}

for (const { commit, format, root } of RELEASES) {
  Deno.test(`the scenarios of ${commit} replay to its checkpoints, and go on from their middle`, async () => {
    const core = await load(root, "tests/support/core.ts");
    const { scriptOf } = await load(root, "tests/queue/scenario_format.ts");
    let [played, continued] = [0, 0];
    for (const { name } of Deno.readDirSync(join(root, "fixtures/scenarios"))) {
      const file = JSON.parse(read(root, `fixtures/scenarios/${name}`));
      for (const scenario of file.scenarios) {
        const { ledger, sent } = play(core, scriptOf(file, scenario), scenario);
        assert.equal(replayed(ledger.stored).digest(), ledger.digest(), scenario.name);
        played++;

        // Where no rule has changed since, an upgrade on the way must make no difference.
        const native = outcomesOf(new Ledger(), sent);
        const released = ledger.stored.filter((_, index) => index % 2 === 0)
          .map(({ line }) => typesOf(JSON.parse(line).operations));
        if (canonical(native) !== canonical(released)) continue;
        const half = sent.length >> 1;
        const upgraded = replayed(ledger.stored.slice(0, 2 * half));
        assert.deepEqual(outcomesOf(upgraded, sent.slice(half)), native.slice(half), scenario.name);
        assert.equal(replayed(upgraded.stored).digest(), upgraded.digest(), scenario.name);
        continued++;
      }
    }
    assert.ok(played > 100 && continued > 0.75 * played, `${continued} of ${played} went on`);
  });

  Deno.test(`random walks through the model of ${commit} replay to the same writes`, async () => {
    const core = await (await load(root, "tests/model/source.ts")).loadCore();
    const { BOUNDS, configurationOf } = await load(root, "tests/model/configurations.ts");
    const { History } = await load(root, "tests/model/history.ts");
    const { step } = await load(root, "tests/model/step.ts");
    let [seed, lines] = [1, 0];
    const below = (bound) => (seed = seed * 48_271 % 2_147_483_647) % bound;

    /** Takes one of the moves that write a line, and says whether there was one. */
    function move(state, moves) {
      while (moves.length > 0) {
        const [{ name, offer }] = moves.splice(below(moves.length), 1);
        const history = new History(state);
        const offered = offer(history);
        const { status, line, changes } = offered ? step(core, history, name, offered) : {};
        if (status !== "committed") continue;
        const ours = new Layer(state);
        replayCommit(ours, EMPTY_CHAIN, { commit: decodeLine(line), line, parts: new Map() });
        assert.deepEqual(textsOf(ours.changes()), textsOf(changes), line);
        for (const [key, value] of [...changes, ...history.writes]) state.set(key, value);
        return true;
      }
    }

    for (const [name, { full }] of Object.entries(BOUNDS)) {
      const { moves } = configurationOf(name, full);
      for (let walk = 0; walk < WALKS_PER_CONFIGURATION; walk++) {
        const state = new Layer(EMPTY_STATE);
        for (let n = 0; n < LINES_PER_WALK && move(state, [...moves]); n++) lines++;
      }
    }
    assert.ok(lines > 1_000, `only ${lines} lines were compared`);
  });

  Deno.test(`a queue of format ${format} is upgraded only along with a request that changes it`, async () => {
    const old = new (await load(root, "tests/support/core.ts")).Queue();
    old.submit([{ id: "a", worker: "w" }, { id: "b", worker: "w", after: ["a"] }], [
      deployment("w"),
    ]);
    old.compact();
    const queue = replayed(old.stored);
    const send = (operations, mayUpgrade) =>
      queue.as("producer", { kind: "apply", parameters: { operations }, id: "new", mayUpgrade });
    const cancel = (work_id) => [{ type: "WorkCancellation", work_id, cause: "operator" }];
    for (const mayUpgrade of [false, true]) {
      assert.equal(send([], mayUpgrade).status, "unchanged");
      assert.equal(refusalOf(() => send(cancel("nobody"), mayUpgrade)).code, "work_unknown");
    }
    assert.equal(refusalOf(() => send(cancel("b"), false)).code, "upgrade_required");
    assert.equal(queue.digest(), old.digest());

    const asked = replayed(old.stored);
    const preview = new Layer(previewUpgrade(queue.state));
    assert.deepEqual([formatOf(preview), [...successors.values(preview, 1)]], [format, [2]]);
    queueRecord.set(preview, [], { ...queueOf(preview), format: NEWEST_FORMAT });
    const upgrade = (id) => asked.as("administrator", { kind: "upgrade", parameters: {}, id });
    assert.deepEqual([upgrade("first").status, upgrade("again").status], [
      "committed",
      "unchanged",
    ]);
    asked.state.delete("receipt first");
    assert.equal(logicalDigest(preview), asked.digest());

    const { commit } = send(cancel("b"), true);
    assert.deepEqual(commit.operations.map(({ type }) => type), ["Upgrade", "WorkCancellation"]);
    queue.submit([{ id: "c", worker: "w" }]);
    queue.compact();
    const lines = queue.stored.map(({ line }) => line);
    const versions = lines.map((line) => JSON.parse(line).version);
    assert.deepEqual(versions, [format, format, NEWEST_FORMAT, NEWEST_FORMAT, NEWEST_FORMAT]);

    // Each line keeps its own format, and only an Upgrade changes it.
    const reader = new Ledger();
    for (const [index, line] of lines.entries()) {
      const refusalAs = (version) =>
        refusalOf(() =>
          reader.state.attempt(() => reader.read(line.replace(/\d}$/, `${version}}`)))
        );
      assert.equal(refusalAs(NEWEST_FORMAT + 1).code, "version_unsupported");
      if (index === 2 || index === 3) assert.ok(refusalAs(format), line);
      reader.read(line);
    }
    assert.equal(reader.digest(), queue.digest());
  });

  Deno.test(`a lost run, and a retry after the expiry, replay as ${commit} decided them`, async () => {
    const old = new (await load(root, "tests/support/core.ts")).Queue();
    const work = { id: "a", worker: "w", expires_at: "2027-01-02T00:00:00.000Z" };
    old.submit([work], [deployment("w")], { retry: { max_attempts: 1, backoff_ms: 0 } });
    for (const cause of ["run_lost", "missing_finish"]) {
      const [{ dispatch_id }] = old.grant();
      old.compact();
      const parameters = { dispatch_id, evidence: "run_ended", epoch: 0, cause };
      old.as("reconciler", { kind: "release", parameters });
      old.compact();
    }
    const actor = { role: "administrator", id: "pat" };
    const retry = { id: "retry", actor, kind: "retry", parameters: { work_ids: ["a"] } };
    assert.equal(old.send(retry, "2027-01-03T00:00:00.000Z").status, "committed");
    assert.equal(replayed(old.stored).digest(), old.digest());
  });

  Deno.test(`a move that ${commit} left half done can be finished, and nothing else is written`, async () => {
    const old = new (await load(root, "tests/support/core.ts")).Queue();
    old.submit([{ id: "a", worker: "w" }], [deployment("w")]);
    old.apply("administrator", { type: "Control", control: { action: "move", to: "elsewhere" } });
    const queue = replayed(old.stored);
    const send = (kind, parameters) =>
      queue.as("administrator", { kind, parameters, id: "new", mayUpgrade: true });
    const order = (control) => send("apply", { operations: [{ type: "Control", control }] });
    const pause = () => order({ action: "pause", target: { scope: "grants" } });
    for (const write of [pause, () => send("upgrade", {})]) {
      assert.equal(refusalOf(write).code, "queue_moved");
    }
    assert.equal(order({ action: "arrive" }).commit.version, NEWEST_FORMAT);
    assert.equal(queueOf(replayed(queue.stored).state).moved_to, undefined);
  });

  Deno.test(`what format ${format} does not declare is not stored, and touches no shard`, async () => {
    const old = new (await load(root, "tests/support/core.ts")).Queue();
    const policy = { pools: { default: { concurrency: 2 } } };
    old.submit([{ id: "a", worker: "w", payload: { cost: 1 } }], [deployment("w")], policy);
    const layer = new Layer(replayed(old.stored).state);
    const write = (key, change) =>
      writeInFormat(layer, format, (older) => older.set(key, { ...layer.get(key), ...change }));
    const [work, definition] = ["work", "definition"].map((table) => `${table} 000000000001`);
    const stored = queueOf(layer).policy;

    write("$totals", { later_counter: 1 });
    write("later_table 1", { n: 1 });
    write(work, { bytes: { ...layer.get(work).bytes, later: 1 } });
    write("$queue", {
      policy: { ...stored, pools: { default: { ...stored.pools.default, later: 1 } } },
    });
    assert.deepEqual([...layer.changes()], []);

    write(work, { attempts: 1, later: true });
    write(definition, { claim_id: "c1", later: true });
    assert.deepEqual([layer.get(work).attempts, layer.get(work).later], [1, undefined]);
    assert.deepEqual(layer.get(definition).work.payload, { cost: 1 });
    for (const phase of [{ kind: "later" }, { kind: "parked", cause: "later" }]) {
      assert.equal(refusalOf(() => write(work, { phase }))?.code, "operation_invalid");
    }
  });
}

Deno.test("the files that pin down the released formats are frozen", () => {
  const { root } = RELEASES.at(-1);
  const digestsOf = (root, paths) => paths.map((path) => sha256(read(root, path)));
  const ledgers = ["4.json", "4.jsonl", "5.json", "5.jsonl"].map((end) =>
    `fixtures/ledgers/format${end}`
  );
  assert.deepEqual(digestsOf(ROOT, ledgers), digestsOf(root, ledgers));
  for (const name of ["queue_commit.json", "shard.json"]) {
    assert.deepEqual(
      digestsOf(ROOT, [`schemas/format4/${name}`, `schemas/format5/${name}`]),
      digestsOf(root, [`schemas/format4/${name}`, `schemas/${name}`]),
      name,
    );
  }
});
