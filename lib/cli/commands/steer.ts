/** The commands with which a person responds to one Work, or changes its course. @module */

import type { Restarted } from "../../api/replies.ts";
import { commandLine, shellWord, shortId } from "../../protocol/text.ts";
import { command, jsonOf, option, required, usageError } from "../command.ts";
import { followed, joinedLines, printChange, warningLines } from "../format.ts";
import { bold, line, type Lines, styled } from "../terminal.ts";
import { VIA } from "./submit.ts";

const gates = command("gates", {
  summary: "List the questions that wait for an answer",
  async run(cli) {
    const gates = await cli.queue.gates();
    const lines = gates.map(({ gate_id, work_id, question, options, deadline, default: usual }) => [
      line`${styled("yellow", gate_id)} ${work_id}: ${bold(joinedLines(question))}`,
      (options.length > 0 ? options : ["your answer"])
        .map((option) => `  ${commandLine("answer", gate_id, option)}`),
      deadline && `  At ${deadline} it closes with ${usual ?? "no answer"}.`,
    ]);
    cli.print({ gates }, gates.length > 0 ? lines : "No gate is open.");
  },
});

const answer = command("answer <gate> <option>", {
  summary: "Answer a gate",
  details: "For a question with no options, the answer is any text of up to 2,000 characters, in " +
    "quotes. The first answer stands. The worker goes on in the next run.",
  options: [option("--note <text>", "passed to the worker with the answer")],
  async run(cli, gate, choice, options) {
    printChange(cli, await cli.queue.answer(gate, choice, options), `Answered ${gate}: ${choice}`);
  },
});

const signal = command("signal <id> <name>", {
  summary: "Send a named signal to a Work",
  details: "It is kept until the Work waits for it.",
  options: [
    option("--data <json>", "passed to the worker with the signal"),
    option("--request-id <id>", "commands with the same id send the signal only once"),
  ],
  async run(cli, id, name, { data, requestId }) {
    const options = { data: await jsonOf(data, "--data"), requestId };
    printChange(cli, await cli.queue.signal(id, name, options), `Sent ${name} to ${id}.`);
  },
});

const approve = command("approve <id...>", {
  summary: "Let Work land that waits for approval",
  details: "`reprise run` then lands it, with no further agent. An approval holds for that one " +
    "change. To refuse it, use `tell` or `reopen`, which send it back, or `cancel`.",
  options: [option("--claim <claim>", "only if what waits is still the return of this Claim")],
  async run(cli, ids, options) {
    if (options.claim !== undefined && ids.length > 1) throw usageError("--claim is for one Work");
    const result = await cli.queue.approve(ids, options);
    const lines = result.approved.map(({ id, flags, commit, branch }) => [
      commit === undefined
        ? `Approved ${id}. It has nothing to land, and is done.`
        : `Approved ${id} at ${shortId(commit)}. \`reprise run\` lands it on ${branch}.`,
      flags.map(({ kind, detail }) => `  in spite of ${kind}: ${detail}`),
    ]);
    printChange(cli, result, lines);
  },
});

const land = command("land <id...>", {
  summary: "Queue the landing of Work that is done",
  details: "`reprise run` merges its commits with the branch, runs its worker's checks on the " +
    "result, and only then moves the branch. A conflict or a failure goes back to its agent.",
  options: [required("--into <branch>", "the branch to land on"), VIA],
  async run(cli, names, options) {
    const work = await cli.queue.landAll(names, options);
    const lines = work.map(({ id, branch, changed }, index) => [
      followed(names[index]!, id),
      changed
        ? `${id} is in line for ${branch}. \`reprise run\` lands it.`
        : `${id} has landed on ${branch} already, or is on its way there as it was submitted.`,
    ]);
    cli.print({ ...work.length === 1 && work[0], work }, lines);
    const warnings = work.flatMap(({ warnings }) => warnings);
    const distinct = new Map(warnings.map((warning) => [warning.message, warning]));
    cli.stderr.lines(Array.from(distinct.values(), warningLines));
  },
});

