import type { Oid } from "../git/port.ts";
import type { Notice } from "../protocol/notice.ts";
import type { CommitId } from "../protocol/types/mod.ts";
import type { State } from "../queue/state/layer.ts";
import { receipts } from "../queue/state/tables.ts";

/** Hears of what this process has written. It must neither throw nor reject. */
export type NoticeListener = (notice: Notice) => void | Promise<void>;

/** The notices of a Git commit, and its last queue commit, by which it is known once it has landed. */
export interface News {
  notices: Notice[];
  requestId: string;
  commit_id: CommitId;
}

/** The branch as this process last read or wrote it. */
interface Branch {
  head: Oid | undefined;
  read<T>(view: (state: State) => T): Promise<T>;
}

/**
 * Tells listeners what this process's own Git commits brought about. A push can land with no reply,
 * or long after it was sent, so news is told when the ledger shows it, whatever the push said.
 */
export class Announcer {
  readonly #listeners = new Set<NoticeListener>();
  readonly #telling = new Set<Promise<void>>();
  readonly #branch: Branch;
  /** Newest first. All were proposed on top of `#parent`, so at most one can land. */
  #proposed: News[] = [];
  #parent: Oid | undefined;

  constructor(branch: Branch) {
    this.#branch = branch;
  }

  /** Whether notices are worth working out. */
  get hasListeners(): boolean {
    return this.#listeners.size > 0;
  }

  /** Adds a listener, until the result is disposed of. */
  listen(listener: NoticeListener): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) };
  }

  /** Notes the news of a Git commit that is about to be pushed. */
  propose(news: News | undefined): void {
    if (news === undefined || news.notices.length === 0) return;
    this.#parent = this.#branch.head;
    this.#proposed.unshift(news);
  }

  /** Once the head has moved, tells the news that landed and forgets what no longer can. */
  async announce(): Promise<void> {
    if (this.#proposed.length === 0 || this.#branch.head === this.#parent) return;
    const landed = await this.#branch.read((state) =>
      this.#proposed.find((news) =>
        receipts.get(state, news.requestId)?.commit_id === news.commit_id
      )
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
