/** The rules for gates and signals, stated over the history alone. */
import { plus, sizeOf } from "../history.ts";
import { must } from "../invariants.ts";
import { actFor, openGate } from "./finishes.ts";
import { barsAgent } from "./limits.ts";

export const WAIT_RULES = {
  Gate(h, { claim_id, gate }, { actor, at }) {
    const { work_id } = actFor(h, claim_id, actor, "open");
    h.patch("claim", claim_id, { gate: openGate(h, work_id, gate, at) });
  },
  GateAnswer(h, { gate_id, source, option }, { actor, at }) {
    const gate = h.get("gate", gate_id);
    const allowed = source === "person"
      ? !(gate.deadline <= at) && gate.options.includes(option) && actor.role !== "worker"
      : gate.deadline <= at && option === gate.default;
    must("first_answer", allowed && !gate.closed, `${gate_id} took "${option}" from a ${source}`);
    const by = source === "person" ? actor.id : undefined;
    h.patch("gate", gate_id, { closed: { source, option, by } });
    h.patchWork(gate.work_id, { gate: undefined });
  },
  Suspend(h, { dispatch_id, epoch, refusal, handover }, { actor }) {
    const { claims } = h.get("batch", dispatch_id);
    actFor(h, claims[0], actor, "open");
    must("same_worker", claims.length === 1 && epoch === actor.epoch + 1, "It cannot be resumed");
    h.patch("dispatch", dispatch_id, {
      state: "suspended",
      epoch,
      limited: refusal && true,
      handover,
    });
    for (const kind of ["logical", "native"]) h.useSlot(kind, -1);
  },
  Resume(h, { dispatch_id, epoch, run, launch }, { at }) {
    const dispatch = h.get("dispatch", dispatch_id);
    const claim = h.get("claim", h.get("batch", dispatch_id).claims[0]);
    const { closed } = dispatch.limited ? { closed: {} } : h.get("gate", claim.gate) ?? {};
    const barred = barsAgent(h, h.get("work", claim.work_id), at);
    must(barred, barred === undefined, `${dispatch_id} resumed`);
    const due = dispatch.state === "suspended" && epoch === dispatch.epoch + 1 && closed;
    must("same_worker", due, `${dispatch_id} resumed out of turn`);
    must("waits_are_kept", !h.get("paused", `work ${claim.work_id}`), `${claim.work_id} is paused`);
    const deadline = plus(at, dispatch.timeout_ms);
    h.patch("dispatch", dispatch_id, { state: launch ?? "bound", epoch, run, deadline });
    if (launch) {
      must("same_worker", dispatch.handover, `${dispatch_id} was launched without its workspace`);
      const { run_id } = dispatch.run;
      h.patch("assignment", dispatch_id, { deadline, resumes: { epoch, ...run_id && { run_id } } });
    }
    for (const kind of ["logical", "native"]) h.useSlot(kind, 1);
    if (closed.source !== "timeout") return;
    const { id, activations, budget } = h.get("work", claim.work_id);
    must("bounded_spending", activations < budget, `${id} resumed past its budget`);
    h.patchWork(id, { activations: activations + 1 });
  },
  Signal(h, { work_id, name, data }) {
    const { signals, wait } = h.get("work", work_id);
    h.patchWork(work_id, {
      signals: [...signals, { number: h.count("signals", 1), name, bytes: sizeOf(data) }],
      wait: wait?.name === name ? undefined : wait,
    });
  },
};
