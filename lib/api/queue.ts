/** The methods of a queue. Each loads its code on first use, so that a cheap one stays cheap. @module */

import { WORK_STATES } from "../protocol/names.ts";
import type { JsonObject, PauseTarget } from "../protocol/types/mod.ts";
import type { Method, MethodName, QueueContext } from "./context.ts";
import type { Queue } from "./types.ts";

interface Entry<Module> {
  load(): Promise<Module>;
  /**
   * The schema of the parameters, in order. `deno run` checks no types, and a misplaced argument must
   * not be dropped in silence. What a method writes to the ledger is checked in full there.
   */
  parameters: JsonObject;
}

function method<Module>(
  load: () => Promise<Module>,
  required: JsonObject = {},
  optional: JsonObject = {},
): Entry<Module> {
  return { load, parameters: having(required, optional) };
}

/** The schema of an object with no other keys. */
function having(required: JsonObject, optional: JsonObject = {}): JsonObject {
  const properties = { ...required, ...optional };
  return {
    type: "object",
    properties,
    required: Object.keys(required),
    additionalProperties: false,
  };
}

/** A last parameter `options`, which may be left out, as may each of its keys. */
function options(keys: JsonObject): JsonObject {
  return { options: having({}, keys) };
}

const ANY = {};
const FLAG = { type: "boolean" };
const OBJECT = { type: "object" };
const TEXT = { type: "string" };
const SOME_TEXT = { ...TEXT, minLength: 1 };
const TEXTS = { type: "array", items: TEXT };
const IDS = { type: ["string", "array"], items: TEXT };
const COUNT = { type: "integer", minimum: 0 };
const ID = { id: TEXT };
const NOTE = { note: TEXT };
const ROUTE = having({ into: TEXT }, { via: TEXT });
const FILTER = having({}, {
  states: { type: "array", items: { enum: [...WORK_STATES] } },
  worker: TEXT,
  pool: TEXT,
  key: TEXT,
  offset: COUNT,
  limit: COUNT,
});
const RUN_OPTIONS = options({
  jobs: ANY,
  checkJobs: ANY,
  pool: TEXT,
  maxActivations: ANY,
  watch: FLAG,
  signal: ANY,
  ask: ANY,
  onEvent: ANY,
  onActivity: ANY,
});
const FILE_OPTIONS = options({ dryRun: FLAG, defaults: OBJECT, text: TEXT, dir: TEXT });
const PLAN_OPTIONS = options({ worker: TEXT, run: { type: ["object", "boolean"] } });
const PATCH_BYTES = { ...COUNT, maximum: 64 * 2 ** 20 };
const DIFF_OPTIONS = options({ claim: TEXT, path: SOME_TEXT, stat: FLAG, maxBytes: PATCH_BYTES });
const EXTENSION = having({}, { activations: ANY, tokens: ANY, cost_usd: ANY });

const submit = () => import("./submit.ts");
const look = () => import("./look.ts");
const history = () => import("./history.ts");
const steer = () => import("./steer.ts");
const land = () => import("./land.ts");
const operate = () => import("./operate.ts");

