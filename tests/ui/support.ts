/** A real repository with function workers, and the page's server on it. @module */
import assert from "node:assert/strict";
import { openContext } from "../../lib/api/context.ts";
import { serveUi, type UiOptions } from "../../lib/ui/server.ts";
import { defineWorker, type JsonObject, openQueue, type QueueOptions } from "../../mod.ts";
import { GIT_ENV, tempDir, tempRepository } from "../support/git.ts";

export const ANY_RESULT = { schema: { type: "object" } } as const;

/** Yields each of its payload's `results` in turn, and returns the last. */
const stepper = defineWorker<JsonObject, { results?: JsonObject[] }>({
  name: "stepper",
  result: ANY_RESULT,
  run: ({ payload: { results = [{}] }, activation }) => ({
    outcome: activation < results.length ? "yielded" : "completed",
    result: results[activation - 1] ?? undefined,
  }),
});

/** Asks its payload's question, and returns the answer. */
const asker = defineWorker<JsonObject, JsonObject>({
  name: "asker",
  result: ANY_RESULT,
  async run({ payload, answers, call }) {
    if (answers[0]) return { result: { option: answers[0].option!, note: answers[0].note ?? "" } };
    const { options, ...rest } = { question: "Ship?", options: ["yes", "no"], ...payload };
    await call("work_queue_ask", { ...rest, ...options && { options } });
    return { outcome: "yielded" };
  },
});

/** Fails every attempt. */
const crasher = defineWorker({
  name: "crasher",
  run() {
    throw new Error("the agent crashed");
  },
});

/** Serves a repository's queue from a ledger of its own, as `reprise ui` does. */
export async function serve(options: QueueOptions, how: UiOptions = {}) {
  const context = await openContext(options);
  const server = serveUi(context, how);
  const { origin } = new URL(server.url);
  const authorization = `Bearer ${server.secret}`;
  async function request(path: string, init: RequestInit = {}) {
    const headers = { authorization, ...init.headers };
    const response = await fetch(origin + path, { ...init, headers });
    const text = await response.text();
    const isJson = response.headers.get("content-type") === "application/json";
    const { status } = response;
    return { status, headers: response.headers, text, body: isJson && JSON.parse(text) };
  }
  let closing: Promise<void> | undefined;
  const close = async () => {
    await server[Symbol.asyncDispose]();
    await context.ledger.close();
  };
  return {
    url: server.url,
    secret: server.secret,
    origin,
    request,
    /** Reads a route that must succeed. */
    async get(name: string, query: Record<string, string | number> = {}) {
      const search = new URLSearchParams(query as Record<string, string>);
      const { status, body, text } = await request(`/api/${name}?${search}`);
      assert.equal(status, 200, text);
      return body;
    },
    post: (name: string, body: object) =>
      request(`/api/${name}`, { method: "POST", body: JSON.stringify(body) }),
    answer: (body: object, headers = {}) =>
      request("/api/answer", { method: "POST", body: JSON.stringify(body), headers }),
    [Symbol.asyncDispose]: () => closing ??= close(),
  };
}

/** An empty repository, a queue to change it with, and the server. */
export async function testUi(given: QueueOptions = {}) {
  await using stack = new AsyncDisposableStack();
  const repo = stack.use(await tempRepository());
  const env = {
    ...GIT_ENV,
    PATH: Deno.env.get("PATH"),
    REPRISE_ACTOR: "tester",
    REPRISE_WORKSPACES: stack.use(await tempDir()).dir,
    ...given.env,
  };
  const config = { policy: { retry: { max_attempts: 1 } } };
  const options = { dir: repo.dir, config, workers: [stepper, asker, crasher], ...given, env };
  const queue = stack.use(await openQueue(options));
  const ui = stack.use(await serve(options));
  const all = stack.move();
  return { repo, queue, ui, options, [Symbol.asyncDispose]: () => all.disposeAsync() };
}

/** Work for the stepper, with ids from `w1` up. */
export function many(length: number, fields: (number: number) => object = () => ({})) {
  return Array.from(
    { length },
    (_, i) => ({ worker: "stepper", id: `w${i + 1}`, ...fields(i + 1) }),
  );
}

export const ids = (all: { id: string }[]) => all.map(({ id }) => id);
