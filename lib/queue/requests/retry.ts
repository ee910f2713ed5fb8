import { canonicalBytes } from "../../protocol/canonical.ts";
import { MAX_NAME_BYTES } from "../../protocol/limits.ts";
import { isReplaceable } from "../operations/supersede.ts";
import type { State } from "../state/layer.ts";
import { positions, work } from "../state/tables.ts";
import type { Planner } from "./request.ts";

/** Supersedes Work under the next free id of the form `id~2`. */
export const retry: Planner<"retry"> = ({ state, emit }, { work_ids }) => {
  const ids = work_ids ??
    work.values(state).filter((old) => isReplaceable(state, old)).map((old) => old.id).toArray();
  for (const work_id of new Set(ids)) {
    emit({ type: "Supersede", work_id, replacement_id: replacementId(state, work_id) });
  }
};

function replacementId(state: State, old: string): string {
  const stem = [...old.replace(/~\d+$/, "")];
  for (let generation = 2;; generation++) {
    const suffix = `~${generation}`;
    while (canonicalBytes(stem.join("") + suffix) > MAX_NAME_BYTES) stem.pop();
    const id = stem.join("") + suffix;
    if (positions.get(state, id) === undefined) return id;
  }
}
