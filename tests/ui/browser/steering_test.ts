import assert from "node:assert/strict";
import { systemClock } from "../../../lib/protocol/clock.ts";
import { serve, testUi } from "../support.ts";
import { launchChromium } from "./chromium.ts";
import { confirm, open, shows } from "./tab.ts";

Deno.test("steering from the page, in Chromium", async (t) => {
  await using browser = await launchChromium();

  await t.step("the first screen is emptied by the remedies that it offers", async () => {
    await using scene = await testUi();
    const { queue, ui, options } = scene;
    await queue.submitAll([
      { worker: "crasher", id: "crashed" },
      { worker: "stepper", id: "behind", after: ["crashed"] },
      { worker: "stepper", id: "parked", max_activations: 1, payload: { results: [{}, {}] } },
    ]);
    await queue.run();
    await queue.pause({ scope: "worker", worker: "stepper" });
    {
      await using reading = await serve(options, { readOnly: true });
      await using tab = await open(browser, reading);
      await shows(tab.page, ".command", [
        "reprise resume --worker stepper",
        "reprise extend parked",
        "reprise retry crashed",
      ]);
      await shows(tab.page, "main button", []);
    }
    await using tab = await open(browser, ui);
    const { page } = tab;
    const press = (name: string) => page.locator("main").getByRole("button", { name }).click();
    await shows(page, "h1", ["3 things need you"]);
    await shows(page, ".card .tag", ["paused", "parked", "out of attempts"]);
    await page.locator(".cause", { hasText: "the agent crashed" }).waitFor();
    await press("Resume");
    await shows(page, "h1", ["2 things need you"]);
    await press("Extend");
    await confirm(page, { "More activations": "7" });
    await shows(page, "h1", ["1 thing needs you"]);
    await press("Retry");
    await confirm(page);
    await shows(page, "h1", ["Nothing needs you"]);
    assert.equal((await queue.show("parked")).max_activations, 8);

    await tab.visit("work?id=behind");
    await shows(page, ".edge-standing a", ["crashed~2"]);
    await press("Cancel");
    await page.getByLabel("Reason").fill("no longer wanted");
    await page.keyboard.press("Escape");
    assert.equal((await queue.show("behind")).state, "blocked");
    await press("Cancel");
    await confirm(page);
    await shows(page, ".reason", ["cancelled no longer wanted"]);

    await tab.visit("work?id=parked");
    await press("Cancel");
    await queue.run();
    await page.getByRole("button", { name: "Cancel the Work" }).click();
    await page.getByRole("dialog").getByText("work_state").waitFor();
  });

  await t.step("a note outlives links, reloads, keys and a failed request", async () => {
    await using scene = await testUi();
    const { queue, ui } = scene;
    await queue.submitAll(
      ["a", "b"].map((id) => ({ worker: "asker", id, payload: { question: "One\nTwo?" } })),
    );
    await queue.run({ jobs: 1 });
    await using tab = await open(browser, ui);
    const { page } = tab;
    await shows(page, ".pill", ["2"]);
    const form = page.locator("form", { hasText: "Gate g2" });
    await form.getByRole("radio", { name: "no" }).check();
    await page.keyboard.press("3");
    await form.getByRole("textbox").pressSequentially("not j");
    await queue.answer("g1", "yes");
    await shows(page, "form a", ["b"]);
    await page.keyboard.type("ust 1");
    await form.getByRole("link").click();
    await shows(page, "h1", ["b"]);
    await page.goBack();
    await page.reload();
    await page.route("**/api/answer", (route) => route.abort(), { times: 1 });
    await form.getByRole("button").click();
    await page.getByRole("log").getByText("server_gone").waitFor();
    await form.getByRole("button").click();
    await shows(page, "h1", ["Nothing needs you"]);
    await queue.run();
    assert.deepEqual((await queue.show("b")).result, { option: "no", note: "not just 1" });
    await tab.visit("work?id=b");
    await page.locator(".timeline").getByText("no by tester not just 1").waitFor();

    await queue.submit({ worker: "asker", id: "free", payload: { options: [] } });
    await queue.run();
    await tab.visit("work?id=free");
    await page.getByLabel("Your answer").fill("Two\nlines");
    await page.getByRole("button", { name: "Answer" }).click();
    await page.locator(".timeline").getByText("by tester").waitFor();
    await queue.run();
    assert.equal((await queue.show("free")).result.option, "Two\nlines");
  });

  await t.step("whoever is too late for a gate is told, and gets the note back", async () => {
    await using scene = await testUi();
    const { queue, ui, options } = scene;
    await queue.submitAll(["a", "b"].map((id) => ({ worker: "asker", id })));
    await queue.submit({
      worker: "asker",
      id: "c",
      payload: { default: "no", timeout_seconds: 3_600 },
    });
    await queue.run({ jobs: 1 });
    await using tab = await open(browser, ui, "gates");
    const { page } = tab;
    const [first, second] = ["g1", "g2"].map((id) =>
      page.locator("form", { hasText: `Gate ${id}` })
    );
    await first.getByRole("radio", { name: "no" }).check();
    await first.getByRole("textbox").fill("raced");
    await second.getByRole("textbox").fill("half written");
    await page.route(
      "**/api/answer",
      (route) => queue.answer("g1", "yes").then(() => route.continue()),
    );
    await first.getByRole("button").click();
    await page.getByRole("log").getByText('tester answered "yes"').waitFor();
    await queue.answer("g2", "yes");
    await shows(page, "form a", ["c"]);
    await shows(page, ".toast[data-state=failed] q", ["raced", "half written"]);

    const clock = { ...systemClock, now: () => Date.now() + 7_200_000 };
    await using later = await serve({ ...options, clock });
    await using laterTab = await open(browser, later);
    await shows(laterTab.page, "h1, .card .tag, .card button", ["Nothing needs you", "timed out"]);
  });
});
