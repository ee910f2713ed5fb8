// One supervisor of the backlog in `backlog.ts`: `backlog_runner.ts DIR SEED FAULT...`. It prints the
// type of each event, and ends when no Work can go on by itself.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineWorker, openQueue, TryLater } from "../../mod.ts";
import { Random } from "../simulation/random.ts";
import { git } from "../checks/scene.ts";

const [dir, seed, ...faults] = Deno.args;
const FAULT_CHANCE = 0.35;
const POLL_MS = 500;

/** Every job adds its export at the same place of the index, so any two conflict. */
function doJob(claim, isBroken: boolean) {
  const { name, part } = claim.payload;
  const path = (file: string) => join(claim.checkout.path, file);
  if (claim.not_landed) {
    git(claim, "merge", "--no-commit", "--strategy-option=theirs", claim.checkout.base.ref);
  }
  const body = `module.exports = (version) => require('./parse')(version).${part}\n`;
  if (!existsSync(path(`functions/${name}.js`))) writeFileSync(path(`functions/${name}.js`), body);
  const line = `  ${name}: require('./functions/${name}'),\n`;
  const index = readFileSync(path("index.js"), "utf8").replace(line, "");
  writeFileSync(path("index.js"), index.replace("module.exports = {\n", (start) => start + line));
  if (isBroken) writeFileSync(path("functions/gt.js"), "module.exports = () => false\n");
  git(claim, "add", "--all");
  git(claim, "commit", "--allow-empty", "--message", `Add ${name}`);
}

const worker = defineWorker({
  name: "coder",
  result: { schema: { type: "object" } },
  settings: {
    checkout: true,
    "timeout-minutes": faults.includes("hangs") ? 1 : 20,
    checks: {
      tests: [Deno.execPath(), "run", "--allow-all", "--no-config", "--quiet", "check.cjs"],
    },
    "safe-outputs": { "push-to-pull-request-branch": { paths: ["index.js", "functions/**"] } },
  },
  async run(claim) {
    const random = new Random(Number(seed) * 10_000 + Number(claim.claim_id.slice(1)));
    const fault = random.chance(FAULT_CHANCE) ? random.pick(faults) : undefined;
    if (fault !== undefined) console.log(fault);
    const result = { name: claim.payload.name };
    if (fault === "is done early") return { result };
    if (fault === "meets its limit") {
      throw new TryLater(fault, { retryAt: new Date(Date.now() + 1_000) });
    }
    doJob(claim, fault === "breaks the build");
    if (fault === "crashes") throw new Error(fault);
    if (fault === "hangs") {
      await new Promise((resolve) => claim.signal.addEventListener("abort", resolve));
    }
    if (fault !== "forgets to push") await claim.call("push_to_pull_request_branch");
    return { result };
  },
});

await using queue = await openQueue({ dir, workers: [worker] });
await queue.submitAll(JSON.parse(readFileSync(join(dir, ".git", "backlog.json"), "utf8")));
const over = new AbortController();
const poll = setInterval(async () => {
  const { queued, running, verifying, waiting } = (await queue.stats()).states;
  if (queued + running + verifying + waiting === 0) over.abort();
}, POLL_MS);
await queue.run({
  watch: true,
  signal: over.signal,
  onEvent: (event) => console.log(event.type === "cancelled" ? event.cause : event.type),
});
clearInterval(poll);
