/** One queue commit, with its operations in full. @module */
/** @import { View } from "../main.js" */
import { h } from "../dom.js";
import { facts, json, pager, section, time } from "../format.js";
import { to } from "../route.js";
import { operationLine } from "./operation.js";

const MAX_UNFOLDED_OPERATIONS = 8;

/** @type {View} */
export async function commitView({ params: { id, cursor }, get }) {
  const commit = await get("commit", { id, cursor });
  const { actor, request, operations, next } = commit;
  const open = operations.length <= MAX_UNFOLDED_OPERATIONS;
  const rows = operations.map((op) =>
    h("details", { open, "data-row": true }, h("summary", {}, operationLine(op)), json(op))
  );
  const then = to("queue", { at: `q${commit.number}` });
  return [
    h(
      "header.title",
      {},
      h("h1.id", {}, commit.id),
      h("a.button", { href: then }, "Show the queue as it was then"),
    ),
    facts([
      ["time", time(commit.at)],
      ["actor", `${actor.role} ${actor.id}`],
      ["request", [request.kind, " ", h("code", {}, request.id)]],
    ]),
    section(
      "Operations",
      cursor && "continued",
      h("div.operations.panel", {}, rows),
      pager(next, ["First", "Next"]),
    ),
  ];
}
