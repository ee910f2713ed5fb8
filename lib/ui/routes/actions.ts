/** What the page can write. Each action is one method of the library, and nothing besides. @module */
import type { QueueContext } from "../../api/context.ts";
import { pauseTarget } from "../../api/queue.ts";
import { targetWarnings } from "../../api/targets.ts";
import type { Queue } from "../../api/types.ts";
import { closed } from "../../outputs/schema.ts";
import type { JsonObject, PauseTarget, Via, WorkInput } from "../../protocol/types/mod.ts";
import { invalid } from "./http.ts";

/** The body that an action takes, and the call that it makes. */
export interface Action<Body, Reply> {
  schema: JsonObject;
  perform(queue: Queue, body: Body, context: QueueContext): Promise<Reply>;
}

export type ActionName = keyof typeof ACTIONS;
export type Body<Name extends ActionName> = Parameters<typeof ACTIONS[Name]["perform"]>[1];
export type Reply<Name extends ActionName> = Awaited<ReturnType<typeof ACTIONS[Name]["perform"]>>;

/** The fields of a body that are not just text. Each is the same in every action that has it. */
interface Typed {
  /** One Work, or with a `file` the defaults for each entry of that backlog. */
  work: Partial<WorkInput>;
  file: { name: string; text: string };
  dry_run: boolean;
  admission: boolean;
  activations: number;
  tokens: number;
  cost_usd: number;
  via: Via;
}

type Fields<Names extends string> = { [N in Names]: N extends keyof Typed ? Typed[N] : string };

const TEXT = { type: "string" };
const SCHEMAS: Record<string, JsonObject> = {
  work: { type: "object" },
  file: closed({ name: TEXT, text: TEXT }, ["name", "text"]),
  dry_run: { type: "boolean" },
  admission: { type: "boolean" },
  activations: { type: "integer", minimum: 1 },
  tokens: { type: "integer", minimum: 1 },
  cost_usd: { type: "number", exclusiveMinimum: 0 },
};
const PAUSABLE = ["id", "worker", "admission"] as const;

function action<Needed extends string, Optional extends string, Reply>(
  needed: Needed[],
  optional: readonly Optional[],
  perform: Action<Fields<Needed> & Partial<Fields<Optional>>, Reply>["perform"],
): { schema: JsonObject; perform: typeof perform } {
  const fields = [...needed, ...optional].map((name) => [name, SCHEMAS[name] ?? TEXT]);
  return { schema: closed(Object.fromEntries(fields), needed), perform };
}

function targetOf(given: Partial<Fields<typeof PAUSABLE[number]>>): PauseTarget {
  const { id, worker, admission } = given;
  if (Object.values(given).filter((value) => value !== false).length > 1) {
    invalid("Give only one of id, worker and admission");
  }
  return pauseTarget(id, worker, admission);
}

/** Every action, by the name of its route and of its command. */
export const ACTIONS = {
  submit: action(["work"], ["file", "dry_run"], async (queue, body, { project }) => {
    const { work: given, file, dry_run: dryRun } = body;
    const { work, left_out = [], warnings = [], targets = [given] } = file === undefined
      ? { work: [await queue.submit(given as WorkInput, { dryRun })] }
      : await queue.submitFile(file.name, { text: file.text, defaults: given, dryRun });
    return { work, left_out, warnings: [...warnings, ...await targetWarnings(project, targets)] };
  }),
  plan: action(
    ["goal"],
    ["worker"],
    (queue, { goal, worker }) => queue.plan(goal, { worker, run: false }),
  ),
  answer: action(
    ["gate_id", "option"],
    ["note"],
    (queue, { gate_id, option, note }) => queue.answer(gate_id, option, { note }),
  ),
  approve: action(["id", "claim"], [], (queue, { id, claim }) => queue.approve(id, { claim })),
  retry: action(["id"], [], async (queue, { id }) => (await queue.retry(id))[0]!),
  extend: action(
    ["id"],
    ["activations", "tokens", "cost_usd"],
    (queue, { id, ...more }) => queue.extend(id, more),
  ),
  cancel: action(["id"], ["reason"], (queue, { id, reason }) => queue.cancel(id, { reason })),
  pause: action([], PAUSABLE, (queue, what) => queue.pause(targetOf(what))),
  resume: action([], PAUSABLE, (queue, what) => queue.resume(targetOf(what))),
  tell: action(["id", "text"], [], (queue, { id, text }) => queue.tell(id, text)),
  rewind: action(["id", "to"], ["note"], (queue, { id, ...options }) => queue.rewind(id, options)),
  fork: action(
    ["id", "at", "fork"],
    ["branch", "note"],
    (queue, { id, fork, ...options }) => queue.fork(id, { ...options, id: fork }),
  ),
  land: action(["id", "into"], ["via"], (queue, { id, ...route }) => queue.land(id, route)),
  revert: action(["id"], [], (queue, { id }) => queue.revert(id)),
  reopen: action(["id", "note"], [], (queue, { id, note }) => queue.reopen(id, { note })),
};
