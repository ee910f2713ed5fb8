/** The report as Markdown, and its short form, with which a run ends. @module */

import type { Report } from "../../api/replies.ts";
import type { ReportOptions } from "../../api/types.ts";
import { describeFlakes } from "../../protocol/checks.ts";
import { shortId } from "../../protocol/text.ts";
import type { NamedWork } from "../../protocol/types/mod.ts";
import type { FinishedWork, Need } from "../../queue/views/report.ts";
import { type CommandSpec, option } from "../command.ts";
import { countsText, joinedLines, plural, warningLines } from "../format.ts";
import { type Line, styled } from "../terminal.ts";
import { isReported, spendingText, usageParts } from "../usage.ts";

const MAX_NEEDS = 30;
const MAX_SHORT_NEEDS = 5;

export const report: CommandSpec<Pick<ReportOptions, "since">, []> = {
  usage: "report",
  summary: "Say what needs you, what has landed and what it cost",
  details: "It prints Markdown. What needs you is listed however old it is.",
  options: [
    option(
      "--since <time>",
      "such as 8h, 3d or 2027-01-01T18:00 (default: a day before the newest Claim)",
    ),
  ],
  async run(cli, { since }) {
    const report = await (await cli.queue()).report({ since });
    cli.stderr.lines(report.warnings.flatMap((message) => warningLines({ message })));
    cli.print(report, () => reportLines(report));
  },
};

function reportLines(report: Report): Line[] {
  const { since, states, needs, pull_requests, finished, total_finished, spent, unchecked } =
    report;
  const section = (title: string, lines: Line[]): Line[] =>
    lines.length === 0 ? [] : ["", styled("bold", `## ${title}`), "", ...lines];
  const [landed, others] = [true, false].map((has) =>
    finished.filter(({ landed }) => (landed !== undefined) === has).flatMap(finishedLines)
  );
  const earlier = total_finished - finished.length;
  const isCalm = needs.length + pull_requests.length === 0;
  return [
    styled("bold", `# Since ${since.slice(0, 16).replace("T", " ")} UTC`),
    "",
    `The queue has ${countsText(states)}.${isCalm ? " Nothing needs you." : ""}`,
    ...section("Needs you", [
      ...needs.slice(0, MAX_NEEDS).flatMap((need) => needLines(need, inert)),
      ...moreLines(needs.length - MAX_NEEDS, "`reprise status` lists them"),
    ]),
    ...section("Open pull requests", [
      ...pull_requests.slice(0, MAX_NEEDS).map((work) =>
        `- ${inert([nameOf(work), work.url, work.detail].filter(Boolean).join(": "))}`
      ),
      ...moreLines(pull_requests.length - MAX_NEEDS, "`reprise status` lists them"),
    ]),
    ...section("Landed", landed!),
    ...section("Done, with no landing", others!),
    ...earlier > 0 ? ["", `${earlier} more Work finished before these.`] : [],
    ...section("Cost", spent.runs === 0 ? [] : [spendingText(spent)]),
    ...section(
      "Flaky checks",
      report.flaky_checks.map((check) =>
        `- ${inert(`${check.name} of ${check.worker}: ${describeFlakes(check)}`)}`
      ),
    ),
    ...section("Commits that Reprise did not check", [
      ...unchecked.map(({ branch, commit, author, subject }) =>
        `- ${shortId(commit)} ${inert(`on ${branch}, by ${author}: ${subject}`)}`
      ),
      ...moreLines(report.total_unchecked - unchecked.length, "`git log` lists them"),
    ]),
  ];
}

/** What a run has landed and cost, and what now needs the person. */
export function shortLines(report: Report): Line[] {
  const { needs, pull_requests: { length: open }, finished, total_finished, spent } = report;
  const landed = finished.filter(({ landed }) => landed !== undefined);
  const isCut = total_finished > finished.length || needs.length > MAX_SHORT_NEEDS;
  return [
    ...landed.length > 0 ? ["Landed:", ...landed.map((work) => `- ${nameOf(work)}`)] : [],
    ...isReported(spent) ? [`Used ${usageParts(spent.usage).join(", ")}.`] : [],
    ...open > 0 ? [`\`reprise run --watch\` waits for ${plural(open, "open pull request")}.`] : [],
    ...needs.length > 0 ? [styled("yellow", "Needs you:")] : [],
    ...needs.slice(0, MAX_SHORT_NEEDS).flatMap((need) => needLines(need, joinedLines)),
    ...isCut || landed.length > 0 ? ["`reprise report` says more."] : [],
  ];
}

function needLines(
  { work, total_work, message, command, options = [] }: Need,
  plain: (text: string) => string,
): Line[] {
  const others = total_work > work.length ? ` and ${total_work - work.length} more` : "";
  const names = total_work === 1 ? nameOf(work[0]!) : work.map(({ id }) => id).join(", ") + others;
  return [
    `- ${plain(`${names}: ${message}${options.length > 0 ? ` (${options.join(", ")})` : ""}`)}`,
    ...command === undefined || message.includes(`\`${command}\``)
      ? []
      : [["  ", styled("cyan", codeSpan(command))]],
  ];
}

function finishedLines(work: FinishedWork): Line[] {
  const { landed, branch, size, checks, flags, summary, spent } = work;
  const facts = [
    landed && `${shortId(landed.commit)} on ${landed.branch}`,
    branch && `on the branch ${branch}`,
    size && `${plural(size.files, "file")} +${size.added} -${size.deleted}`,
    checks.length > 0 ? `passed ${checks.join(" and ")}` : landed && "no checks",
    ...usageParts(spent.usage),
  ];
  return [
    `- ${inert([nameOf(work), facts.filter(Boolean).join(", ")].filter(Boolean).join(": "))}`,
    ...flags.map(({ kind, detail }) => styled("yellow", `  - flag ${kind}: ${inert(detail)}`)),
    ...summary === undefined ? [] : [styled("dim", `  > ${inert(summary)}`)],
  ];
}

function nameOf({ id, task }: NamedWork): string {
  return task === undefined ? id : `${task} (${id})`;
}

function moreLines(count: number, where: string): Line[] {
  return count > 0 ? [`- and ${count} more; ${where}`] : [];
}

/** Other people's text on one line, where it makes no heading, link, image or HTML once it is rendered. */
function inert(text: string): string {
  return joinedLines(text).replace(/(\\*)(<(?=\S)|\](?=[(:[])|^(?:#|~~~|```))/g, "$1$1\\$2");
}

function codeSpan(text: string): string {
  const fence = "`".repeat(Math.max(0, ...text.match(/`+/g)?.map((run) => run.length) ?? []) + 1);
  return fence.length === 1 ? `\`${text}\`` : `${fence} ${text} ${fence}`;
}
