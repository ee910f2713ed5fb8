/** What runs have used. It is the engines' own report, and what they left out is not shown as zero. @module */
import type { ComponentChildren, VNode } from "preact";
import type { Spending } from "../../../protocol/types/mod.ts";
import { compact, count, dollars, dotted, plural, span } from "../kit/format.ts";
import { facts, Section } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useScene } from "../kit/scene.ts";

const MAX_LISTED_SPENDERS = 5;

/** The tokens that budgets count, which leaves out cached input. */
export function tokensOf({ usage: { input_tokens, output_tokens } }: Spending): number | undefined {
  return input_tokens === undefined ? output_tokens : input_tokens + (output_tokens ?? 0);
}

/** The cost and the tokens in a few words, or none if neither was reported. */
export function spentText(spent: Spending): string {
  const tokens = tokensOf(spent);
  return dotted(costText(spent), tokens !== undefined && `${compact(tokens)} tokens`);
}

/** A cost that lacks some runs' share is only a lower bound. */
export function costText({ usage: { cost_usd }, runs_without_cost }: Spending): string | undefined {
  if (cost_usd === undefined) return undefined;
  return `${runs_without_cost > 0 ? "≥ " : ""}${dollars(cost_usd)}`;
}

/** The rows of a `dl` that give each kind of token, the time, and what was not reported. */
export function spendingFacts(spent: Spending): ComponentChildren {
  const { usage, run_ms, runs, runs_without_cost, runs_without_tokens } = spent;
  const kinds = { in: usage.input_tokens, cached: usage.cached_tokens, out: usage.output_tokens };
  const tokens = Object.entries(kinds)
    .map(([kind, value]) => value !== undefined && `${compact(value)} ${kind}`);
  const unknown = Object.entries({ cost: runs_without_cost, tokens: runs_without_tokens })
    .flatMap(([what, lacking]) => lacking === 0 ? [] : `${what} of ${plural(lacking, "run")}`);
  return facts({
    tokens: dotted(...tokens),
    "agent time": runs > 0 && `${span(run_ms)} in ${plural(runs, "run")}`,
    "not reported": unknown.join(", "),
  });
}

/** What the whole queue cost, and who spent most. */
export function Cost(): VNode {
  const { stats } = useScene().overview;
  const figure = (label: string, spent: Spending): VNode => (
    <p>
      <b>{spent.runs === 0 ? "none" : costText(spent) ?? "unknown"}</b> <small>{label}</small>
    </p>
  );
  return (
    <Section name="Cost">
      <div class="cost panel stack">
        {stats.runs === 0 ? <p class="soft">No run has ended yet.</p> : [
          <div class="figures pair">
            {figure("today (UTC)", stats.today!)}
            {figure("in all", stats)}
          </div>,
          <dl>{spendingFacts(stats)}</dl>,
          spenders("worker", stats.workers),
          spenders("key", stats.keys),
        ]}
      </div>
    </Section>
  );
}

function spenders(filter: "worker" | "key", all: (Spending & { name: string })[]): VNode | null {
  const known = all.filter(spentText).sort((a, b) =>
    (b.usage.cost_usd ?? 0) - (a.usage.cost_usd ?? 0) || (tokensOf(b) ?? 0) - (tokensOf(a) ?? 0)
  );
  if (known.length < 2) return null;
  const others = known.length - MAX_LISTED_SPENDERS;
  return (
    <div class="spenders">
      <small>by {filter}{others > 0 && `, without ${count(others)} that spent less`}</small>
      {known.slice(0, MAX_LISTED_SPENDERS).map((spent) => (
        <p key={spent.name}>
          <a class="quiet" href={to("queue", { [filter]: spent.name })}>{spent.name}</a>
          <span class="soft when">{spentText(spent)}</span>
        </p>
      ))}
    </div>
  );
}
