import type { Changes, ShownClaim, ShownWork } from "../../api/replies.ts";
import { describeFlakes, standingFailures } from "../../protocol/checks.ts";
import { shortened } from "../../protocol/cut.ts";
import { shellWord, shortId } from "../../protocol/text.ts";
import { durationText } from "../../protocol/time.ts";
import type { CheckVerdict, MessageView, OutputReceipt } from "../../protocol/types/mod.ts";
import type { GateView } from "../../queue/views/gates.ts";
import { totalsText } from "../changes.ts";
import { type CommandSpec, integer, option } from "../command.ts";
import { joinedLines, preview, stateSpan } from "../format.ts";
import { type Line, type Span, styled, table } from "../terminal.ts";
import { budgetText, isReported, spendingText } from "../usage.ts";

const DEFAULT_SHOWN_CLAIMS = 20;
const PREVIEW_CHARS = 90;
const SHOWN_COMMITS = 5;
const SHOWN_FILES = 5;
const SHOWN_OUTPUT_LINES = 12;

export const show: CommandSpec<{ claims?: number }, [string]> = {
  usage: "show <id>",
  summary: "Tell one Work's story",
  options: [
    option("--claims <n>", "only the newest Claims (default: 20, and all with --json)", integer(1)),
  ],
  async run(cli, { claims }, id) {
    const maxClaims = claims ?? (cli.json ? undefined : DEFAULT_SHOWN_CLAIMS);
    const work = await (await cli.queue()).show(id, { maxClaims });
    cli.print(work, () => [
      [
        styled("bold", work.id),
        " is ",
        stateSpan(work.state),
        work.reason ? `: ${work.reason.message}` : "",
      ],
      ...fields(facts(work), "  "),
      ...work.claims.flatMap((claim) => claimLines(claim, work.gates)),
      ...work.result === undefined
        ? []
        : ["", styled("bold", "Result"), ...resultLines(work.result)],
    ]);
  },
};

type Field = [label: string, value: string | false | undefined];

function fields(all: Field[], indent: string): Line[] {
  return table(
    all.flatMap(([label, value]) => value ? [[styled("dim", label), value]] : []),
    indent,
  );
}

function facts(work: ShownWork): Field[] {
  return [
    ["worker", `${work.worker}, in pool ${work.pool}, priority ${work.priority}, key ${work.key}`],
    ["payload", preview(work.payload, PREVIEW_CHARS)],
    [
      "after",
      work.after.map((edge) => typeof edge === "string" ? edge : `${edge.kind} #${edge.number}`)
        .join(", "),
    ],
    ["branch", work.branch ?? work.pin?.branch],
    ["pinned", work.pin?.commit],
    ...landingFields(work),
    ...approvalFields(work),
    ["issue", work.issue && `${work.issue.repository}#${work.issue.number}`],
    ["budget", budgetText(work)],
    ["used", isReported(work) && spendingText(work)],
    ["expires", work.expires_at],
    [
      "replaces",
      work.replaces && work.replaces + (work.rewound_to ? `, from ${work.rewound_to}` : ""),
    ],
    [
      "forked",
      work.forked_from && `from ${work.forked_from.claim_id} of ${work.forked_from.work_id}`,
    ],
    ["paused", work.paused && work.blockers === undefined && "no new Claim is granted"],
    ...(work.blockers ?? []).slice(1).map(({ message }): Field => ["also", message]),
    ...work.messages.map(messageField),
    ...(work.flaky_checks ?? []).map((check): Field => [
      "flaky",
      `check ${check.name}: ${describeFlakes(check)}`,
    ]),
    ["signals", work.signals.join(", ")],
  ];
}

