/**
 * The shelf is where the machines of a shared queue leave finished work for each other: one ref on
 * the remote for each dispatch. It is no branch, so it starts no build and no clone fetches it. Its
 * commit holds the files of an outcome: the agent's calls, its start, and a bundle of what it staged.
 *
 * @module
 */
import { join } from "node:path";
import { readLayout } from "../../git/local/repository.ts";
import { isOid } from "../../git/locate.ts";
import type { Oid } from "../../git/port.ts";
import { refused } from "../../git/remote/url.ts";
import { askRemote } from "../../git/system/client.ts";
import { gitPush } from "../../git/system/push.ts";
import { readSmall } from "../../outputs/push/head.ts";
import type { Shelf } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import { COMMITS_DIR, INTENTS_FILE } from "../../protocol/names.ts";
import type { CheckoutView, DispatchId } from "../../protocol/types/mod.ts";
import { pinOf } from "../checkout/start.ts";
import { writeAdmitted } from "../deliver/bundle.ts";
import { type Destination, openHome } from "../destination.ts";
import { openHistory } from "../history.ts";
import { asLines, type Repository, REPRISE, scratchDir, scratchRepository } from "../repository.ts";
import { claimRepoOf } from "./places.ts";

/** The commit that the checkout started from, and the tip of the Work's branch at that time. */
const START_FILE = "start.txt";
const NONE = "none";

/** The user's own settings must not change a byte of the files. */
const VERBATIM = [
  ["core.autocrlf", "false"],
  ["core.attributesFile", "/dev/null"],
  ["core.symlinks", "false"],
  ["user.name", REPRISE.NAME],
  ["user.email", REPRISE.EMAIL],
] as const;

/** The shelf of a project whose queue is on a remote. Nothing is asked until a method is called. */
export function openShelf(project: Project): Shelf {
  const prefix = `refs/reprise/finished/${project.branch}/`;
  const remote = (): Promise<Destination> => openHome(project, "QUEUE");
  const openScratch = (): Repository & Disposable =>
    scratchRepository(project, readLayout(project.gitDir).format);
  const inTree = (scratch: Repository, dir: string): Repository =>
    scratch.with({ cwd: dir, config: VERBATIM, env: { GIT_WORK_TREE: dir } });
  /** With no commit, it deletes the ref. */
  const move = async ({ gitDir }: Repository, id: DispatchId, commit = ""): Promise<void> => {
    const { client } = await remote();
    const outcome = await gitPush(client, gitDir, commit, prefix + id, ["--force"]);
    if (outcome.kind === "rejected") throw refused(client.url, outcome.reason);
  };

  return {
    async list(): Promise<Map<DispatchId, Oid>> {
      const { client } = await remote();
      const listing = await askRemote(client, ["ls-remote", "--", client.url, `${prefix}d*`]);
      const rows = listing.split("\n").map((line) => line.split(`\t${prefix}`));
      return new Map(rows.flatMap(([oid, id = ""]) => /^d\d+$/.test(id) ? [[id, oid!]] : []));
    },
    async put(id, intents, started, push): Promise<void> {
      using files = scratchDir();
      const dir = files.path;
      const lines = intents.map((intent) => JSON.stringify(intent));
      Deno.writeTextFileSync(join(dir, INTENTS_FILE), asLines(lines));
      if (started !== undefined) writeStart(dir, started.start);
      if (push !== undefined) {
        const claimRepo = claimRepoOf(project, started!.claim.claim_id);
        await writeAdmitted(claimRepo, push, join(dir, COMMITS_DIR));
      }
      using scratch = openScratch();
      const tree = inTree(scratch, dir);
      await tree.run(["add", "--all", "--force"]);
      const message = `What ${id} finished\n`;
      await move(scratch, id, await tree.writeCommit(await tree.run(["write-tree"]), [], message));
    },
    async take(commit, dir): Promise<void> {
      using scratch = openScratch();
      await (await remote()).fetchInto(scratch, [commit]);
      Deno.mkdirSync(dir, { recursive: true });
      await inTree(scratch, dir).run(["read-tree", "--reset", "-u", commit]);
    },
    async remove(id): Promise<void> {
      using scratch = openScratch();
      await move(scratch, id);
    },
    async startOf({ claim, start }, dir): Promise<CheckoutView | undefined> {
      const [commit = "", tip] = readSmall(join(dir, START_FILE))?.split(" ") ?? [];
      if (tip !== (start.tip ?? NONE)) return undefined;
      if (commit === (start.commit ?? NONE)) return start;
      // Only a start at the base moves by itself, whenever anything lands there.
      if (pinOf(claim) || start.tip || !start.base || !isOid(commit)) return undefined;
      using history = await openHistory(await remote(), start.commit!);
      if (!await history.contains(start.commit!, commit)) return undefined;
      return { ...start, commit, base: { ...start.base, commit } };
    },
  };
}

/** Says among the files of an outcome where its checkout started. */
export function writeStart(dir: string, { commit = NONE, tip = NONE }: CheckoutView): void {
  Deno.writeTextFileSync(join(dir, START_FILE), `${commit} ${tip}\n`);
}
