/** What each priority and each key was granted, against what its weight entitles it to. @module */
/** @import { Child } from "../dom.js" */
/** @import { View } from "../main.js" */
/** @import { Share } from "../../views/shares.ts" */
import { h } from "../dom.js";
import { count, empty, plural, section, table } from "../format.js";
import { to } from "../route.js";

const HEADINGS = ["Priority and key", ">Weight", ">Grants", ">Share", ">By weight", ""];
const NOTE =
  "A key's share is of the grants of its priority. The mark is where the weights put it " +
  "while all these keys have Work ready; one that runs out of Work leaves its turns to the others.";

/** @type {View} */
export async function sharesView({ get }) {
  const { mode, grants, pools } = await get("shares");
  if (grants === 0) return [empty("Nothing has been granted yet.")];
  return [
    ...pools.map(({ name: pool, classes }) => {
      const rows = classes.flatMap((inClass) => [
        row("tr.group", `Priority ${inClass.priority}`, inClass, classes, mode === "weighted"),
        ...inClass.keys.map((inKey) => {
          const link = h("a.id", { href: to("queue", { pool, key: inKey.key }) }, inKey.key);
          return row("tr", link, inKey, inClass.keys, true);
        }),
      ]);
      const scope = `${mode} mode · among the queue's newest ${plural(grants, "grant")}`;
      return section(`Pool ${pool}`, scope, table("shares", HEADINGS, rows));
    }),
    h("p.soft.note", {}, NOTE),
  ];
}

/** @type {(tag: string, name: Child, own: Share, rivals: Share[], weighted: boolean) => Element} */
function row(tag, name, own, rivals, weighted) {
  /** @type {(field: keyof Share) => string} */
  const percent = (field) =>
    `${(100 * own[field] / rivals.reduce((sum, rival) => sum + rival[field], 0)).toFixed(1)}%`;
  const [share, due] = [percent("grants"), percent("weight")];
  const bar = h(
    "svg:svg.bar",
    { height: 16, "aria-hidden": "true" },
    h("svg:rect.track", { y: 4, width: "100%", height: 8, rx: 2 }),
    h("svg:rect", { y: 4, width: share, height: 8, rx: 2 }),
    weighted && h("svg:line", { x1: due, x2: due, y2: 16 }),
  );
  return h(
    tag,
    { "data-row": tag === "tr" },
    h("td", {}, name),
    [weighted && own.weight, count(own.grants), share, weighted && due]
      .map((value) => h("td.number", {}, value)),
    h("td", {}, bar),
  );
}
