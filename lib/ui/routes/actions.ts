/** What the page can write. Each action is one method of the library, and nothing besides. @module */
import type { QueueContext } from "../../api/context.ts";
import type { Extension, ForkOptions, LandOptions, Queue } from "../../api/types.ts";
import type { SubmittedFile } from "../../api/replies.ts";
import { targetWarnings } from "../../api/targets.ts";
import { closed } from "../../outputs/schema.ts";
import type { Warning } from "../../project/sharing.ts";
import type { JsonObject, PauseTarget, WorkInput } from "../../protocol/types/mod.ts";
import { invalid } from "./http.ts";

/** The body that an action takes, and the call that it makes. */
export interface Action<Body, Reply> {
  schema: JsonObject;
  perform(queue: Queue, body: Body, context: QueueContext): Promise<Reply>;
}

/** What to pause or resume. With nothing, it is the queue's grants. */
interface Pausable {
  id?: string;
  worker?: string;
  admission?: boolean;
}

/** One Work, or with a `file` the defaults for each entry of that backlog. */
interface Submission {
  work: Partial<WorkInput>;
  file?: { name: string; text: string };
  dry_run?: boolean;
}

const TEXT = { type: "string" };
const FILE = closed({ name: TEXT, text: TEXT }, ["name", "text"]);
const COUNT = { type: "integer", minimum: 1 };
const PAUSABLE = { id: TEXT, worker: TEXT, admission: { type: "boolean" } };

function action<Body, Reply>(
  required: Record<string, JsonObject>,
  optional: Record<string, JsonObject>,
  perform: Action<Body, Reply>["perform"],
): Action<Body, Reply> {
  return { schema: closed({ ...required, ...optional }, Object.keys(required)), perform };
}

function targetOf({ id, worker, admission }: Pausable): PauseTarget {
  if ([id, worker, admission || undefined].filter((given) => given !== undefined).length > 1) {
    invalid("Give only one of id, worker and admission");
  }
  if (id !== undefined) return { scope: "work", work_id: id };
  if (worker !== undefined) return { scope: "worker", worker };
  return { scope: admission ? "admission" : "grants" };
}

async function submit(
  queue: Queue,
  { work: given, file, dry_run: dryRun }: Submission,
  context: QueueContext,
): Promise<Pick<SubmittedFile, "work" | "left_out"> & { warnings: (string | Warning)[] }> {
  const { work, left_out, warnings, targets } = file === undefined
    ? {
      work: [await queue.submit(given as WorkInput, { dryRun })],
      left_out: [],
      warnings: [],
      targets: [given],
    }
    : await queue.submitFile(file.name, { text: file.text, defaults: given, dryRun });
  const ofTargets = await targetWarnings(context.project, targets);
  return { work, left_out, warnings: [...warnings, ...ofTargets] };
}

/** Every action, by the name of its route and of its command. */
export const ACTIONS = {
  submit: action(
    { work: { type: "object" } },
    { file: FILE, dry_run: { type: "boolean" } },
    submit,
  ),
  plan: action(
    { goal: TEXT },
    { worker: TEXT },
    (queue, { goal, worker }: { goal: string; worker?: string }) =>
      queue.plan(goal, { worker, run: false }),
  ),
  answer: action(
    { gate_id: TEXT, option: TEXT },
    { note: TEXT },
    (queue, { gate_id, option, note }: { gate_id: string; option: string; note?: string }) =>
      queue.answer(gate_id, option, { note }),
  ),
  approve: action(
    { id: TEXT, claim: TEXT },
    {},
    (queue, { id, claim }: { id: string; claim: string }) => queue.approve(id, { claim }),
  ),
  retry: action({ id: TEXT }, {}, async (queue, { id }: { id: string }) => {
    const [retried] = await queue.retry(id);
    return retried!;
  }),
  extend: action(
    { id: TEXT },
    { activations: COUNT, tokens: COUNT, cost_usd: { type: "number", exclusiveMinimum: 0 } },
    (queue, { id, ...more }: { id: string } & Extension) => queue.extend(id, more),
  ),
  cancel: action(
    { id: TEXT },
    { reason: TEXT },
    (queue, { id, reason }: { id: string; reason?: string }) => queue.cancel(id, { reason }),
  ),
  pause: action({}, PAUSABLE, (queue, what: Pausable) => queue.pause(targetOf(what))),
  resume: action({}, PAUSABLE, (queue, what: Pausable) => queue.resume(targetOf(what))),
  tell: action(
    { id: TEXT, text: TEXT },
    {},
    (queue, { id, text }: { id: string; text: string }) => queue.tell(id, text),
  ),
  rewind: action(
    { id: TEXT, to: TEXT },
    { note: TEXT },
    (queue, { id, ...options }: { id: string; to: string; note?: string }) =>
      queue.rewind(id, options),
  ),
  fork: action(
    { id: TEXT, at: TEXT, fork: TEXT },
    { branch: TEXT, note: TEXT },
    (queue, { id, fork, ...options }: ForkOptions & { fork: string }) =>
      queue.fork(id, { ...options, id: fork }),
  ),
  land: action(
    { id: TEXT, into: TEXT },
    { via: TEXT },
    (queue, { id, ...route }: { id: string } & LandOptions) => queue.land(id, route),
  ),
  revert: action({ id: TEXT }, {}, (queue, { id }: { id: string }) => queue.revert(id)),
  reopen: action(
    { id: TEXT, note: TEXT },
    {},
    (queue, { id, note }: { id: string; note: string }) => queue.reopen(id, { note }),
  ),
};
