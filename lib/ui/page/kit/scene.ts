/** What every view is drawn from: the poll of the server, its own data, and what was typed. @module */
import { createContext } from "preact";
import { useContext, useEffect, useMemo, useReducer, useState } from "preact/hooks";
import type { Problem } from "../../routes/http.ts";
import type { Overview } from "../../routes/overview.ts";
import { type Get, problemOf, reader, type Replies } from "./api.ts";
import type { Query, Route } from "./route.ts";

/** The address's parameters, and the newest poll. */
export interface Scene {
  params: Route["params"];
  overview: Overview;
}

/** The newest data that could be read. It stays while newer data is on its way, or fails to come. */
export interface Loaded<Data> {
  data?: Data;
  problem?: Problem;
}

/** When data is loaded again: at every poll, when the ledger changes, or only after a failure. */
export type Cadence = "poll" | "ledger" | "once";

/** A timer can run out with no commit, and change why a Work waits. */
const RELOAD_MS = 15_000;

export const SceneContext = createContext<Scene | undefined>(undefined);

export function useScene(): Scene {
  return useContext(SceneContext)!;
}

/** Whether actions are offered: not in the past, and not on a server that only reads. */
export function useWritable(): boolean {
  const { params, overview } = useScene();
  return params.at === undefined && !overview.read_only;
}

/**
 * Loads data, and again when the inputs change or the cadence says so. A load is never interrupted
 * by a change of the ledger, or a busy queue would never be shown. A long load can give `preview`
 * what it has so far, which is shown until the first load has ended.
 */
export function useLoad<Data>(
  load: (get: Get, preview: (data: Data) => void) => Promise<Data>,
  inputs: unknown[],
  cadence: Cadence = "ledger",
): Loaded<Data> {
  const { params: { at }, overview } = useScene();
  const [loaded, setLoaded] = useState<Loaded<Data>>({});
  const visit = useMemo(
    () => ({ controller: new AbortController(), busy: false, version: "" }),
    [at, ...inputs],
  );
  useEffect(() => () => visit.controller.abort(), [visit]);
  useEffect(() => {
    const version = `${overview.head} ${Math.floor(Date.parse(overview.now) / RELOAD_MS)}`;
    const due = { poll: true, ledger: visit.version !== version, once: visit.version === "" };
    if (visit.busy || !due[cadence]) return;
    const { signal } = visit.controller;
    visit.busy = true;
    const preview = (data: Data): void => {
      if (!signal.aborted && visit.version === "") setLoaded({ data });
    };
    load(reader(at, signal), preview).then((data) => {
      visit.version = version;
      if (!signal.aborted) setLoaded({ data });
    }, (error) => {
      // Data that answers other inputs must not pass for the answer to these.
      const keep = visit.version !== "";
      const problem = problemOf(error);
      if (!signal.aborted) setLoaded(({ data }) => ({ data: keep ? data : undefined, problem }));
    }).finally(() => visit.busy = false);
  }, [visit, overview, cadence]);
  return loaded;
}

/** Loads the reply of one route. */
export function useReply<Name extends keyof Replies>(
  name: Name,
  query: Query = {},
  cadence?: Cadence,
): Loaded<Replies[Name]> {
  return useLoad((get) => get(name, query), Object.values(query), cadence);
}

/** The last that the server said. */
export interface Poll {
  overview?: Overview;
  /** Why there is nothing newer. */
  failure?: Problem;
}

const POLL_MS = 1_000;
/** A suspended server fails no request. It only stays silent. */
const SILENCE_MS = 3_000;
const SILENT: Problem = { code: "server_silent", message: "The server is slow to answer" };

let wake = (): void => {};

/** Polls at once, so that an action's effect shows without a wait. */
export function pollNow(): void {
  wake();
}

/** Follows the queue, as it is now or as it was at a queue commit. */
export function usePoll(at: string | undefined): Poll {
  const [poll, setPoll] = useState<Poll>({});
  const follow = async (signal: AbortSignal): Promise<void> => {
    const report = (change: Poll): void => {
      if (!signal.aborted) setPoll((before) => ({ ...before, ...change }));
    };
    while (!signal.aborted) {
      const silence = setTimeout(() => report({ failure: SILENT }), SILENCE_MS);
      await reader(at, signal)("queue").then(
        (overview) => report({ overview, failure: undefined }),
        (error) => report({ failure: problemOf(error) }),
      );
      clearTimeout(silence);
      if (!signal.aborted) await pause();
    }
  };
  useEffect(() => {
    const visit = new AbortController();
    follow(visit.signal);
    return () => visit.abort();
  }, [at]);
  return poll;
}

/** Frames stop while the tab is hidden, and so does the polling. */
function pause(): Promise<unknown> {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  wake = () => resolve(undefined);
  setTimeout(() => requestAnimationFrame(resolve), POLL_MS);
  return promise;
}

/** What a person has typed and not yet sent. It lasts as long as the tab. */
export interface Draft {
  value: string;
  set(text: string): void;
  onInput(event: { currentTarget: { value: string } }): void;
}

const item = (name: string): string => `reprise-draft ${name}`;

/** Returns a function that gives the draft of a name. A change to one draws the component again. */
export function useDrafts(): (name: string, initial?: string) => Draft {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  return (name, initial = "") => {
    const set = (text: string): void => {
      sessionStorage.setItem(item(name), text);
      redraw();
    };
    const value = sessionStorage.getItem(item(name)) ?? initial;
    return { value, set, onInput: (event) => set(event.currentTarget.value) };
  };
}

/** Forgets a draft, and returns what it was. */
export function takeDraft(name: string): string {
  const text = sessionStorage.getItem(item(name)) ?? "";
  sessionStorage.removeItem(item(name));
  return text;
}
