import { sameJson } from "../../protocol/canonical.ts";
import type { IssueLinkOp } from "../../protocol/types/mod.ts";
import { saveWork } from "../lifecycle/work.ts";
import { workById } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Names a Work's backing Issue, once. */
export const issueLink: Rule<IssueLinkOp> = {
  roles: ["reconciler"],
  apply({ state }, { work_id, repository, number }) {
    const work = workById(state, work_id);
    const issue = { repository, number };
    if (sameJson(work.issue, issue)) return "unchanged";
    ensure(work.issue === undefined, `Work ${JSON.stringify(work_id)} already has an Issue`);
    saveWork(state, { ...work, issue });
  },
};
