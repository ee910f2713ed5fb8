/** The commands that tell of one Work. @module */

import type { Changes, ShownClaim, ShownWork } from "../../api/replies.ts";
import { describeFlakes, standingFailures } from "../../protocol/checks.ts";
import { shortened } from "../../protocol/cut.ts";
import { dollars, grouped, shellWord, shortId } from "../../protocol/text.ts";
import { durationText } from "../../protocol/time.ts";
import type { CheckVerdict, MessageView, OutputReceipt } from "../../protocol/types/mod.ts";
import type { GateView } from "../../queue/views/gates.ts";
import { command, integer, option } from "../command.ts";
import {
  isReported,
  joined,
  joinedLines,
  preview,
  spendingCells,
  spendingText,
  styledState,
  totalsText,
} from "../format.ts";
import { bold, dim, flattened, line, type Lines, styled, table } from "../terminal.ts";

const DEFAULT_SHOWN_CLAIMS = 20;
const PREVIEW_CHARS = 90;
const SHOWN_COMMITS = 5;
const SHOWN_FILES = 5;
const SHOWN_OUTPUT_LINES = 12;

export const show = command("show <id>", {
  summary: "Tell one Work's story",
  options: [
    option("--claims <n>", "only the newest Claims (default: 20, and all with --json)", integer(1)),
  ],
  async run(cli, id, { claims }) {
    const maxClaims = claims ?? (cli.json ? undefined : DEFAULT_SHOWN_CLAIMS);
    const work = await cli.queue.show(id, { maxClaims });
    const reason = work.reason ? `: ${work.reason.message}` : "";
    cli.print(work, [
      line`${bold(work.id)} is ${styledState(work.state)}${reason}`,
      fieldLines(workFields(work)),
      work.claims.map((claim) => claimLines(claim, work.gates)),
      work.result && ["", bold("Result"), resultLines(work.result)],
    ]);
  },
});

export const explain = command("explain <id>", {
  summary: "Say why a Work is or is not next",
  async run(cli, id) {
    const explanation = await cli.queue.explain(id);
    const { state, reason, blockers } = explanation;
    cli.print(explanation, [
      line`${id} is ${styledState(state)}: ${reason.message}`,
      blockers?.slice(1).map(({ message }) => `  also: ${message}`),
    ]);
  },
});

/** Values by their labels. A list repeats its label, and an empty value is left out. */
type Fields = Record<string, Lines>;

function fieldLines(groups: Fields[]): Lines {
  const rows = groups.flatMap((group) => Object.entries(group)).flatMap(([label, values]) =>
    flattened(values).map((value) => value !== "" && [dim(label), value])
  );
  return table(rows, "  ");
}

function workFields(work: ShownWork): Fields[] {
  const { issue, replaces, rewound_to, forked_from, blockers } = work;
  const { land, landed, reverted, review, accepted_by, approved } = work;
  const isUnlanded = land !== undefined && !reverted && (work.state !== "done" || !landed);
  return [
    {
      worker: `${work.worker}, in pool ${work.pool}, priority ${work.priority}, key ${work.key}`,
      payload: preview(work.payload, PREVIEW_CHARS),
      after: work.after
        .map((edge) => typeof edge === "string" ? edge : `${edge.kind} #${edge.number}`).join(", "),
      branch: work.branch ?? work.pin?.branch,
      pinned: work.pin?.commit,
      landed: landed && `on ${landed.branch} as ${landed.commit}`,
      reverted: reverted && `on ${reverted.branch} by ${reverted.by}, as ${reverted.commit}`,
      revert: !reverted && work.revert,
      reverts: work.reverts,
      "pull request": work.pull?.url,
      "not landed": isUnlanded && `on ${land}: ${whyNotLanded(work)}`,
      allowed: work.allow?.join(", "),
      reviews: work.reviews,
      review: review && review + (accepted_by ? `, which accepted it in ${accepted_by}` : ""),
    },
    ...work.flags.map((one) => ({ flag: `${one.kind}: ${one.detail}`, "": quoted(one.output) })),
    {
      "agent said": work.agent_reason && joinedLines(work.agent_reason),
      approval: approved
        ? `given by ${approved.by} at ${approved.at}`
        : work.approval && "required",
      issue: issue && `${issue.repository}#${issue.number}`,
      budget: budgetText(work),
      used: isReported(work) && spendingText(work),
      expires: work.expires_at,
      replaces: replaces && replaces + (rewound_to ? `, from ${rewound_to}` : ""),
      forked: forked_from && `from ${forked_from.claim_id} of ${forked_from.work_id}`,
      paused: work.paused && blockers === undefined && "no new Claim is granted",
      also: blockers?.slice(1).map(({ message }) => message),
      message: work.messages.map(messageText),
      flaky: work.flaky_checks?.map((check) => `check ${check.name}: ${describeFlakes(check)}`),
      signals: work.signals.join(", "),
    },
  ];
}

function whyNotLanded({ not_landed, reason, landing, state }: ShownWork): string {
  if (not_landed?.detail !== undefined) return not_landed.detail;
  if (reason?.code.startsWith("needs_")) return "its agent has finished, and it waits";
  if (landing) return "its agent has finished, and only the merge remains";
  if (state === "done") return "it delivered no commit";
  return state === "cancelled" ? "it was cancelled first" : "its agent has not finished";
}

/** How much of each of its budgets a Work has used. */
function budgetText(work: ShownWork): string {
  const { activations, max_activations, max_tokens, max_cost } = work;
  const [tokens, cost] = work.runs === 0 ? ["0", dollars(0)] : spendingCells(work);
  const parts = [
    `${activations} of ${max_activations} activations`,
    max_tokens !== undefined && `${tokens} of ${grouped(max_tokens)} tokens`,
    max_cost !== undefined && `${cost} of ${dollars(max_cost)}`,
  ];
  return `${joined(", ", ...parts)} used`;
}

