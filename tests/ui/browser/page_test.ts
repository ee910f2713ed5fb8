import assert from "node:assert/strict";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { ROOT } from "../../support/project.ts";
import { many, testUi } from "../support.ts";
import { launchChromium } from "./chromium.ts";

const MARKUP = `<img src=x onerror="document.title='ran'"><b>bold</b>`;

/** Opens the page, and fails at the end if it threw, broke its policy or asked another origin. */
async function open(browser: Browser, ui: { url: string; origin: string; secret: string }) {
  const context = await browser.newContext();
  context.setDefaultTimeout(30_000);
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("console", (message) => {
    if (!message.text().startsWith("Failed to load resource")) faults.push(message.text());
  });
  context.on("request", (request) => {
    const [url] = request.url().split("#");
    if (!url.startsWith(`${ui.origin}/`) || url.includes(ui.secret) || request.headers().referer) {
      faults.push(`requested ${url}`);
    }
  });
  const page = await context.newPage();
  await page.goto(ui.url);
  return {
    page,
    visit: (route: string) => page.goto(`${ui.origin}/#/${route}`),
    async [Symbol.asyncDispose]() {
      await context.close();
      assert.deepEqual(faults, []);
    },
  };
}

/** Waits until the elements have exactly these texts. */
async function shows(page: Page, selector: string, expected: string[]) {
  const texts = () => page.locator(selector).allTextContents();
  for (const end = Date.now() + 30_000; Date.now() < end; await page.waitForTimeout(25)) {
    if (JSON.stringify(await texts()) === JSON.stringify(expected)) return;
  }
  assert.deepEqual(await texts(), expected);
}

const ROWS = "tbody td:first-child";
const newest = (from: number, length: number) => Array.from({ length }, (_, i) => `w${from - i}`);

