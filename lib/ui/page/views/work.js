/** One Work: why it stands where it does, its Claims, and what it was given. @module */
/** @import { Replies } from "../api.js" */
/** @import { View } from "../main.js" */
import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, empty, json, oid, pager, prose, section, time, workLink } from "../format.js";
import { to } from "../route.js";
import { gateForm } from "./gates.js";
import { timeline } from "./timeline.js";

/** @type {View} */
export async function workView({ params: { id, cursor }, get, overview, preview }) {
  const [work, claims] = await Promise.all([get("show", { id }), get("claims", { id, cursor })]);
  // Forecasting the grants ahead of queued Work is by far the slowest part, so it comes last.
  if (work.state === "queued") preview(draw(work, claims, work.reason, overview));
  return draw(work, claims, (await get("explain", { id })).reason, overview);
}

/**
 * @param {Replies["show"]} work
 * @param {Replies["claims"]} claims
 * @param {Replies["show"]["reason"]} reason
 * @param {Replies["queue"]} overview
 */
function draw(work, { claims, next }, reason, overview) {
  const why = reason ? [h("code", {}, reason.code), " ", prose(reason.message)] : "…";
  const open = work.gates.filter((gate) => gate.closed === undefined);
  return [
    h(
      "header.title",
      {},
      h("h1.id", {}, work.id),
      badge(work.state),
      h("a.button", { href: to("graph", { id: work.id }) }, "Show in the graph"),
    ),
    open.length === 0 && h("p.reason", {}, why),
    h(
      "div.columns",
      {},
      h(
        "div",
        {},
        open.map((gate) => gateForm(gate, overview)),
        section(
          "Claims",
          "newest first",
          claims.length === 0 ? empty("No Claim yet.") : timeline(claims, work.gates),
          pager(next),
        ),
      ),
      h(
        "aside",
        {},
        section("Work", "", facts(work)),
        section("Payload", "", fields(work.payload)),
        work.result && section("Result", "last verified", fields(work.result)),
      ),
    ),
  ];
}

/** @type {(work: Replies["show"]) => Element} */
function facts(work) {
  /** @type {(name: "worker" | "pool" | "key") => Element} */
  const filter = (name) => h("a", { href: to("queue", { [name]: work[name] }) }, work[name]);
  const edges = work.after.map((edge) =>
    h("div", {}, typeof edge === "string" ? workLink(edge) : format.subjectName(edge))
  );
  const branch = work.branch ?? work.pin?.branch;
  return format.facts([
    ["worker", filter("worker")],
    ["pool", filter("pool")],
    ["key", filter("key")],
    ["priority", work.priority],
    ["budget", `${work.activations} of ${format.plural(work.max_activations, "activation")}`],
    ["failed attempts", work.attempts > 0 && work.attempts],
    ["after", edges.length > 0 && edges],
    ["branch", branch && h("code", {}, branch)],
    ["base", work.base && h("code", {}, work.base)],
    ["pinned", work.pin && oid(work.pin.commit)],
    ["pull request", work.pull_request && `#${work.pull_request}`],
    ["issue", work.issue && `${work.issue.repository}#${work.issue.number}`],
    ["signals", work.signals.join(", ")],
    ["replaces", work.replaces && workLink(work.replaces)],
    ["replaced by", work.superseded_by && workLink(work.superseded_by)],
    ["submitted", [time(work.submitted_at), work.submitted_by && ` by ${work.submitted_by}`]],
    ["expires", work.expires_at && time(work.expires_at)],
  ]);
}

/**
 * Agents write prose, which is unreadable as one JSON string.
 * @type {(value: unknown) => Element}
 */
function fields(value) {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const rows = Object.entries(isObject ? value : { value }).map(([name, field]) => [
    h("dt", {}, name),
    h("dd", {}, typeof field === "string" && field.trim() ? h("pre", {}, field) : json(field)),
  ]);
  return rows.length === 0 ? h("p.soft", {}, "empty") : h("dl.fields.panel", {}, rows);
}
