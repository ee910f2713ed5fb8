/** Polls the queue, and draws the view again when the ledger or the address has changed. @module */
/** @import { Overview } from "../views/overview.ts" */
import { problemOf, reader, takeSecret } from "./api.js";
import { h, patch } from "./dom.js";
import { empty, problem, prose } from "./format.js";
import { frame } from "./frame.js";
import { onKey } from "./keys.js";
import { currentRoute } from "./route.js";
import { commitView } from "./views/commit.js";
import { gatesView } from "./views/gates.js";
import { graphView } from "./views/graph.js";
import { ledgerView } from "./views/ledger.js";
import { queueView } from "./views/queue.js";
import { sharesView } from "./views/shares.js";
import { workView } from "./views/work.js";

/**
 * What a view is drawn from.
 * @typedef {object} Scene
 * @property {import("./route.js").Route["params"]} params
 * @property {Overview} overview
 * @property {import("./api.js").Get} get
 * @property {(content: import("./dom.js").Leaf[]) => void} preview Fills a page that is still empty.
 */
/** @typedef {(scene: Scene) => Promise<import("./dom.js").Leaf[]>} View */

/** @type {Map<string, View>} */
const VIEWS = new Map(Object.entries({
  queue: queueView,
  work: workView,
  gates: gatesView,
  graph: graphView,
  shares: sharesView,
  ledger: ledgerView,
  commit: commitView,
}));

const POLL_MS = 1_000;
/** A timer can run out with no commit, and change why a Work waits. */
const REDRAW_MS = 15_000;

const top = /** @type {HTMLElement} */ (document.getElementById("frame"));
const main = /** @type {HTMLElement} */ (document.getElementById("view"));
let visit = new AbortController();
/** @type {Overview | undefined} */
let overview;

/** Shows what the address names, and keeps it current until the address changes. */
async function navigate() {
  takeSecret();
  visit.abort();
  const { signal } = visit = new AbortController();
  const { view, params } = currentRoute();
  const get = reader(params.at, signal);
  const page = `${view} ${params.id} ${params.cursor}`;
  main.ariaBusy = "true";
  for (let drawn = { version: "", atMs: 0 }; !signal.aborted; await pause()) {
    try {
      overview = await get("queue");
      patch(top, frame(overview, undefined));
      document.title = [params.id ?? view, overview.name, "Reprise"].join(" · ");
      const version = `${overview.head} ${overview.error?.code}`;
      if (version === drawn.version && performance.now() - drawn.atMs < REDRAW_MS) continue;
      /** @type {Scene["preview"]} */
      const preview = (content) => {
        if (drawn.version === "" && !signal.aborted) show(page, content);
      };
      const content = await contentOf(view, { params, overview, get, preview });
      signal.throwIfAborted();
      show(page, content);
      drawn = { version, atMs: performance.now() };
    } catch (error) {
      if (signal.aborted) return;
      patch(top, frame(overview, problemOf(error)));
      if (drawn.version === "") show("", []);
    }
  }
}

/** @type {(view: string, scene: Scene) => ReturnType<View>} */
async function contentOf(view, scene) {
  if (scene.overview.error && !scene.overview.head) return [];
  if (!scene.overview.head) {
    const next = "`reprise submit WORKER` creates it, and it will appear here.";
    return [empty(h("strong", {}, "There is no queue yet."), prose(next))];
  }
  try {
    return await VIEWS.get(view)?.(scene) ?? [empty("There is no such view.")];
  } catch (error) {
    return [problem(problemOf(error))];
  }
}

/** @type {(page: string, content: import("./dom.js").Leaf[]) => void} */
function show(page, content) {
  const turned = main.firstElementChild?.getAttribute("data-key") !== page;
  patch(main, h("div", { "data-key": page }, content));
  main.ariaBusy = "false";
  for (const slider of top.querySelectorAll("input")) slider.value = slider.defaultValue;
  if (!turned) return;
  main.querySelector(".graph [aria-current]")?.scrollIntoView({
    block: "center",
    inline: "center",
  });
  scrollTo(0, 0);
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
}

/** Frames stop while the tab is hidden, and so does the polling. */
function pause() {
  return new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), POLL_MS));
}

addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
navigate();
