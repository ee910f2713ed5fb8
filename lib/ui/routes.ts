import { queueOn } from "../api/queue.ts";
import type { Timestamp } from "../protocol/types/mod.ts";
import type { State } from "../queue/state/layer.ts";
import { explain } from "../queue/views/explain.ts";
import { storyOf } from "../queue/views/story.ts";
import { commitPage, logPage } from "./history/log.ts";
import { optional, positive, readAnswer, required } from "./input.ts";
import type { Source } from "./source.ts";
import { claimsPage } from "./views/claims.ts";
import { gatesPage } from "./views/gates.ts";
import { graphOf } from "./views/graph.ts";
import { overviewOf } from "./views/overview.ts";
import { sharesOf } from "./views/shares.ts";
import { statusPage } from "./views/status.ts";

/** What answers a path. The value goes out as JSON. */
export interface Route {
  method: "GET" | "POST";
  answer(source: Source, query: URLSearchParams, request: Request): Promise<unknown>;
}

/** A route that reads, once the source has caught up. */
function get(answer: (source: Source, query: URLSearchParams) => Promise<unknown>): Route {
  return {
    method: "GET",
    answer: (source, query) => source.check().then(() => answer(source, query)),
  };
}

/** A route that is computed from the state: the present one, or that which `at` names. */
function view(compute: (state: State, query: URLSearchParams, now: Timestamp) => unknown): Route {
  return get(async (source, query) =>
    (await source.moment(optional(query, "at"))).read((state, now) => compute(state, query, now))
  );
}

/** Every route. One that has a command's name tells what that command does. */
export const ROUTES: ReadonlyMap<string, Route> = new Map(Object.entries(
  {
    "/api/queue": {
      method: "GET",
      answer: (source, query) => overviewOf(source, optional(query, "at")),
    },
    "/api/status": view((state, query, now) =>
      statusPage(state, now, {
        state: optional(query, "state"),
        worker: optional(query, "worker"),
        pool: optional(query, "pool"),
        key: optional(query, "key"),
        search: optional(query, "search"),
        cursor: positive(query, "cursor"),
      })
    ),
    "/api/show": view((state, query, now) => {
      const { claims: _newest, ...story } = storyOf(state, required(query, "id"), now, 1);
      return story;
    }),
    "/api/explain": view((state, query, now) => explain(state, required(query, "id"), now)),
    "/api/claims": view((state, query) =>
      claimsPage(state, required(query, "id"), positive(query, "cursor"))
    ),
    "/api/graph": view((state, query) => graphOf(state, optional(query, "id"))),
    "/api/shares": view(sharesOf),
    "/api/gates": view(gatesPage),
    "/api/log": get(async (source, query) =>
      logPage(await source.history(), positive(query, "cursor"))
    ),
    "/api/commit": get(async (source, query) =>
      commitPage(await source.history(), required(query, "id"), positive(query, "cursor"))
    ),
    "/api/answer": {
      method: "POST",
      async answer({ context }, _query, request) {
        const { gate_id, option, note } = await readAnswer(request);
        return queueOn(context).answer(gate_id, option, { note });
      },
    },
  } satisfies Record<string, Route>,
));
