// It is granted only after every rule's Work has returned, and each return has been verified.
import { type Claim, connect } from "../agent.ts";
import type { Totals } from "./rules.ts";

using tools = await connect();
const { result_refs } = await tools.call<Claim<null, never, Totals>>("work_queue_read");
const rules = result_refs.map(({ value }) => value).sort((a, b) => b.lines - a.lines);
const lines = rules.reduce((sum, totals) => sum + totals.lines, 0);
await tools.call("set_work_queue_result", { result: { lines, rules } });
await tools.call("work_queue_claim_finish");