/** Where each method's code is, and what it takes. */
export const METHODS: { [Name in MethodName]: Entry<Record<Name, Method<Name>>> } = {
  submit: method(submit, { work: OBJECT }, options({ dryRun: FLAG })),
  submitAll: method(submit, { work: { type: "array" } }, options({ dryRun: FLAG })),
  submitFile: method(submit, { path: TEXT }, FILE_OPTIONS),
  plan: method(() => import("./plan.ts"), { goal: TEXT }, PLAN_OPTIONS),
  receive: method(() => import("./triggers.ts"), { event: OBJECT }),
  run: method(() => import("./run.ts"), {}, RUN_OPTIONS),

  status: method(look, {}, { filter: FILTER }),
  schedules: method(look),
  stats: method(look),
  explain: method(look, ID),
  gates: method(look),
  policy: method(look),
  transcript: method(look, ID, options({ claim: TEXT, offset: { type: "integer" } })),
  show: method(() => import("./show.ts"), ID, options({ maxClaims: COUNT, changes: FLAG })),
  diff: method(() => import("./diff.ts"), ID, DIFF_OPTIONS),
  report: method(
    () => import("./report.ts"),
    {},
    options({ since: TEXT, limit: COUNT, changes: FLAG }),
  ),
  log: method(history, {}, ID),
  replay: method(history, {}, options({ at: TEXT })),

  answer: method(steer, { gate: TEXT, option: TEXT }, options(NOTE)),
  signal: method(steer, { ...ID, name: TEXT }, options({ data: ANY, requestId: SOME_TEXT })),
  tell: method(steer, { ...ID, text: TEXT }),
  fork: method(steer, { ...ID, options: having({ at: TEXT, ...ID }, { branch: TEXT, ...NOTE }) }),
  rewind: method(steer, { ...ID, options: having({ to: TEXT }, NOTE) }),
  reopen: method(steer, { ...ID, options: having(NOTE) }),
  approve: method(land, { ids: IDS }, options({ claim: TEXT })),
  land: method(land, { ...ID, options: ROUTE }),
  landAll: method(land, { ids: TEXTS, options: ROUTE }),
  revert: method(land, ID),

  cancel: method(operate, { ids: IDS }, options({ reason: TEXT })),
  retry: method(operate, { ids: { anyOf: [IDS, having({ all: { const: true } })] } }),
  prioritize: method(operate, { ...ID, priority: ANY }),
  extend: method(operate, ID, { activations: { ...EXTENSION, type: ["number", "object"] } }),
  pause: method(operate, {}, { target: OBJECT }),
  resume: method(operate, {}, { target: OBJECT }),
  applyPolicy: method(operate, {}, { policy: OBJECT }),
  upgrade: method(operate),
  compact: method(operate),
  deploy: method(() => import("./workers.ts"), {}, { names: TEXTS }),
  verify: method(() => import("./verify.ts"), {}, { ids: TEXTS }),
  gc: method(() => import("./gc.ts"), {}, options({ dryRun: FLAG, force: FLAG })),
};

/** The outline of the options of `openQueue`. */
export const QUEUE_OPTIONS: JsonObject = having({}, {
  dir: ANY,
  workers: { type: "array", items: OBJECT },
  config: ANY,
  env: ANY,
  clock: ANY,
  onProgress: ANY,
  onNotice: ANY,
  onWarning: ANY,
});

/** A queue whose plain methods all go through `call`. */
export function queueThrough(
  call: (name: MethodName, args: unknown[]) => Promise<unknown>,
  { log, close }: Pick<Queue, "log" | "close">,
): Queue {
  const names = Object.keys(METHODS) as MethodName[];
  const methods = names.map((name) => [name, (...args: unknown[]) => call(name, args)]);
  return { ...Object.fromEntries(methods), log, close, [Symbol.asyncDispose]: close };
}

/** The queue of a context, which a function may open on first use. No argument is checked. */
export function queueOn(source: QueueContext | (() => Promise<QueueContext>)): Queue {
  const open = async (): Promise<QueueContext> =>
    typeof source === "function" ? await source() : source;
  const call = async (name: MethodName, args: unknown[]): Promise<unknown> =>
    Reflect.get(await METHODS[name].load(), name)(await open(), ...args);
  return queueThrough(call, {
    async *log(id) {
      yield* (await history()).log(await open(), id);
    },
    close: async () => (await open()).ledger.close(),
  });
}

/** What to pause or resume, from the choices that a person has. With none, it is the queue's grants. */
export function pauseTarget(id?: string, worker?: string, admission?: boolean): PauseTarget {
  if (id !== undefined) return { scope: "work", work_id: id };
  if (worker !== undefined) return { scope: "worker", worker };
  return { scope: admission ? "admission" : "grants" };
}