Deno.test("the page, in Chromium", async (t) => {
  await using browser = await launchChromium();

  await t.step(
    "it follows a queue from before it exists, through a fault, to its end",
    async () => {
      await using scene = await testUi();
      const { queue, ui, repo } = scene;
      await using tab = await open(browser, ui);
      const { page } = tab;
      await page.getByText("There is no queue yet.").waitFor();
      assert.equal(page.url(), `${ui.origin}/#/queue`);

      await queue.submitAll(many(2, (n) => ({ after: n === 2 ? ["w1"] : [] })));
      await shows(page, "tbody td:last-child", ['waits for "w1" (queued)', ""]);
      await queue.run();
      await shows(page, "tbody .badge", ["done", "done"]);

      await repo.git("update-ref", "refs/heads/work-queue", "work-queue^");
      await page.getByRole("alert").getByText("ledger_rewound").waitFor();
      await shows(page, ROWS, ["w2", "w1"]);
      await ui[Symbol.asyncDispose]();
      await page.getByRole("alert").getByText("The server does not answer").waitFor();
      await shows(page, "[role=status]", ["stale"]);
    },
  );

  await t.step("without the secret it shows nothing, and says what to do", async () => {
    await using scene = await testUi();
    await scene.queue.submitAll(many(1));
    await using tab = await open(browser, { ...scene.ui, url: scene.ui.origin });
    await tab.page.getByText("open the whole address").waitFor();
    await shows(tab.page, ROWS, []);
    await tab.page.goto(scene.ui.url);
    await shows(tab.page, ROWS, ["w1"]);
  });

  await t.step("a large queue is paged, filtered and searched from the keyboard", async () => {
    await using scene = await testUi();
    await scene.queue.submitAll(many(5_100, (n) => ({ key: n % 5_000 === 7 ? "rare" : "common" })));
    await using tab = await open(browser, scene.ui);
    const { page } = tab;
    await shows(page, ROWS, newest(5_100, 50));
    await page.getByRole("link", { name: "Older" }).click();
    await shows(page, ROWS, newest(5_050, 50));
    await page.getByRole("link", { name: "rare" }).click();
    await shows(page, ROWS, ["w5007", "w7"]);

    await page.keyboard.press("/");
    await page.keyboard.type("w7");
    await shows(page, ROWS, ["w7"]);
    for (const key of ["Escape", "j", "Enter"]) await page.keyboard.press(key);
    await shows(page, "h1", ["w7"]);
    await page.locator(".reason").getByText("Work in pool default goes first").waitFor();
    await page.goBack();
    assert.equal(await page.getByRole("searchbox").inputValue(), "w7");

    const other = await page.context().newPage();
    await other.goto(page.url());
    await shows(other, ROWS, ["w7"]);
    await other.keyboard.press("?");
    await other.getByText("Next row, previous row").waitFor();
  });

  await t.step("a gate is answered, and what was typed outlives changes to the queue", async () => {
    await using scene = await testUi();
    const { queue, ui } = scene;
    await queue.submitAll(["a", "b"].map((id) => ({ worker: "asker", id })));
    await queue.run({ jobs: 1 });
    await using tab = await open(browser, ui);
    const { page } = tab;
    await shows(page, ".pill", ["2"]);
    await page.keyboard.press("2");
    const form = page.locator("form", { hasText: "Gate g2" });
    await form.getByRole("radio", { name: "no" }).check();
    await form.getByRole("textbox").pressSequentially("not j");
    await queue.answer("g1", "yes");
    await shows(page, "form a", ["b"]);
    await page.keyboard.type("ust 1");
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await page.getByText("No gate waits for an answer.").waitFor();
    await queue.run();
    assert.deepEqual((await queue.show("b")).result, { option: "no", note: "not just 1" });
    await tab.visit("work?id=b");
    await page.locator(".timeline").getByText("no by tester not just 1").waitFor();
  });

  await t.step("diffs, the graph, shares and the past", async () => {
    await using scene = await testUi({ config: { policy: { key_weights: { a: 3 } } } });
    const { queue, ui } = scene;
    const same = { a: 0, b: 0, c: 0, d: 0, e: 0 };
    const results = [{ ...same, text: "was 1 here" }, { ...same, text: "was 2 here" }];
    await queue.submitAll([
      { worker: "stepper", id: "first", key: "a", payload: { results } },
      { worker: "stepper", id: "second", key: "b", after: ["first"] },
    ]);
    await queue.run();
    await using tab = await open(browser, ui);
    const { page } = tab;
    await tab.visit("graph");
    await shows(page, ".graph .id", ["first", "second"]);
    assert.equal(await page.locator(".graph .edge").count(), 1);
    await page.locator(".graph a").first().click();
    await shows(page, "[data-key=c2] :is(del, ins).line", ["text: was 1 here", "text: was 2 here"]);
    await shows(page, "[data-key=c2] :is(summary, mark)", ["3 unchanged lines", "1", "2"]);

    await page.keyboard.press("4");
    await shows(page, ".shares tr:nth-child(2) td", ["a", "3", "2", "66.7%", "75.0%", ""]);
    await page.keyboard.press("5");
    await page.getByRole("link", { name: "queue then" }).last().click();
    await shows(page, "tbody .badge", ["blocked", "queued"]);
    await page.keyboard.press("]");
    await shows(page, ".past .id", ["q2"]);
    await page.keyboard.press("]");
    await shows(page, "tbody .badge", ["blocked", "running"]);
    await page.getByRole("slider").fill("1");
    await shows(page, "tbody .badge", ["blocked", "queued"]);
    await page.keyboard.press("n");
    await shows(page, "tbody .badge", ["done", "done"]);
  });

  await t.step("what agents and producers wrote stays text in every view", async () => {
    await using scene = await testUi();
    const { queue, ui } = scene;
    const [id, question] = [`${MARKUP} #?&at=%`, `${MARKUP}\u202e\u001b`];
    await queue.submitAll([
      { worker: "stepper", id, key: MARKUP, payload: { results: [{ [MARKUP]: MARKUP }] } },
      { worker: "asker", id: "b", after: [id], payload: { question, options: [MARKUP] } },
    ]);
    await queue.run();
    await using tab = await open(browser, ui);
    const { page } = tab;
    await page.getByRole("link", { name: id }).click();
    await shows(page, "h1", [id]);
    const work = page.url().split("#/")[1];
    for (const route of [work, "queue", "graph", "shares", "ledger", "commit?id=q1", "gates"]) {
      await tab.visit(route);
      const view = page.locator(`main > [data-key^="${route.split("?")[0]} "]`);
      assert.ok((await view.textContent())!.includes(MARKUP), route);
      assert.equal(await view.locator("img, b:text('bold')").count(), 0, route);
    }
    await shows(page, "legend", [`${MARKUP}\\u202e\\u001b`]);
  });
});

Deno.test("the page's scripts agree with the types of the routes", async () => {
  const config = join(ROOT, "tests/ui/browser/page_types.json");
  const args = ["check", "--config", config, join(ROOT, "lib/ui/page/main.js")];
  const { success, stderr } = await new Deno.Command(Deno.execPath(), { args }).output();
  assert.ok(success, new TextDecoder().decode(stderr));
});
