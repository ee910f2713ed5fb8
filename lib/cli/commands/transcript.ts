import type { TranscriptPage } from "../../api/replies.ts";
import type { Queue } from "../../api/types.ts";
import { type Cli, type CommandSpec, option, usageError } from "../command.ts";
import { followedLines } from "../format.ts";
import { stepLines } from "../steps.ts";
import { styled } from "../terminal.ts";

interface Options {
  claim?: string;
  follow?: boolean;
  raw?: boolean;
}

const LOCAL_POLL_MS = 200;
const REMOTE_POLL_MS = 1_000;

export const transcript: CommandSpec<Options, [string]> = {
  usage: "transcript <id>",
  alias: "logs",
  summary: "Show what a Work's agent said and ran",
  details: "It shows the newest Claim. With --json and --follow, it prints a line for each page.",
  options: [
    option("--claim <claim>", "another of the Work's Claims"),
    option(
      "-f, --follow",
      "go on as it happens, through later Claims, until the Work ends or waits",
    ),
    option("--raw", "the engine's own bytes"),
  ],
  async run(cli, options, named) {
    if (options.raw && cli.json) throw usageError("--raw and --json exclude each other");
    const queue = await cli.queue();
    const { work_id: id } = await queue.transcript(named, { claim: options.claim, offset: -1 });
    if (options.claim === undefined) cli.stderr.lines(followedLines(named, id));
    if (options.follow) return await follow(cli, queue, id, options);
    const pages: TranscriptPage[] = [];
    for await (const page of pagesOf(queue, id, options.claim, 0)) {
      if (cli.json) pages.push(page);
      else await printPage(cli, page, options);
      if (page.absent) tellAbsence(cli, page);
    }
    if (!cli.json) return;
    cli.stdout.json({ ...pages.at(-1), offset: 0, steps: pages.flatMap(({ steps }) => steps) });
  },
};

/** The pages from an offset to what is now the end. There is at least one. */
async function* pagesOf(
  queue: Queue,
  id: string,
  claim: string | undefined,
  offset: number,
): AsyncGenerator<TranscriptPage> {
  for (;;) {
    const page = await queue.transcript(id, { claim, offset });
    yield page;
    if (page.next_offset === offset || page.next_offset >= page.size) return;
    claim = page.claim_id;
    offset = page.next_offset;
  }
}

async function follow(cli: Cli, queue: Queue, id: string, options: Options): Promise<void> {
  const { project, clock } = await cli.context();
  let { claim } = options;
  let offset = 0;
  let told: string | undefined;
  for (;;) {
    // The Work is looked at first, so that the pages hold all that came before what it says.
    const { state, reason, claims } = await queue.show(id, { changes: false });
    claim ??= claims.at(-1)?.claim_id;
    let live = false;
    for await (const page of claim === undefined ? [] : pagesOf(queue, id, claim, offset)) {
      if (!cli.json) await printPage(cli, page, options);
      else if (page.steps.length > 0) cli.stdout.json(page);
      const isFinal = !page.live || page.absent?.code === "elsewhere";
      if (page.absent && isFinal && told !== claim) {
        tellAbsence(cli, page);
        told = claim;
      }
      live = page.live;
      offset = page.next_offset;
    }
    if (!live && options.claim !== undefined) return;
    const next = claims[claims.findIndex(({ claim_id }) => claim_id === claim) + 1];
    if (!live && next !== undefined) {
      claim = next.claim_id;
      offset = 0;
      cli.stderr.lines([styled("bold", `Claim ${claim}`)]);
      continue;
    }
    if (!["queued", "running", "verifying"].includes(state)) {
      return cli.stderr.lines([`${id} is ${state}${reason ? `: ${reason.message}` : "."}`]);
    }
    await clock.sleep(project.url === undefined ? LOCAL_POLL_MS : REMOTE_POLL_MS);
  }
}

async function printPage({ stdout }: Cli, page: TranscriptPage, { raw }: Options): Promise<void> {
  if (!raw) return stdout.lines(page.steps.flatMap(stepLines));
  if (page.log === undefined || page.next_offset === page.offset) return;
  const { readPage } = await import("../../host/logs.ts");
  const again = readPage(page.log, page.offset, false);
  if (again !== undefined) stdout.bytes(again.bytes.subarray(0, page.next_offset - page.offset));
}

function tellAbsence({ stderr }: Cli, { work_id, claim_id, absent }: TranscriptPage): void {
  stderr.lines([`${[work_id, claim_id].join(" ").trim()}: ${absent!.message}`]);
}
