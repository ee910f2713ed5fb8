/** The small pieces that every view is made of. @module */
/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { currentRoute, here, to } from "./route.js";

const NUMBER = new Intl.NumberFormat("en");
const TIME = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });
const SHORT_OID_CHARS = 10;

/** @type {(value: number) => string} */
export const count = (value) => NUMBER.format(value);

/** @type {(value: number, noun: string) => string} */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {(at: string) => Element} */
export const time = (at) => h("time", { datetime: at, title: at }, TIME.format(new Date(at)));

/** @type {(from: string, until: string) => string} */
export function duration(from, until) {
  const seconds = Math.max(0, Date.parse(until) - Date.parse(from)) / 1000;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** @type {(state: string, label?: string) => Element} */
export const badge = (state, label = state) => h("span.badge", { "data-state": state }, label);

/** @type {(id: string) => Element} */
export const workLink = (id) => h("a.id", { href: to("work", { id }), title: id }, id);

/** @type {(id: string) => Element} */
export function commitLink(id) {
  const [short] = id.split("-");
  return h("a.id", { href: to("commit", { id: short }), title: id }, short);
}

/** @type {(id: string) => Element} */
export const oid = (id) => h("code", { title: id }, id.slice(0, SHORT_OID_CHARS));

/** @type {(value: unknown) => Element} */
export const json = (value) => h("pre", {}, JSON.stringify(value, null, 2));

/** @type {(subject: import("../../protocol/types/mod.ts").ForgeSubject) => string} */
export const subjectName = ({ kind, repository = "", number }) =>
  `${kind.replace("_", " ")} ${repository}#${number}`;

/**
 * A message of Reprise's own, with its commands set as code.
 * @type {(text: string) => (Element | string)[]}
 */
export const prose = (text) =>
  text.split(/`(reprise [^`]*)`/).map((part, index) => index % 2 ? h("code", {}, part) : part);

/** @type {(problem: import("../failure.ts").Problem, after?: string) => Element} */
export const problem = ({ code, message, hint }, after) =>
  h(
    "div.problem",
    { role: "alert" },
    h("p", {}, h("code", {}, code), " ", message),
    hint && h("p.soft", {}, "hint: ", prose(hint)),
    after && h("p.soft", {}, after),
  );

/** @type {(...children: Child[]) => Element} */
export const empty = (...children) => h("p.empty", {}, ...children);

/** @type {(title: string, aside: Child, ...children: Child[]) => Element} */
export const section = (title, aside, ...children) =>
  h(
    "section",
    { "data-key": title },
    h("header", {}, h("h2", {}, title), h("span.soft", {}, aside)),
    ...children,
  );

/**
 * Labelled values. One that is absent is left out.
 * @type {(rows: [string, Child][]) => Element}
 */
export const facts = (rows) =>
  h(
    "dl",
    {},
    rows.filter(([, value]) => value || value === 0)
      .map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );

/**
 * A table. A heading that starts with `>` is set to the right, as are the cells marked `.number`.
 * @type {(name: string, headings: string[], rows: Element[]) => Element}
 */
export function table(name, headings, rows) {
  const cells = headings.map((heading) =>
    h(heading.startsWith(">") ? "th.number" : "th", { scope: "col" }, heading.replace(">", ""))
  );
  const head = h("thead", {}, h("tr", {}, cells));
  return h("div.panel", {}, h(`table.${name}`, {}, head, h("tbody", {}, rows)));
}

/** @type {(next: number | undefined, labels?: [first: string, next: string]) => Element} */
export const pager = (next, [first, onward] = ["Newest", "Older"]) =>
  h(
    "nav.pager",
    { "aria-label": "Pages" },
    currentRoute().params.cursor && h("a.button", { href: here({}) }, `← ${first}`),
    next && h("a.button", { href: here({ cursor: next }), rel: "next" }, `${onward} →`),
  );
