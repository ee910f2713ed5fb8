/** What the checks made of a Claim's work. @module */
import type { VNode } from "preact";
import type { CheckVerdict } from "../../../protocol/types/mod.ts";
import { Oid } from "../parts.tsx";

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
    <div class="checks">
      {verdicts.map((verdict) =>
        verdict.passed
          ? (
            <div>
              <Verdict {...verdict} />
            </div>
          )
          : (
            <details open={isLast(verdict)}>
              <summary>
                <Verdict {...verdict} pending={delivered && isLast(verdict)} />
              </summary>
              <pre class="output panel">{[verdict.detail, verdict.output].filter(Boolean).join("\n\n")}</pre>
            </details>
          )
      )}
    </div>
  );
}

function Verdict(
  { name, passed, commit, reused, start_passes, pending }: CheckVerdict & { pending?: boolean },
): VNode {
  const [state, words] = passed
    ? ["done", "passed"]
    : pending
    ? ["waiting", "does not pass yet"]
    : ["failed", "failed"];
  return (
    <>
      <span class="tag" data-state={state}>
        {name} {words}
      </span>{" "}
      <span class="soft">
        {commit && (
          <>
            on <Oid id={commit} />
          </>
        )}
        {reused && ", as judged before"}
        {start_passes !== undefined &&
          `, and ${start_passes ? "passes" : "fails too"} where the Claim started`}
      </span>
    </>
  );
}