function landingFields(work: ShownWork): Field[] {
  const { land, landed, landing, not_landed, reason, state } = work;
  const { pull, revert, reverted, reverts } = work;
  const step = not_landed?.detail ??
    (reason?.code.startsWith("needs_")
      ? "its agent has finished, and it waits"
      : landing
      ? "its agent has finished, and only the merge remains"
      : state === "done"
      ? "it delivered no commit"
      : state === "cancelled"
      ? "it was cancelled first"
      : "its agent has not finished");
  return [
    ["landed", landed && `on ${landed.branch} as ${landed.commit}`],
    ["reverted", reverted && `on ${reverted.branch} by ${reverted.by}, as ${reverted.commit}`],
    ["revert", !reverted && revert],
    ["reverts", reverts],
    ["pull request", pull?.url],
    [
      "not landed",
      land !== undefined && !reverted && (state !== "done" || !landed) && `on ${land}: ${step}`,
    ],
  ];
}

function approvalFields(work: ShownWork): Field[] {
  const { allow, approval, review, reviews, flags, agent_reason, accepted_by, approved } = work;
  return [
    ["allowed", allow?.join(", ")],
    ["reviews", reviews],
    ["review", review && review + (accepted_by ? `, which accepted it in ${accepted_by}` : "")],
    ...flags.flatMap(({ kind, detail, output }): Field[] => [
      ["flag", `${kind}: ${detail}`],
      ...printedFields(output),
    ]),
    ["agent said", agent_reason && joinedLines(agent_reason)],
    ["approval", approved ? `given by ${approved.by} at ${approved.at}` : approval && "required"],
  ];
}

function claimLines(claim: ShownClaim, gates: GateView[]): Line[] {
  const { claim_id, outcome, delivery, cause, detail, wait, kept } = claim;
  const verdict: Span = delivery === "none"
    ? styled("yellow", outcome ?? "open")
    : styled(delivery === "failed" ? "red" : "green", `${outcome}, delivery ${delivery}`);
  // A failure that the agent went on to mend needs no more than its line.
  const failures = standingFailures(claim.checks);
  const took = claim.duration_ms === undefined ? "" : `, ${durationText(claim.duration_ms)}`;
  return [
    "",
    [
      styled("bold", claim_id),
      " ",
      claim.landing ? `landing on ${claim.landing}: ` : "",
      verdict,
      styled(
        "dim",
        `  ${claim.granted_at}${took}  ${
          claim.landing
            ? "no agent"
            : [claim.engine, claim.worker_agent_id].filter(Boolean).join("  ")
        }`,
      ),
    ],
    ...fields([
      ...claim.messages?.map(messageField) ?? [],
      ["cause", [cause, detail].filter(Boolean).join(": ")],
      ...gates.filter((gate) => gate.claim_id === claim_id).map((
        gate,
      ): Field => [`gate ${gate.gate_id}`, gateText(gate)]),
      ["used", isReported(claim) && spendingText(claim)],
      ...claim.checks.flatMap((verdict) => checkFields(verdict, failures, delivery === "verified")),
      ["result", claim.result && preview(claim.result, PREVIEW_CHARS)],
      ...claim.outputs?.map(outputField) ?? [],
      [
        "sent back",
        wait?.kind === "revision" && `${wait.work_id}: ${preview(wait.note, PREVIEW_CHARS)}`,
      ],
      ["not final", claim.outdated_by && OUTDATED[claim.outdated_by]],
      ...claim.changes ? changeFields(claim.changes) : [],
      ["changed", claim.changes_absent && `unknown: ${claim.changes_absent.message}`],
      ["checkout", claim.checkout],
      ["kept", kept && `undelivered commits: git fetch ${shellWord(kept.where)} ${kept.ref}`],
      ...kept?.other_refs?.map((
        ref,
      ): Field => ["kept", `git fetch ${shellWord(kept.where)} ${shellWord(ref)}`]) ?? [],
      ["kept", claim.kept_directory && `its checkout: ${claim.kept_directory}`],
      ["output", claim.log],
    ], "  "),
  ];
}

