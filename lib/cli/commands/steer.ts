/** The commands that change the course of one Work. @module */

import type { Restarted } from "../../api/replies.ts";
import { commandLine, shellWord } from "../../protocol/text.ts";
import { type CommandSpec, option } from "../command.ts";
import { followedLines } from "../format.ts";
import type { Line } from "../terminal.ts";

const NOTE = ["--note <text>", "a message for its first Claim"] as const;

export const tell: CommandSpec<object, [string, string]> = {
  usage: "tell <id> <text>",
  summary: "Leave a message for a Work's next Claim",
  details: "A Claim that is open does not get it. If that one returns, the Work goes on all the " +
    "same, so that the message is read.",
  async run(cli, _options, named, text) {
    const told = await (await cli.queue()).tell(named, text);
    cli.print(told, () => [
      ...followedLines(named, told.id),
      `The next Claim of ${told.id} gets the message.`,
    ]);
  },
};

interface ForkOptions {
  at: string;
  id: string;
  branch?: string;
  note?: string;
}

export const fork: CommandSpec<ForkOptions, [string]> = {
  usage: "fork <id>",
  summary: "Start new Work from a verified Claim",
  details: "It gets that Claim's result and pin. The original and its branch stay as they are.",
  options: [
    option("--at <claim>", "the Claim to start from").makeOptionMandatory(),
    option("--id <new>", "the id of the new Work").makeOptionMandatory(),
    option("--branch <name>", "its branch (default: the original's, a dash and the new id)"),
    option(...NOTE),
  ],
  async run(cli, options, named) {
    const forked = await (await cli.queue()).fork(named, options);
    const { id, fork, branch, changed } = forked;
    const where = branch === undefined ? "" : `, and delivers to ${branch}`;
    cli.print(forked, () => [
      ...followedLines(named, id),
      changed
        ? `${fork} starts from ${options.at} of ${id}${where}.`
        : `Nothing changed: ${fork} is already that fork.`,
    ]);
  },
};

export const rewind: CommandSpec<{ to: string; note?: string }, [string]> = {
  usage: "rewind <id>",
  summary: "Take Work back to an earlier Claim",
  details: "New Work replaces it, with that Claim's result and pin. The branch moves back if all " +
    "that came later is the Work's own, and a ref keeps the old tip.",
  options: [
    option("--to <claim>", "the last Claim to keep").makeOptionMandatory(),
    option(...NOTE),
  ],
  async run(cli, options, named) {
    const rewound = await (await cli.queue()).rewind(named, options);
    cli.print(rewound, () => restartLines(named, rewound, `from ${options.to}`));
  },
};

export const reopen: CommandSpec<{ note: string }, [string]> = {
  usage: "reopen <id>",
  summary: "Send back Work that has ended, or that waits for approval",
  details: "New Work replaces it, with its last verified result and pin, and gets the note. " +
    "The Work may be done, failed or cancelled.",
  options: [option("--note <text>", "what is still to do").makeOptionMandatory()],
  async run(cli, options, named) {
    const reopened = await (await cli.queue()).reopen(named, options);
    cli.print(reopened, () => restartLines(named, reopened, "from where that ended"));
  },
};

function restartLines(named: string, restarted: Restarted, start: string): Line[] {
  const { id, replacement, paused, branch, successors } = restarted;
  const lines = [
    ...followedLines(named, id),
    `${replacement} replaces ${id}, and goes on ${start}.`,
  ];
  if (branch !== undefined) {
    const { repository, to, kept } = branch;
    const name = repository === undefined ? branch.name : `${branch.name} of ${repository}`;
    const move = to === undefined ? "did not exist then, and is removed" : `is back at ${to}`;
    lines.push(`The branch ${name} ${move}. Its old tip is kept at ${kept}.`);
  }
  if (paused) lines.push(`It is paused until \`reprise resume --work=${shellWord(replacement)}\`.`);
  for (const { id, state, waits } of successors) {
    lines.push(
      waits
        ? `${id} waits for ${replacement}.`
        : `${id} is ${state}, and stays so. \`${
          commandLine("reopen", id)
        }\` with --note runs it again.`,
    );
  }
  return lines;
}
