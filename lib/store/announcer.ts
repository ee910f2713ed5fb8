import type { Oid } from "../git/port.ts";
import type { Notice } from "../protocol/notice.ts";
import type { QueueCommit } from "../protocol/types/mod.ts";
import { receipts } from "../queue/state/tables.ts";
import type { Follower } from "./follower.ts";

/** Hears of what this process has written. It must neither throw nor reject. */
export type NoticeListener = (notice: Notice) => void | Promise<void>;

/** The notices of a Git commit, and its last queue commit, by which it is known once it has landed. */
export interface News {
  notices: Notice[];
  last: QueueCommit;
}

/**
 * Tells listeners what this process's own Git commits brought about. A push can land with no reply,
 * or long after it was sent, so news is told when the ledger shows it, whatever the push said.
 */
export class Announcer {
  readonly #listeners = new Set<NoticeListener>();
  readonly #telling = new Set<Promise<void>>();
  readonly #follower: Follower;
  /** Newest first. All were proposed on top of `#parent`, so at most one can land. */
  #proposed: News[] = [];
  #parent: Oid | undefined;

  constructor(follower: Follower) {
    this.#follower = follower;
  }

  /** Adds a listener, until the result is disposed of. */
  listen(listener: NoticeListener): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) };
  }

  /** Notes the news of a Git commit that is about to be pushed, if anyone would hear it. */
  async propose(workOut: () => Promise<News | undefined>): Promise<void> {
    const news = this.#listeners.size > 0 ? await workOut() : undefined;
    if (news === undefined || news.notices.length === 0) return;
    this.#parent = this.#follower.replica.head;
    this.#proposed.unshift(news);
  }

  /** Once the head has moved, tells the news that landed and forgets what no longer can. */
  async announce(): Promise<void> {
    if (this.#proposed.length === 0 || this.#follower.replica.head === this.#parent) return;
    const landed = await this.#follower.read((state) =>
      this.#proposed.find(({ last }) => receipts.get(state, last.request.id)?.commit_id === last.id)
    );
    this.#proposed = [];
    for (const notice of landed?.notices ?? []) {
      for (const listener of this.#listeners) this.#tell(listener, notice);
    }
  }

  /** Waits until the listeners have dealt with all that they were told. */
  async finish(): Promise<void> {
    await Promise.all(this.#telling);
  }

  /** Each listener gets plain JSON of its own, which shares nothing with the state. */
  #tell(listener: NoticeListener, notice: Notice): void {
    const told = Promise.try(listener, JSON.parse(JSON.stringify(notice)))
      .finally(() => this.#telling.delete(told));
    this.#telling.add(told);
  }
}
