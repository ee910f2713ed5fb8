import { resolve } from "node:path";
import { workflowFile, WORKFLOWS_DIR } from "../../actions/names.ts";
import type { Planned } from "../../api/replies.ts";
import { exists, onDiskNow } from "../../git/files.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { commandLine, shellWord } from "../../protocol/text.ts";
import { type CommandSpec, option, usageError } from "../command.ts";
import { joinedLines, plural } from "../format.ts";
import type { Line } from "../terminal.ts";
import { workLines } from "./submit.ts";

interface Options {
  file?: string;
  out: string;
  worker?: string;
  actions?: boolean;
}

export const plan: CommandSpec<Options, [string | undefined]> = {
  usage: "plan [goal]",
  summary: "Have an agent turn a goal into a backlog file",
  details: "Nothing of the plan starts until you submit the file. If the planner is interrupted " +
    "or waits for an answer, the same command goes on with it.",
  options: [
    option("--file <spec>", "a text that describes the goal"),
    option("--out <file>", "where to write the backlog, as .yaml or .json").default("plan.yaml"),
    option("--worker <name>", "the worker that will do the jobs (default: task)"),
    option(
      "--actions",
      "leave the planner to GitHub Actions; repeat the command to fetch its plan",
    ),
  ],
  async run(cli, { file, out, worker, actions }, words) {
    if (file === undefined && words === undefined) {
      throw usageError("give a goal, or a spec with --file", 'reprise plan "Add a dark theme"');
    }
    if (!/\.(ya?ml|json)$/i.test(out)) throw usageError("--out must end in .yaml or .json");
    const path = resolve(cli.dir, out);
    if (exists(path)) {
      throw usageError(`${out} exists, and may hold your edits`, "remove it, or use --out FILE");
    }
    const { readText, withLineFeeds } = await import("../../workers/text.ts");
    const spec = file === undefined ? [] : [withLineFeeds(readText(resolve(cli.dir, file), file))];
    if (spec[0]?.trim() === "") throw usageError(`${file} is empty`);
    const goal = [words ?? `Build what ${file} describes`, ...spec].join("\n\n");

    const { openProject } = await import("../../project/project.ts");
    const shared = actions ? await openProject(cli.dir) : undefined;
    if (shared && shared.url === undefined) {
      throw usageError("--actions needs a shared queue", 'set "remote" in .reprise/config.jsonc');
    }
    const queue = await cli.queue();
    const { withProgress } = await import("../progress.ts");
    const planned = shared
      ? await queue.plan(goal, { worker, run: false })
      : await withProgress(cli, {}, (run) => queue.plan(goal, { worker, run }));
    const { id, state, reason, written, plan } = planned;
    if (written !== undefined) cli.stderr.lines([`Wrote the planner's worker, ${written}`]);
    if (plan === undefined) {
      const next = shared && state === "queued"
        ? startOnActions(shared.root, planned)
        : "`reprise report` says what it needs";
      throw new RepriseError(
        "plan_unfinished",
        `There is no plan yet: ${reason?.message ?? `${id} is ${state}`}`,
        `${next}; then repeat this command`,
      );
    }
    const text = /json$/i.test(out) ? `${JSON.stringify(plan.work, null, 2)}\n` : plan.yaml;
    onDiskNow(path, () => Deno.writeTextFileSync(path, text, { createNew: true }));
    cli.print({ ...planned, out }, () => planLines(planned, out));
  },
};

/** What makes the planner start. A push to the default branch starts a sweep. */
function startOnActions(root: string, { worker, pool }: Planned): string {
  const workflow = `${WORKFLOWS_DIR}/${workflowFile(worker)}`;
  return exists(resolve(root, workflow))
    ? `wait for the next sweep, or run \`reprise dispatch --actions --pool ${shellWord(pool)}\``
    : `run \`reprise compile\`, and push the planner and ${workflow} to the default branch`;
}

function planLines({ id, earlier, plan, usual_target = "BRANCH" }: Planned, out: string): Line[] {
  const { summary, work } = plan!;
  return [
    joinedLines(summary),
    "",
    ...work.flatMap((job) => workLines({ ...job, id: job.id!, created: true }, job.task)),
    "",
    `Wrote ${plural(work.length, "job")} to ${out}${earlier ? ", as planned earlier" : ""}.`,
    `To start them:  reprise submit --file ${shellWord(out)} --land ${shellWord(usual_target)}`,
    `To plan again:  ${commandLine("reopen", id)} --note TEXT`,
  ];
}