const tell = command("tell <id> <text>", {
  summary: "Leave a message for a Work's next Claim",
  details: "A Claim that is open does not get it. If that one returns, the Work goes on all the " +
    "same, so that the message is read.",
  async run(cli, named, text) {
    const told = await cli.queue.tell(named, text);
    cli.print(told, followed(named, told.id), `The next Claim of ${told.id} gets the message.`);
  },
});

const NOTE = option("--note <text>", "a message for its first Claim");

const rewind = command("rewind <id>", {
  summary: "Take Work back to an earlier Claim",
  details: "New Work replaces it, with that Claim's result and pin. The branch moves back if all " +
    "that came later is the Work's own, and a ref keeps the old tip.",
  options: [required("--to <claim>", "the last Claim to keep"), NOTE],
  async run(cli, named, options) {
    const rewound = await cli.queue.rewind(named, options);
    cli.print(rewound, restartLines(named, rewound, `from ${options.to}`));
  },
});

const fork = command("fork <id>", {
  summary: "Start new Work from a verified Claim",
  details: "It gets that Claim's result and pin. The original and its branch stay as they are.",
  options: [
    required("--at <claim>", "the Claim to start from"),
    required("--id <new>", "the id of the new Work"),
    option("--branch <name>", "its branch (default: the original's, a dash and the new id)"),
    NOTE,
  ],
  async run(cli, named, options) {
    const forked = await cli.queue.fork(named, options);
    const { id, fork, branch, changed } = forked;
    const where = branch === undefined ? "" : `, and delivers to ${branch}`;
    const outcome = changed
      ? `${fork} starts from ${options.at} of ${id}${where}.`
      : `Nothing changed: ${fork} is already that fork.`;
    cli.print(forked, followed(named, id), outcome);
  },
});

const reopen = command("reopen <id>", {
  summary: "Send back Work that has ended, or that waits for approval",
  details: "New Work replaces it, with its last verified result and pin, and gets the note. " +
    "The Work may be done, failed or cancelled.",
  options: [required("--note <text>", "what is still to do")],
  async run(cli, named, options) {
    const reopened = await cli.queue.reopen(named, options);
    cli.print(reopened, restartLines(named, reopened, "from where that ended"));
  },
});

function restartLines(named: string, restarted: Restarted, start: string): Lines {
  const { id, replacement, paused, branch, successors } = restarted;
  const { name, repository, to, kept } = branch ?? {};
  const moved = repository === undefined ? name : `${name} of ${repository}`;
  const move = to === undefined ? "did not exist then, and is removed" : `is back at ${to}`;
  return [
    followed(named, id),
    `${replacement} replaces ${id}, and goes on ${start}.`,
    branch && `The branch ${moved} ${move}. Its old tip is kept at ${kept}.`,
    paused && `It is paused until \`reprise resume --work=${shellWord(replacement)}\`.`,
    successors.map(({ id, state, waits }) => {
      const again = `\`${commandLine("reopen", id)}\` with --note runs it again.`;
      return waits
        ? `${id} waits for ${replacement}.`
        : `${id} is ${state}, and stays so. ${again}`;
    }),
  ];
}

const revert = command("revert <id>", {
  summary: "Queue a landing that undoes a Work's landing",
  details: "The revert is new Work, which lands like any other. Its agent runs only after a " +
    "conflict or a failed check. Work that was built on the reverted one is listed, and stays.",
  async run(cli, named) {
    const queued = await cli.queue.revert(named);
    const { id, revert, branch, changed, built_on, warnings } = queued;
    cli.print(queued, [
      changed
        ? `${revert} is in line for ${branch}. \`reprise run\` lands it, which undoes ${id}.`
        : `${revert} has undone ${id} already, or is on its way.`,
      built_on.length > 0 && `Built on ${id}, and not reverted: ${built_on.join(", ")}`,
    ]);
    cli.stderr.lines(warnings.map(warningLines));
  },
});

export const RESPOND = [gates, answer, signal, approve, land];
export const STEER = [tell, rewind, fork, reopen, revert];