/** A failure that stands in a Claim which `isDelivered` only says that the job is not done yet. */
function checkFields(
  verdict: CheckVerdict,
  failures: CheckVerdict[],
  isDelivered: boolean,
): Field[] {
  const { name, passed, commit, reused, flaky, detail, target_fails: target } = verdict;
  const on = commit === undefined ? "" : ` on ${shortId(commit)}`;
  const stands = failures.includes(verdict);
  const word = passed
    ? "passed"
    : stands && isDelivered && !target
    ? "does not pass yet"
    : "failed";
  const { output } = target ?? verdict;
  const how = reused ? ", as before" : flaky ? ", flaky" : "";
  return [
    [`check ${name}`, `${word}${on}${how}${passed ? "" : `: ${detail}`}`],
    ["", target && `${target.branch} alone fails it too, at ${shortId(target.commit)}`],
    ...printedFields(stands ? output : ""),
  ];
}

function printedFields(output: string | undefined): Field[] {
  const lines = output ? output.split("\n").slice(-SHOWN_OUTPUT_LINES) : [];
  return lines.map((line) => ["", `| ${line.replaceAll("\t", "  ")}`]);
}

function changeFields(changes: Changes): Field[] {
  const { commits, total_commits, files, total_files } = changes;
  const newest = commits.slice(-SHOWN_COMMITS);
  const names = files.slice(0, SHOWN_FILES).map(({ path }) => shortened(path, PREVIEW_CHARS));
  if (total_files > names.length) names.push(`and ${total_files - names.length} more`);
  return [
    ["commit", total_commits > newest.length && `${total_commits - newest.length} before these`],
    ...newest.map((
      { commit, subject },
    ): Field => [
      "commit",
      `${shortId(commit)} ${shortened(subject, PREVIEW_CHARS)}`,
    ]),
    ["changed", total_files > 0 && `${totalsText(changes)}: ${names.join(", ")}`],
  ];
}

const OUTDATED = {
  message: "a message came after its grant, so the Work went on",
  predecessor: "a predecessor was sent back after its grant, so the Work went on",
};

function messageField({ text, by }: MessageView): Field {
  return ["message", `${preview(text, PREVIEW_CHARS)}, from ${by}`];
}

function gateText({ question, closed }: GateView): string {
  const answer = closed === undefined
    ? "open"
    : `${closed.option ?? "no answer"}, by ${closed.by ?? closed.source}`;
  return `${joinedLines(question)} (${answer})`;
}

function outputField(output: OutputReceipt): Field {
  if (output.type === "result") return ["result", false];
  if (output.type === "work") return ["submitted", output.work_id];
  if (output.type === "push_to_pull_request_branch") {
    return ["pushed", `${output.commit} to ${output.branch}`];
  }
  return [output.type, `${output.repository}#${output.number}`];
}

/** Agents write prose, which is unreadable as one JSON string. */
function resultLines(result: object): Line[] {
  const lines = Object.entries(result).flatMap(([key, value]): Line[] => {
    const text = typeof value === "string"
      ? value
      : JSON.stringify(value, null, JSON.stringify(value).length > PREVIEW_CHARS ? 2 : 0);
    const [first = "", ...rest] = text.trimEnd().split(/\r?\n/);
    const label = styled("dim", `  ${key}: `);
    return rest.length === 0
      ? [[label, first]]
      : [label, ...[first, ...rest].map((line) => `  | ${line}`)];
  });
  return lines.length === 0 ? ["  {}"] : lines;
}

export const explain: CommandSpec<object, [string]> = {
  usage: "explain <id>",
  summary: "Say why a Work is or is not next",
  async run(cli, _options, id) {
    const explanation = await (await cli.queue()).explain(id);
    cli.print(
      explanation,
      () => [
        [`${id} is `, stateSpan(explanation.state), `: ${explanation.reason.message}`],
        ...(explanation.blockers ?? []).slice(1).map(({ message }) => `  also: ${message}`),
      ],
    );
  },
};
