/** What surrounds every view: the tabs, how fresh the data is, and the way back from the past. @module */
/** @import { Problem } from "../failure.ts" */
/** @import { Overview } from "../views/overview.ts" */
import { h } from "./dom.js";
import { badge, commitLink, count, problem, time } from "./format.js";
import { KEYS } from "./keys.js";
import { currentRoute, here, to } from "./route.js";

const TABS = {
  Queue: ["queue", "work"],
  Gates: ["gates"],
  Graph: ["graph"],
  Shares: ["shares"],
  Ledger: ["ledger", "commit"],
};

/** @type {(overview: Overview | undefined, failure: Problem | undefined) => import("./dom.js").Leaf[]} */
export function frame(overview, failure) {
  const stale = overview?.head && "This is the last state that was verified.";
  return [
    h(
      "header.top",
      {},
      h("img", { src: "/assets/icon.svg", alt: "Reprise", width: 20, height: 20 }),
      h("strong", {}, overview?.name ?? "Reprise"),
      h("nav", { "aria-label": "Views" }, tabs(overview?.open_gates ?? 0)),
      overview &&
        h("span.where", {}, [overview.remote, overview.branch].filter(Boolean).join(" · ")),
      freshness(overview, failure),
      h("button.key", { popovertarget: "keys", "aria-label": "Keyboard shortcuts" }, "?"),
    ),
    h(
      "aside",
      { id: "keys", popover: true },
      h("dl", {}, KEYS.map(([key, text]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, text)])),
    ),
    currentRoute().params.at && past(failure ? undefined : overview),
    failure ? problem(failure) : overview?.error && problem(overview.error, stale),
  ];
}

/** @type {(gates: number) => Element[]} */
function tabs(gates) {
  const { view } = currentRoute();
  return Object.entries(TABS).map(([label, views], index) =>
    h(
      "a",
      {
        href: to(views[0] ?? ""),
        "data-shortcut": index + 1,
        "aria-current": views.includes(view) && "page",
      },
      label,
      label === "Gates" && gates > 0 && h("span.pill", {}, gates > 999 ? "999+" : gates),
    )
  );
}

/** @type {(overview: Overview | undefined, failure: Problem | undefined) => Element} */
function freshness(overview, failure) {
  const state = failure || overview?.error
    ? badge("failed", "stale")
    : overview?.at
    ? badge("waiting", "past")
    : badge("done", "live");
  const title = overview?.checked_at && `Last read at ${overview.checked_at}`;
  return h("span", { role: "status", title }, state);
}

/** @type {(overview: Overview | undefined) => Element} */
function past(overview) {
  const { at, commits = 0 } = overview ?? {};
  /** @type {(label: string, key: string, number: number) => Element} */
  const step = (label, key, number) =>
    h("a.button", {
      href: number >= 1 && number <= commits && here({ at: `q${number}` }),
      "data-shortcut": key,
    }, label);
  /** @type {(event: Event) => void} */
  const scrub = ({ target }) =>
    location.replace(here({ at: `q${/** @type {HTMLInputElement} */ (target).value}` }));
  return h(
    "div.past",
    { "data-key": "past" },
    at && [
      h("span", {}, "As it was after ", commitLink(at.id), ` of ${count(commits)}, `, time(at.at)),
      step("← Earlier", "[", at.number - 1),
      h("input", {
        type: "range",
        min: 1,
        max: commits,
        value: at.number,
        "aria-label": "Queue commit",
        onchange: scrub,
      }),
      step("Later →", "]", at.number + 1),
    ],
    h("a.button", { href: here({ at: undefined }), "data-shortcut": "n" }, "Back to now"),
  );
}
