import { draftedPlan } from "../../api/plan.ts";
import { queueOn } from "../../api/queue.ts";
import { localWorkerNames } from "../../api/workers.ts";
import { digestOf } from "../../protocol/canonical.ts";
import * as tables from "../../queue/state/tables.ts";
import { explain, type Forecast, newForecast } from "../../queue/views/explain.ts";
import { storyOf } from "../../queue/views/story.ts";
import { scheduleViews } from "../../schedules/standing.ts";
import { type Action, ACTIONS } from "./actions.ts";
import { claimsPage } from "./claims.ts";
import { graphOf } from "./graph.ts";
import { idIn, type Query, readBody, readQuery } from "./http.ts";
import { countsPage, needsPage, reviewPage, statusPage } from "./lists.ts";
import { commitPage, logPage } from "./log.ts";
import { standingOf } from "./needs.ts";
import { activityOf, gatesPage, overviewOf, sharesOf } from "./overview.ts";
import type { Moment, Source } from "./source.ts";

/** What answers a path. The value goes out as JSON. */
export interface Route {
  method: "GET" | "POST";
  answer(source: Source, request: Request): Promise<unknown>;
}

type Read<Reply> = (source: Source, query: Query) => Promise<Reply>;

/** What each route that reads replies. */
export type Replies = { [Name in keyof typeof READS]: Awaited<ReturnType<typeof READS[Name]>> };

/** A route that is computed from the state: the present one, or that which `at` names. */
function view<Reply>(compute: (moment: Moment) => Reply): Read<Reply> {
  return (source, query) => source.read(query, compute);
}

/** The routes that read. One that has a command's name tells what that command does. */
const READS = {
  queue: overviewOf,
  needs: view(needsPage),
  activity: view(activityOf),
  review: view(reviewPage),
  schedules: view(({ state, now, context }) => ({
    schedules: scheduleViews(state, context.project.config, now),
  })),
  status: view(statusPage),
  counts: view(countsPage),
  show: view(({ state, query, now }) => {
    const { claims: _newest, ...story } = storyOf(state, idIn(query), now, 1);
    return story;
  }),
  explain(source, query) {
    // A past state lacks many of the shards that a forecast reads, and cannot change meanwhile.
    let forecast: Forecast | undefined;
    return source.read(query, ({ state, now, at }) => {
      if (at) forecast ??= newForecast(state);
      return explain(state, idIn(query), now, forecast);
    });
  },
  standing: view(standingOf),
  claims: view(claimsPage),
  transcript: ({ reading }, { claim, offset, ...query }) =>
    queueOn(reading).transcript(idIn(query), { claim, offset }),
  diff: ({ reading }, { claim, path, ...query }) =>
    queueOn(reading).diff(idIn(query), { claim, path, stat: path === undefined }),
  workers: view(({ state, context }) => {
    const deployed = tables.workers.values(state).map(({ worker }) => worker);
    return { workers: [...new Set([...localWorkerNames(context), ...deployed])].sort() };
  }),
  draft: async ({ reading }, query) => ({ plan: await draftedPlan(reading, idIn(query)) }),
  graph: view(graphOf),
  shares: view(sharesOf),
  gates: view(gatesPage),
  log: logPage,
  commit: commitPage,
} satisfies Record<string, Read<unknown>>;

function get(read: Read<unknown>): Route {
  return {
    method: "GET",
    answer: (source, request) => source.check().then(() => read(source, readQuery(request))),
  };
}

function post({ schema, perform }: Action<never, unknown>): Route {
  return {
    method: "POST",
    async answer({ context, once }, request) {
      const body = await readBody<never>(request, schema);
      const key = request.headers.get("idempotency-key");
      const act = (): Promise<unknown> => perform(queueOn(context), body, context);
      return key === null ? act() : once(digestOf([key, request.url, body]), act);
    },
  };
}

/** Every route, by its path. */
export const ROUTES: ReadonlyMap<string, Route> = new Map([
  ...Object.entries(READS).map(([name, read]) => [`/api/${name}`, get(read)] as const),
  ...Object.entries(ACTIONS).map(([name, action]) => [`/api/${name}`, post(action)] as const),
]);
