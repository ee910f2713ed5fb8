/**
 * Two levels of stride scheduling, in exact integers: priority class, then fairness key, then ledger
 * order. There are five classes but any number of keys, so keys are kept in order of pass, and a
 * pick revisits only those that have run out of eligible Work since the last one.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { keyWeight } from "../../protocol/policy.ts";
import type { Flow, Member } from "../../protocol/stored/scheduler.ts";
import type { Policy } from "../../protocol/types/mod.ts";
import type { Layer } from "../state/layer.ts";
import { table } from "../state/table.ts";
import * as tables from "../state/tables.ts";

type ClassKey = [pool: string, priority: string];
type FlowKey = [...ClassKey, key: string];

const offers = table("offer").by<[...FlowKey, position: number]>();
const classClocks = table("$class_clock").by<[pool: string]>();
const keyTimes = table("$key_time").by<ClassKey>();
const keyMembers = table("key_member").by<FlowKey>();
const keysByPass = table("key_order").by<[...ClassKey, pass: string, key: string]>();
/**
 * The flows that have ceased to be eligible since the last pick of their class. One that is back by
 * the next keeps its pass. In format 4, those that have become eligible wait here too.
 */
const changedFlows = table("key_stirred").by<FlowKey>();

const PRIORITIES = [1, 2, 3, 4, 5];
const IDLE: Member = { pass: "0", active: false };

/** One grant asks for the same key a dozen times. */
let spelled = { key: "", hex: "" };

/** Hexadecimal UTF-8 sorts as the bytes do, which is how ties between keys are broken. */
export function flowKey({ pool, priority, key }: Flow): FlowKey {
  if (key !== spelled.key) spelled = { key, hex: Buffer.from(key).toString("hex") };
  return [pool, String(priority), spelled.hex];
}

/** Puts eligible Work before the scheduler, or takes it away. */
export function setOffered(state: Layer, flow: Flow, position: number, offered: boolean): void {
  const { pool, priority, key } = flow;
  const id = flowKey(flow);
  offers.set(state, [...id, position], offered ? { pool, priority, key, position } : undefined);
  const eligible = offered || offers.first(state, ...id) !== undefined;
  const { active } = keyMembers.get(state, ...id) ?? IDLE;
  if (eligible && !active && tables.formatOf(state) >= 5) {
    // The clock stands still until the next pick, so the key gets the pass that it would get then,
    // and no pick pays for a whole submission. If the key leaves again first, nothing is lost or won:
    // whenever it comes back, it gets at least this pass.
    return toggleKey(state, { pool, priority, key });
  }
  changedFlows.set(state, id, eligible === active ? undefined : { pool, priority, key });
}

/** Charges the pool's next winner one Claim and returns its position, if anything is eligible. */
export function chargeWinner(state: Layer, pool: string): number | undefined {
  const mostUrgent = offers.first(state, pool)?.priority;
  if (mostUrgent === undefined) return undefined;
  const { policy } = tables.queueOf(state);
  const eligible = PRIORITIES.map((p) =>
    p === mostUrgent || p > mostUrgent && offers.first(state, pool, String(p)) !== undefined
  );
  const index = policy.mode === "strict"
    ? eligible.indexOf(true)
    : chargeClass(state, policy, pool, eligible);
  const flow = chargeKey(state, policy, [pool, String(index + 1)]);
  return offers.first(state, ...flowKey(flow))!.position;
}

/** Forgets every pass. Passes earned under one set of weights mean nothing under another. */
export function resetClocks(state: Layer): void {
  for (const clock of [classClocks, keyTimes, keyMembers, keysByPass, changedFlows]) {
    clock.clear(state);
  }
  for (const offer of offers.values(state)) setOffered(state, offer, offer.position, true);
}

function chargeClass(state: Layer, policy: Policy, pool: string, eligible: boolean[]): number {
  const clock = classClocks.get(state, pool) ?? { time: "0", members: PRIORITIES.map(() => IDLE) };
  const stride = (index: number): bigint =>
    commonMultiple(policy.class_weights) / BigInt(policy.class_weights[index]!);
  const passes = clock.members.map((member, index) =>
    eligible[index] && !member.active
      ? joiningPass(member, BigInt(clock.time), stride(index))
      : BigInt(member.pass)
  );
  let winner = eligible.indexOf(true);
  for (const [index, pass] of passes.entries()) {
    if (eligible[index] && pass < passes[winner]!) winner = index;
  }
  classClocks.set(state, [pool], {
    time: String(passes[winner]),
    members: passes.map((pass, index) => ({
      pass: String(index === winner ? pass + stride(index) : pass),
      active: eligible[index]!,
    })),
  });
  return winner;
}

function chargeKey(state: Layer, policy: Policy, classKey: ClassKey): Flow {
  for (const flow of changedFlows.values(state, ...classKey)) toggleKey(state, flow);
  const winner = keysByPass.first(state, ...classKey)!;
  const member = keyMembers.get(state, ...flowKey(winner))!;
  keyTimes.set(state, classKey, member.pass);
  const pass = String(BigInt(member.pass) + keyStride(policy, winner));
  moveKey(state, winner, member, { pass, active: true });
  return winner;
}

/** Enters an idle key into its clock, or takes an active one out. */
function toggleKey(state: Layer, flow: Flow): void {
  const id = flowKey(flow);
  const member = keyMembers.get(state, ...id) ?? IDLE;
  const time = BigInt(keyTimes.get(state, id[0], id[1]) ?? 0);
  const stride = keyStride(tables.queueOf(state).policy, flow);
  const pass = member.active ? member.pass : String(joiningPass(member, time, stride));
  moveKey(state, flow, member, { pass, active: !member.active });
  changedFlows.set(state, id, undefined);
}

function keyStride(policy: Policy, flow: Flow): bigint {
  return commonMultiple(policy.key_weights) / BigInt(keyWeight(policy, flow.key));
}

function moveKey(state: Layer, flow: Flow, from: Member, to: Member): void {
  const [pool, priority, key] = flowKey(flow);
  // The length comes first, so that text order is numeric order.
  const sortable = ({ pass }: Member): string => String(pass.length).padStart(3, "0") + pass;
  if (from.active) keysByPass.set(state, [pool, priority, sortable(from), key], undefined);
  if (to.active) keysByPass.set(state, [pool, priority, sortable(to), key], flow);
  keyMembers.set(state, [pool, priority, key], to);
}

/** A member that was idle earns nothing for the time that it was away. */
function joiningPass(member: Member, time: bigint, stride: bigint): bigint {
  const pass = BigInt(member.pass);
  return pass > time + stride ? pass : time + stride;
}

const multiples = new WeakMap<object, bigint>();

function commonMultiple(weights: number[] | Record<string, number>): bigint {
  const gcd = (a: bigint, b: bigint): bigint => b === 0n ? a : gcd(b, a % b);
  let multiple = multiples.get(weights);
  if (multiple === undefined) {
    multiple = Object.values(weights).map(BigInt).reduce((a, b) => a / gcd(a, b) * b, 1n);
    multiples.set(weights, multiple);
  }
  return multiple;
}
