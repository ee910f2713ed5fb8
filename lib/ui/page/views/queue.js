/** The counts, and the Work that matches the filters. @module */
/** @import { Scene, View } from "../main.js" */
/** @import { StatusPage } from "../../views/status.ts" */
/** @import { Stats } from "../../../queue/views/stats.ts" */
import { h } from "../dom.js";
import { badge, count, empty, pager, plural, prose, table, workLink } from "../format.js";
import { here } from "../route.js";

const PAGE_ROWS = 50;
const FIELDS = /** @type {const} */ (["worker", "pool", "key"]);
const HEADINGS = ["Work", "State", "Worker", "Key", ">Priority", ">Claims", "Reason"];

/** @type {View} */
export async function queueView(scene) {
  const { params, overview: { stats } } = scene;
  const { work, next } = await findWork(scene);
  return [
    counts(stats, params.state),
    notices(stats),
    toolbar(scene),
    work.length === 0 ? empty("No Work matches.") : table("work", HEADINGS, work.map(row)),
    pager(next),
  ];
}

/**
 * One request scans only part of a large queue, so this asks until it has a page.
 * @type {(scene: Scene) => Promise<StatusPage>}
 */
async function findWork({ params, get, overview }) {
  const total = Object.entries(overview.stats.states).find(([state]) => state === params.state)
    ?.[1];
  let { work, next } = await get("status", params);
  while (next !== undefined && work.length < PAGE_ROWS && work.length !== total) {
    const page = await get("status", { ...params, cursor: next });
    [work, next] = [[...work, ...page.work], page.next];
  }
  return {
    work: work.slice(0, PAGE_ROWS),
    next: work[PAGE_ROWS]?.position ?? (work.length === total ? undefined : next),
  };
}

/** @type {(stats: Stats, chosen: string | undefined) => Element} */
function counts({ work, states }, chosen) {
  /** @type {(state: string | undefined, value: number) => Element} */
  const tile = (state, value) =>
    h(
      value === 0 ? "a.none" : "a",
      { href: here({ state }), "aria-current": state === chosen && "true" },
      state ? badge(state) : h("span", {}, "all"),
      h("b", {}, count(value)),
    );
  const tiles = Object.entries(states).map(([state, value]) => tile(state, value));
  return h("nav.counts.panel", { "aria-label": "States" }, tile(undefined, work), tiles);
}

/** @type {(stats: Stats) => Element} */
function notices({ paused, workers, moved_to }) {
  const texts = [
    moved_to && `This queue was handed over to ${moved_to}.`,
    paused.admission && "Admission is paused.",
    paused.grants && "Grants are paused. `reprise resume` lifts that.",
    ...workers.map(({ name, paused }) =>
      paused &&
      `Worker ${name} is paused${paused === "operator" ? "" : ": its engine kept failing"}.`
    ),
  ];
  return h("div", {}, texts.map((text) => text && h("p.notice", {}, prose(text))));
}

/** @type {(scene: Scene) => Element} */
function toolbar({ params, overview: { stats } }) {
  /** @type {(event: Event) => void} */
  const search = ({ target }) =>
    location.replace(here({ search: /** @type {HTMLInputElement} */ (target).value.trim() }));
  const label = "Search by id";
  const pools = stats.pools.map(({ name, claims, max_claims }) => [
    " · ",
    h("a.quiet", { href: here({ pool: name }) }, `pool ${name}`),
    ` ${claims}/${max_claims}`,
  ]);
  return h(
    "div.toolbar",
    { "data-key": "toolbar" },
    h("input", {
      type: "search",
      value: params.search,
      placeholder: label,
      "aria-label": label,
      "data-shortcut": "/",
      spellcheck: "false",
      oninput: search,
    }),
    FIELDS.map((name) =>
      params[name] &&
      h(
        "a.button",
        { href: here({ [name]: undefined }), title: "Remove this filter" },
        `${name}: ${params[name]} ×`,
      )
    ),
    h(
      "span.soft",
      {},
      `${plural(stats.claims, "Claim")} · ${plural(stats.yields, "yield")}`,
      pools,
    ),
  );
}

/** @type {(work: StatusPage["work"][number]) => Element} */
function row({ id, state, worker, key, priority, activations, reason }) {
  return h(
    "tr",
    { "data-key": id, "data-row": true },
    h("td", {}, workLink(id)),
    h("td", {}, badge(state)),
    h("td", {}, h("a.quiet", { href: here({ worker }), tabindex: -1 }, worker)),
    h("td", {}, h("a.quiet", { href: here({ key }), tabindex: -1 }, key)),
    h("td.number", {}, priority),
    h("td.number", {}, count(activations)),
    h("td.soft", { title: reason?.message }, reason && prose(reason.message)),
  );
}
