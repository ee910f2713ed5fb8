// A planner. It writes no code, and hands its own target on to the Work that it submits.
import { connect } from "../agent.ts";

interface Claim {
  payload: { modules: string[] };
  land: string;
}

using tools = await connect();
const { payload, land } = await tools.call<Claim>("work_queue_read");
const nodes = payload.modules.map((name) => ({
  worker: "module",
  id: name,
  payload: { name },
  land,
}));
await tools.call("work_queue_submit", { nodes });
await tools.call("work_queue_claim_finish");
