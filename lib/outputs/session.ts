import { RepriseError } from "../protocol/errors.ts";
import { DEFAULT_RESULT_TOOL } from "../protocol/names.ts";
import type { DeliveryRecord, Intent, JsonObject, Snapshot } from "../protocol/types/mod.ts";
import { isNews } from "./delivery.ts";
import { withoutPatterns } from "./schema.ts";
import { addUp, assertArguments, callOf, intentOf, stageCall, type Staging } from "./staged.ts";
import type { QueryTool, SessionOptions, StagingTool, Tool, ToolDescription } from "./tool.ts";
import { isOffered, TOOLS } from "./tools/mod.ts";

/** The intents of an activation. Other sessions may append to it too, so it is the only truth. */
export interface IntentLog {
  read(): unknown[];
  append(intent: Intent): void;
  /** Keeps other processes out between a read and the append that depends on it. */
  exclusively?<T>(step: () => T): T;
}

/** The tools of one activation, whatever carries the calls. */
export interface Session {
  /** A getter would not do: V8 keeps all that one in a literal can reach until a full collection. */
  listTools(): ToolDescription[];
  /** A refusal throws a {@link RepriseError} and stages nothing. */
  call(name: string, args?: unknown): Promise<JsonObject>;
}

/** Serves a snapshot. An accepted call is only appended to the log, and the next call reads it there. */
export function openSession(
  snapshot: Snapshot,
  log: IntentLog,
  options: SessionOptions = {},
): Session {
  let sum: Staging | undefined;
  let turn: Promise<unknown> = Promise.resolve();

  const upToDate = <T>(step: (staging: Staging) => T): T => {
    const run = (): T => {
      sum = addUp(snapshot, log.read(), sum);
      if (!sum.superseded) return step(sum);
      throw new RepriseError("claim_authority", "A later run has taken over this Claim", "stop");
    };
    return log.exclusively === undefined ? run() : log.exclusively(run);
  };

  const record = ({ name: tool }: Tool, args: JsonObject, observed?: JsonObject): void => {
    const intent = intentOf(snapshot, tool, args);
    log.append(observed === undefined ? intent : { ...intent, observed });
  };

  // A call that stages nothing is kept only for what it proves, so a loop cannot fill the log.
  const proves = ({ claims, delivery }: Staging, sent?: DeliveryRecord): boolean =>
    options.resumable !== false && claims.every((claim) => claim.outcome === undefined) &&
    isNews(snapshot, delivery, sent);

  const query = (tool: QueryTool, args: JsonObject): object =>
    upToDate((staging) => {
      const { reply, sent } = tool.answer({ snapshot, claims: staging.claims, args }, options);
      if (proves(staging, sent)) record(tool, args, sent && { sent });
      return reply;
    });

  const stage = async (tool: StagingTool, args: JsonObject): Promise<object> => {
    const observed = await tool.observe?.(upToDate((sum) => callOf(sum, tool, args)), options);
    return upToDate((staging) => {
      const call = callOf(staging, tool, args, observed);
      const claim = stageCall(tool, call);
      if (claim !== call.claim || proves(staging)) record(tool, args, observed);
      return tool.reply?.({ ...call, claim }, options) ?? { staged: tool.output };
    });
  };

  return {
    listTools: () => describeTools(snapshot),
    async call(name, given = {}): Promise<JsonObject> {
      const tool = toolNamed(snapshot, name);
      assertArguments(tool, given);
      // A worker in this process must not share objects with the log or the snapshot.
      const args = copy(given);
      // Calls are taken in order, so that a finish never overtakes a push that is being inspected.
      const reply = turn.then(() => "answer" in tool ? query(tool, args) : stage(tool, args));
      turn = reply.catch(() => {});
      return copy(await reply);
    },
  };
}

function describeTools(snapshot: Snapshot): ToolDescription[] {
  return [...TOOLS.values()].filter((tool) => isOffered(tool, snapshot)).map((tool) => ({
    name: tool.name,
    description: tool.description,
    inputSchema: withoutPatterns(tool.inputSchema),
    ...tool.advertise?.(snapshot),
  }));
}

function toolNamed(snapshot: Snapshot, name: string): Tool {
  const isResult = name === snapshot.result_tool;
  const tool = TOOLS.get(isResult ? DEFAULT_RESULT_TOOL : name);
  if (tool && isOffered(tool, snapshot) && (isResult || name !== DEFAULT_RESULT_TOOL)) return tool;
  throw new RepriseError(
    "tool_unknown",
    tool === undefined ? "There is no such tool" : `This worker does not declare ${name}`,
    `the tools are ${describeTools(snapshot).map(({ name }) => name).join(", ")}`,
  );
}

function copy(value: object): JsonObject {
  return JSON.parse(JSON.stringify(value));
}
