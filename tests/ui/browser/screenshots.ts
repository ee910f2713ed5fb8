/**
 * Works a sample queue with function workers, and photographs every view in both schemes:
 * `deno run -A tests/ui/browser/screenshots.ts DIR`. docs/ui.png is its `work-light.png`.
 *
 * @module
 */
import { join } from "node:path";
import { systemClock } from "../../../lib/protocol/clock.ts";
import { defineWorker, type JsonObject, type WorkInput } from "../../../mod.ts";
import { git, tempDir } from "../../support/git.ts";
import { until } from "../../support/project.ts";
import { ANY_RESULT, testUi } from "../support.ts";
import { launchChromium } from "./chromium.ts";

const STEPS = [
  { cursor: "src/billing/invoice.ts", migrated: 14, notes: "Amounts are integer cents.\n" },
  {
    cursor: "src/billing/refund.ts",
    migrated: 31,
    notes: "Amounts are integer cents.\nRefunds rely on the old client's implicit transaction.\n",
  },
  {
    cursor: "src/billing/webhook.ts",
    migrated: 44,
    notes: "Amounts are integer cents.\nRefunds now open their own transaction.\n" +
      "Only legacy_ledger still needs the old client.\n",
  },
];

const migrate = defineWorker<JsonObject, { module: string }>({
  name: "migrate",
  result: ANY_RESULT,
  settings: { checkout: true, "safe-outputs": { "push-to-pull-request-branch": {} } },
  async run({ activation, checkout, call, payload: { module } }) {
    await Deno.writeTextFile(join(checkout!.path, `${module}.txt`), `${activation}\n`);
    await git(checkout!.path, "add", ".");
    await git(checkout!.path, "commit", "--message", `Migrate part ${activation} of ${module}`);
    await call("push_to_pull_request_branch");
    if (module !== "billing") return { result: { migrated: 9 } };
    if (activation === 1) {
      await call("work_queue_ask", {
        question: "Keep amounts as integer cents?",
        options: ["keep", "use decimals"],
      });
    }
    if (activation === 3) {
      const question = "Nothing has written to legacy_ledger for a year. Drop it, or port it?";
      await call("work_queue_ask", {
        question,
        options: ["drop it", "port it", "leave it for now"],
      });
    }
    return { outcome: "yielded", result: STEPS[activation - 1] };
  },
});

const triage = defineWorker({
  name: "triage",
  result: ANY_RESULT,
  async run({ work_id, call, signal }) {
    if (work_id === "triage-4133") throw new Error("the model's context window was exceeded");
    if (work_id.startsWith("bisect")) await systemClock.sleep(600_000, signal);
    if (work_id !== "verify-canary") return { result: { label: "bug" } };
    await call("work_queue_wait", { signal: "deployed" });
    return { outcome: "yielded" };
  },
});

const module = (name: string, after: string[]): WorkInput => ({
  worker: "migrate",
  id: `migrate-${name}`,
  key: "platform",
  priority: 2,
  branch: `db-v5/${name}`,
  payload: { module: name, client: "v5" },
  after,
});
const task = (id: string, key: string, after: string[] = []) => ({
  worker: "triage",
  id,
  key,
  after,
});

await using parent = await tempDir();
const dir = join(parent.dir, "storefront");
await git(parent.dir, "init", "--initial-branch=main", dir);
await git(dir, "commit", "--allow-empty", "--message", "Start");
const policy = {
  key_weights: { platform: 3, support: 2 },
  retry: { max_attempts: 2, backoff_ms: 0 },
};
const env = { REPRISE_ACTOR: "operator" };
await using scene = await testUi({ dir, workers: [migrate, triage], config: { policy }, env });
const { queue, ui } = scene;
await queue.submitAll([
  ...Array.from(
    { length: 36 },
    (_, n) => task(`triage-${4110 + n}`, ["platform", "support", "docs"][n % 3]!),
  ),
  module("core", []),
  ...["billing", "catalog", "accounts"].map((name) => module(name, ["migrate-core"])),
  module("checkout", ["migrate-billing", "migrate-catalog"]),
  task("verify-canary", "support", ["migrate-accounts"]),
  task("remove-old-client", "platform", ["migrate-checkout", "verify-canary", "migrate-core"]),
  task("release-notes", "docs", ["triage-4133", "triage-4134"]),
]);
await queue.run();
await queue.answer("g1", "keep", { note: "The payment provider wants cents too." });
await queue.run();
await queue.submitAll(
  ["flaky-login", "slow-search", "cart-total"].map((name) => task(`bisect-${name}`, "support")),
);
const stop = new AbortController();
const running = queue.run({ jobs: 2, signal: stop.signal });
await until(async () => (await queue.stats()).states.running === 2);

const VIEWS = {
  overview: "overview",
  queue: "queue",
  work: "work?id=migrate-billing",
  failed: "work?id=triage-4133",
  gates: "gates",
  graph: "graph",
  shares: "shares?at=q80",
  ledger: "ledger",
  commit: "commit?id=q6",
};
const LOOKS = {
  light: { colorScheme: "light", width: 1200, height: 800 },
  dark: { colorScheme: "dark", width: 1200, height: 800 },
  narrow: { colorScheme: "light", width: 390, height: 1100 },
} as const;
await using browser = await launchChromium();
const page = await browser.newPage({
  deviceScaleFactor: 1.5,
});
await page.goto(ui.url);
for (const [name, route] of Object.entries(VIEWS)) {
  await page.goto(`${ui.origin}/#/${route}`);
  await page.waitForSelector(
    `main[data-view=${route.split("?")[0]}]:not(:has([aria-busy])) [data-row]`,
  );
  for (const [look, { colorScheme, ...size }] of Object.entries(LOOKS)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await page.screenshot({ path: join(Deno.args[0] ?? ".", `${name}-${look}.png`) });
  }
}
stop.abort();
await running;
