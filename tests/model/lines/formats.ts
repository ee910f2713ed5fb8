/** The rules for formats, stated over the history and the frozen schemas alone. */
import { findViolation } from "../../../lib/protocol/validate.ts";
import LINE from "../../../schemas/format4/queue_commit.json" with { type: "json" };
import SHARD from "../../../schemas/format4/shard.json" with { type: "json" };
import { must } from "../invariants.ts";

const TABLES = Object.fromEntries(
  Object.entries(SHARD.properties).map(([table, schema]) => [
    table,
    { ...schema, definitions: SHARD.definitions },
  ]),
);

export const FORMAT_RULES = {
  Upgrade(h, { format }) {
    must("one_format", format > h.get("format"), `The format went to ${format}`);
    h.put("format", "", format);
  },
};

/** The first line sets the format, and after it only an Upgrade may have another. */
export function judgeFormat(h, line) {
  if (h.get("format") === undefined) h.put("format", "", line.version);
  const format = line.operations.find(({ type }) => type === "Upgrade")?.format ?? h.get("format");
  must("one_format", line.version === format, `A line has format ${line.version}, not ${format}`);
  must("one_format", format > 4 || !findViolation(LINE, line), "The line is too new for format 4");
}

/** Until its upgrade, a queue stores only what the release of format 4 would. */
export function judgeChanges(h, changes) {
  if (h.get("format") !== 4) return;
  for (const [key, value] of changes) {
    if (value === null) continue;
    const schema = TABLES[key.split(" ")[0]];
    const fits = schema && !findViolation(schema, JSON.parse(JSON.stringify(value)));
    must("one_format", fits, `The entry "${key}" is too new for format 4`);
  }
}
