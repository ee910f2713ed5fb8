/** What every view is drawn from, and how a view keeps its own data current. @module */
import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import type { Problem } from "../failure.ts";
import type { Overview } from "../views/overview.ts";
import { type Get, problemOf, reader } from "./api.ts";
import type { Route } from "./route.ts";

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
