/** The report as Markdown, and its short form, with which a run ends. @module */

import type { Report } from "../../api/replies.ts";
import { describeFlakes } from "../../protocol/checks.ts";
import { shortId } from "../../protocol/text.ts";
import type { NamedWork } from "../../protocol/types/mod.ts";
import type { FinishedWork, Need } from "../../queue/views/report.ts";
import { command, option } from "../command.ts";
import {
  countsText,
  isReported,
  joined,
  joinedLines,
  plural,
  spendingText,
  usageText,
  warningLines,
} from "../format.ts";
import { bold, dim, flattened, line, type Lines, styled } from "../terminal.ts";

const MAX_NEEDS = 30;
const MAX_SHORT_NEEDS = 5;

export const report = command("report", {
  summary: "Say what needs you, what has landed and what it cost",
  details: "It prints Markdown. What needs you is listed however old it is.",
  options: [
    option(
      "--since <time>",
      "such as 8h, 3d or 2027-01-01T18:00 (default: a day before the newest Claim)",
    ),
  ],
  async run(cli, options) {
    const report = await cli.queue.report(options);
    cli.stderr.lines(report.warnings.map(warningLines));
    cli.print(report, reportLines(report));
  },
});

function reportLines(report: Report): Lines {
  const { since, states, needs, pull_requests: pulls, finished, spent, unchecked } = report;
  const section = (title: string, ...lines: Lines[]): Lines =>
    flattened(lines).length > 0 && ["", bold(`## ${title}`), "", lines];
  const more = (count: number, command = "reprise status"): Lines =>
    count > 0 && `- and ${count} more; \`${command}\` lists them`;
  const earlier = report.total_finished - finished.length;
  const isCalm = needs.length + pulls.length === 0;
  const needed = needs.slice(0, MAX_NEEDS).map((need) => needLines(need, inert));
  const open = pulls.slice(0, MAX_NEEDS)
    .map((work) => `- ${inert(joined(": ", nameOf(work), work.url, work.detail))}`);
  const flaky = report.flaky_checks
    .map((check) => `- ${inert(`${check.name} of ${check.worker}: ${describeFlakes(check)}`)}`);
  const commits = unchecked.map(({ branch, commit, author, subject }) =>
    `- ${shortId(commit)} ${inert(`on ${branch}, by ${author}: ${subject}`)}`
  );
  const moreCommits = more(report.total_unchecked - unchecked.length, "git log");
  return [
    bold(`# Since ${since.slice(0, 16).replace("T", " ")} UTC`),
    "",
    `The queue has ${countsText(states)}.${isCalm ? " Nothing needs you." : ""}`,
    section("Needs you", needed, more(needs.length - MAX_NEEDS)),
    section("Open pull requests", open, more(pulls.length - MAX_NEEDS)),
    section("Landed", finished.filter(({ landed }) => landed).map(finishedLines)),
    section("Done, with no landing", finished.filter(({ landed }) => !landed).map(finishedLines)),
    earlier > 0 && ["", `${earlier} more Work finished before these.`],
    section("Cost", spent.runs > 0 && spendingText(spent)),
    section("Flaky checks", flaky),
    section("Commits that Reprise did not check", commits, moreCommits),
  ];
}

/** What a run has landed and cost, and what now needs the person. */
export function shortLines(report: Report): Lines {
  const { needs, pull_requests: { length: open }, finished, total_finished, spent } = report;
  const landed = finished.filter(({ landed }) => landed !== undefined);
  const isCut = total_finished > finished.length || needs.length > MAX_SHORT_NEEDS;
  return [
    landed.length > 0 && ["Landed:", landed.map((work) => `- ${nameOf(work)}`)],
    isReported(spent) && `Used ${usageText(spent.usage)}.`,
    open > 0 && `\`reprise run --watch\` waits for ${plural(open, "open pull request")}.`,
    needs.length > 0 && styled("yellow", "Needs you:"),
    needs.slice(0, MAX_SHORT_NEEDS).map((need) => needLines(need, joinedLines)),
    (isCut || landed.length > 0) && "`reprise report` says more.",
  ];
}

function needLines(need: Need, plain: (text: string) => string): Lines {
  const { work, total_work, message, command, options = [] } = need;
  const others = total_work > work.length ? ` and ${total_work - work.length} more` : "";
  const names = total_work === 1 ? nameOf(work[0]!) : work.map(({ id }) => id).join(", ") + others;
  const isUnsaid = command !== undefined && !message.includes(`\`${command}\``);
  return [
    `- ${plain(`${names}: ${message}${options.length > 0 ? ` (${options.join(", ")})` : ""}`)}`,
    isUnsaid && line`  ${styled("cyan", codeSpan(command))}`,
  ];
}

function finishedLines(work: FinishedWork): Lines {
  const { landed, branch, size, checks, flags, summary, spent } = work;
  const facts = [
    landed && `${shortId(landed.commit)} on ${landed.branch}`,
    branch && `on the branch ${branch}`,
    size && `${plural(size.files, "file")} +${size.added} -${size.deleted}`,
    checks.length > 0 ? `passed ${checks.join(" and ")}` : landed && "no checks",
    usageText(spent.usage),
  ];
  return [
    `- ${inert(joined(": ", nameOf(work), joined(", ", ...facts)))}`,
    flags.map(({ kind, detail }) => styled("yellow", `  - flag ${kind}: ${inert(detail)}`)),
    summary !== undefined && dim(`  > ${inert(summary)}`),
  ];
}

function nameOf({ id, task }: NamedWork): string {
  return task === undefined ? id : `${task} (${id})`;
}

/** Other people's text on one line, where it makes no heading, link, image or HTML once it is rendered. */
function inert(text: string): string {
  return joinedLines(text).replace(/(\\*)(<(?=\S)|\](?=[(:[])|^(?:#|~~~|```))/g, "$1$1\\$2");
}

function codeSpan(text: string): string {
  const fence = "`".repeat(Math.max(0, ...text.match(/`+/g)?.map((run) => run.length) ?? []) + 1);
  return fence.length === 1 ? `\`${text}\`` : `${fence} ${text} ${fence}`;
}