const OUTDATED = {
  message: "a message came after its grant, so the Work went on",
  predecessor: "a predecessor was sent back after its grant, so the Work went on",
};

function claimLines(claim: ShownClaim, gates: GateView[]): Lines {
  const { claim_id, landing, outcome, delivery, wait, kept } = claim;
  const verdict = delivery === "none"
    ? styled("yellow", outcome ?? "open")
    : styled(delivery === "failed" ? "red" : "green", `${outcome}, delivery ${delivery}`);
  const took = claim.duration_ms === undefined ? "" : `, ${durationText(claim.duration_ms)}`;
  const agent = landing ? "no agent" : joined("  ", claim.engine, claim.worker_agent_id);
  const when = dim(`  ${claim.granted_at}${took}  ${agent}`);
  const fields = fieldLines([
    { message: claim.messages?.map(messageText), cause: joined(": ", claim.cause, claim.detail) },
    ...gates.filter((gate) => gate.claim_id === claim_id).map(gateField),
    { used: isReported(claim) && spendingText(claim) },
    ...claim.checks.map((verdict) => checkFields(verdict, claim)),
    { result: claim.result && preview(claim.result, PREVIEW_CHARS) },
    ...claim.outputs?.map(outputField) ?? [],
    {
      "sent back": wait?.kind === "revision" &&
        `${wait.work_id}: ${preview(wait.note, PREVIEW_CHARS)}`,
      "not final": claim.outdated_by && OUTDATED[claim.outdated_by],
      changed: claim.changes_absent && `unknown: ${claim.changes_absent.message}`,
    },
    claim.changes ? changeFields(claim.changes) : {},
    {
      checkout: claim.checkout,
      kept: [
        kept && `undelivered commits: git fetch ${shellWord(kept.where)} ${kept.ref}`,
        kept?.other_refs?.map((ref) => `git fetch ${shellWord(kept.where)} ${shellWord(ref)}`),
        claim.kept_directory && `its checkout: ${claim.kept_directory}`,
      ],
      output: claim.log,
    },
  ]);
  const kind = landing ? `landing on ${landing}: ` : "";
  return ["", line`${bold(claim_id)} ${kind}${verdict}${when}`, fields];
}

/** A failure that stands in a Claim which was delivered only says that the job is not done yet. */
function checkFields(verdict: CheckVerdict, { checks, delivery }: ShownClaim): Fields {
  const { name, passed, commit, reused, flaky, detail, target_fails: target } = verdict;
  const on = commit === undefined ? "" : ` on ${shortId(commit)}`;
  const stands = standingFailures(checks).includes(verdict);
  const failed = stands && delivery === "verified" && !target ? "does not pass yet" : "failed";
  const how = reused ? ", as before" : flaky ? ", flaky" : "";
  return {
    [`check ${name}`]: passed ? `passed${on}${how}` : `${failed}${on}${how}: ${detail}`,
    "": [
      target && `${target.branch} alone fails it too, at ${shortId(target.commit)}`,
      // A failure that the agent went on to mend needs no more than its line.
      stands && quoted((target ?? verdict).output),
    ],
  };
}

function quoted(output: string | undefined): Lines {
  const lines = output ? output.split("\n").slice(-SHOWN_OUTPUT_LINES) : [];
  return lines.map((text) => `| ${text.replaceAll("\t", "  ")}`);
}

function changeFields(changes: Changes): Fields {
  const { commits, total_commits, files, total_files } = changes;
  const newest = commits.slice(-SHOWN_COMMITS);
  const names = files.slice(0, SHOWN_FILES).map(({ path }) => shortened(path, PREVIEW_CHARS));
  if (total_files > names.length) names.push(`and ${total_files - names.length} more`);
  return {
    commit: [
      total_commits > newest.length && `${total_commits - newest.length} before these`,
      newest.map(({ commit, subject }) =>
        `${shortId(commit)} ${shortened(subject, PREVIEW_CHARS)}`
      ),
    ],
    changed: total_files > 0 && `${totalsText(changes)}: ${names.join(", ")}`,
  };
}

function messageText({ text, by }: MessageView): string {
  return `${preview(text, PREVIEW_CHARS)}, from ${by}`;
}

function gateField({ gate_id, question, closed }: GateView): Fields {
  const answer = closed && `${closed.option ?? "no answer"}, by ${closed.by ?? closed.source}`;
  return { [`gate ${gate_id}`]: `${joinedLines(question)} (${answer ?? "open"})` };
}

function outputField(output: OutputReceipt): Fields {
  if (output.type === "result") return {};
  if (output.type === "work") return { submitted: output.work_id };
  return output.type === "push_to_pull_request_branch"
    ? { pushed: `${output.commit} to ${output.branch}` }
    : { [output.type]: `${output.repository}#${output.number}` };
}

/** Agents write prose, which is unreadable as one JSON string. */
function resultLines(result: object): Lines {
  const entries = Object.entries(result).map(([key, value]) => {
    const text = typeof value === "string"
      ? value
      : JSON.stringify(value, null, JSON.stringify(value).length > PREVIEW_CHARS ? 2 : 0);
    const lines = text.trimEnd().split(/\r?\n/);
    const label = dim(`  ${key}: `);
    return lines.length === 1
      ? line`${label}${lines[0]!}`
      : [label, lines.map((it) => `  | ${it}`)];
  });
  return entries.length > 0 ? entries : "  {}";
}
