import type { TranscriptPage } from "../../api/replies.ts";
import { type Cli, command, option, usageError } from "../command.ts";
import { followed, joined, stepLines } from "../format.ts";
import { bold } from "../terminal.ts";

const LOCAL_POLL_MS = 200;
const REMOTE_POLL_MS = 1_000;

export const transcript = command("transcript <id>", {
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
  async run(cli, named, { claim, follow, raw = false }) {
    if (raw && cli.json) throw usageError("--raw and --json exclude each other");
    const { work_id: id } = await cli.queue.transcript(named, { claim, offset: -1 });
    if (claim === undefined) cli.stderr.lines(followed(named, id));
    if (follow) return await followWork(cli, id, claim, raw);
    const pages: TranscriptPage[] = [];
    for await (const page of pagesOf(cli, id, claim, 0)) {
      if (cli.json) pages.push(page);
      else await printPage(cli, page, raw);
      if (page.absent) tellAbsence(cli, page);
    }
    cli.print({ ...pages.at(-1), offset: 0, steps: pages.flatMap(({ steps }) => steps) });
  },
});

/** The pages from an offset to what is now the end. There is at least one. */
async function* pagesOf(
  { queue }: Cli,
  id: string,
  claim: string | undefined,
  offset: number,
): AsyncGenerator<TranscriptPage> {
  for (;;) {
    const page = await queue.transcript(id, { claim, offset });
    yield page;
    if (page.next_offset === offset || page.next_offset >= page.size) return;
    [claim, offset] = [page.claim_id, page.next_offset];
  }
}

/** Prints the transcript as it grows: of `only` that Claim, or from the newest on. */
async function followWork(cli: Cli, id: string, only?: string, raw = false): Promise<void> {
  const { project, clock } = await cli.context();
  let claim = only;
  let offset = 0;
  let told: string | undefined;
  for (;;) {
    // The Work is looked at first, so that the pages hold all that came before what it says.
    const { state, reason, claims } = await cli.queue.show(id, { changes: false });
    claim ??= claims.at(-1)?.claim_id;
    let live = false;
    for await (const page of claim === undefined ? [] : pagesOf(cli, id, claim, offset)) {
      if (!cli.json) await printPage(cli, page, raw);
      else if (page.steps.length > 0) cli.stdout.json(page);
      const isFinal = !page.live || page.absent?.code === "elsewhere";
      if (page.absent && isFinal && told !== claim) {
        tellAbsence(cli, page);
        told = claim;
      }
      [live, offset] = [page.live, page.next_offset];
    }
    if (!live && only !== undefined) return;
    const next = claims[claims.findIndex(({ claim_id }) => claim_id === claim) + 1];
    if (!live && next !== undefined) {
      [claim, offset] = [next.claim_id, 0];
      cli.stderr.lines(bold(`Claim ${claim}`));
    } else if (["queued", "running", "verifying"].includes(state)) {
      await clock.sleep(project.url === undefined ? LOCAL_POLL_MS : REMOTE_POLL_MS);
    } else return cli.stderr.lines(`${id} is ${state}${reason ? `: ${reason.message}` : "."}`);
  }
}

async function printPage({ stdout }: Cli, page: TranscriptPage, raw: boolean): Promise<void> {
  if (!raw) return stdout.lines(page.steps.map(stepLines));
  if (page.log === undefined || page.next_offset === page.offset) return;
  const again = (await import("../../host/logs.ts")).readPage(page.log, page.offset, false);
  if (again !== undefined) stdout.bytes(again.bytes.subarray(0, page.next_offset - page.offset));
}

function tellAbsence({ stderr }: Cli, { work_id, claim_id, absent }: TranscriptPage): void {
  stderr.lines(`${joined(" ", work_id, claim_id)}: ${absent!.message}`);
}
