/** The queue commits. @module */
/** @import { View } from "../main.js" */
/** @import { LogPage } from "../../history/log.ts" */
import { h } from "../dom.js";
import { commitLink, oid, pager, plural, section, table, time } from "../format.js";
import { to } from "../route.js";
import { operationLine } from "./operation.js";

const HEADINGS = ["Commit", "Time", "Actor", "Operations", ""];

/** @type {View} */
export async function ledgerView({ params, get, overview: { at, head = "", commits: total } }) {
  const { commits, next } = await get("log", { cursor: params.cursor ?? at?.number });
  return [section(
    "Ledger",
    [`${plural(total, "queue commit")}, up to Git commit `, oid(head)],
    table("ledger", HEADINGS, commits.map(row)),
    pager(next),
  )];
}

/** @type {(commit: LogPage["commits"][number]) => Element} */
function row({ id, number, at, actor, operations, more }) {
  const rest = h("a", { href: to("commit", { id: `q${number}` }) }, "and more");
  return h(
    "tr",
    { "data-key": id, "data-row": true },
    h("td", {}, commitLink(id)),
    h("td.soft", {}, time(at)),
    h("td", { title: actor.id }, actor.role, h("span.soft", {}, ` ${actor.id}`)),
    h("td", {}, operations.map((op) => h("div", {}, operationLine(op))), more && rest),
    h("td.number", {}, h("a.soft", { href: to("queue", { at: `q${number}` }) }, "queue then →")),
  );
}
