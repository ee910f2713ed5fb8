/** Stride scheduling as the rules state it, with every member revisited on every pick. */
import { Buffer } from "node:buffer";

const gcd = (a, b) => b === 0 ? a : gcd(b, a % b);
const lcm = (weights) => weights.reduce((a, b) => a * b / gcd(a, b), 1);
const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** A clock is plain data, and `passes` is a list of pairs so that any name can be a member. */
function tick({ time = 0, passes = [], active = [] } = {}, eligible, strideOf) {
  const pass = new Map(passes);
  for (const member of eligible.filter((m) => !active.includes(m))) {
    pass.set(member, Math.max(pass.get(member) ?? 0, time + strideOf(member)));
  }
  const winner = eligible.reduce((best, m) => pass.get(m) < pass.get(best) ? m : best);
  time = pass.get(winner);
  pass.set(winner, time + strideOf(winner));
  return [winner, { time, passes: [...pass].sort(), active: eligible }];
}

/** The winner among the eligible Work of a pool, given in ledger order, and the clocks after it. */
export function naivePick(policy, clocks, eligible) {
  if (eligible.length === 0) return { clocks };
  const classes = [...new Set(eligible.map((work) => work.priority))].sort();
  const [priority, classClock] = policy.mode === "strict" ? [classes[0], clocks.classes] : tick(
    clocks.classes,
    classes,
    (member) => lcm(policy.class_weights) / policy.class_weights[member - 1],
  );
  const rivals = eligible.filter((work) => work.priority === priority);
  const weights = new Map(Object.entries(policy.key_weights));
  const [key, keyClock] = tick(
    clocks[priority],
    [...new Set(rivals.map((work) => work.key))].sort(byBytes),
    (member) => lcm([...weights.values()]) / (weights.get(member) ?? 1),
  );
  return {
    winner: rivals.find((work) => work.key === key),
    clocks: { ...clocks, classes: classClock, [priority]: keyClock },
  };
}
