/** What the checks made of a Claim's work. @module */
import type { VNode } from "preact";
import type { CheckVerdict, Doubts } from "../../../protocol/types/mod.ts";
import { asPrinted, joined } from "../kit/format.ts";
import { oid, phrase, quote, soft, tag } from "../kit/inline.tsx";
import { Excerpt } from "../kit/parts.tsx";

/**
 * Every verdict, oldest first. A failure is unfolded unless a later round judged again. One that
 * stands in a Claim which was `delivered` only says that the job is not done yet.
 */
export function Checks(
  { verdicts, delivered }: { verdicts: CheckVerdict[]; delivered: boolean },
): VNode {
  const isLast = (verdict: CheckVerdict): boolean =>
    verdicts.findLast(({ name }) => name === verdict.name) === verdict;
  return (
    <div class="checks stack">
      {verdicts.map((verdict) => {
        const summary = summaryOf(verdict, delivered && isLast(verdict));
        const { detail, output } = verdict.target_fails ?? verdict;
        return verdict.passed && !verdict.flaky
          ? <div>{summary}</div>
          : (
            <details open={isLast(verdict) && !verdict.passed}>
              <summary>{summary}</summary>
              <pre class="output panel">{asPrinted(joined("\n\n", detail, output))}</pre>
            </details>
          );
      })}
    </div>
  );
}

/** What is doubtful about a return, with the evidence, and what its agent said of that. */
export function Flags({ flags = [], agent_reason }: Doubts): VNode {
  return (
    <div class="checks stack">
      {flags.map(({ kind, detail, output }) => (
        <div>
          {tag(kind.replace("_", " "), "waiting")} {detail}
          {output && <Excerpt output={output} />}
        </div>
      ))}
      {agent_reason && <div class="soft">Its agent said: {quote(agent_reason)}</div>}
    </div>
  );
}

function summaryOf(verdict: CheckVerdict, pending: boolean): VNode {
  const { name, passed, commit, reused, flaky, start_passes, target_fails } = verdict;
  const [state, words] = flaky
    ? ["waiting", "passed, flaky"]
    : passed
    ? ["done", "passed"]
    : pending && !target_fails
    ? ["waiting", "does not pass yet"]
    : ["failed", "failed"];
  const circumstances = [
    commit && phrase`on ${oid(commit)}`,
    reused && ", as judged before",
    target_fails && phrase`, and on ${target_fails.branch} alone, at ${oid(target_fails.commit)}`,
    start_passes !== undefined &&
    `, and ${start_passes ? "passes" : "fails too"} where the Claim started`,
  ];
  return phrase`${tag(`${name} ${words}`, state)} ${soft(circumstances)}`;
}
