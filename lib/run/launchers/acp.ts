/** Runs an engine that speaks the Agent Client Protocol. A process lasts for one turn. @module */

// Only this entry point of the SDK has the token counts of a turn.
import * as acp from "@agentclientprotocol/sdk/unstable";
import { fieldsOf } from "../../agents/events.ts";
import { failureOf, type ProgramFailure } from "../../host/child.ts";
import { findProgram } from "../../host/environment.ts";
import type { Sink } from "../../host/logs.ts";
import type { Program, ProgramRun } from "../../host/programs.ts";
import { reopening } from "../../outputs/staged.ts";
import { messageOf } from "../../protocol/errors.ts";
import { VERSION } from "../../protocol/version.ts";
import { composePrompt } from "../../workers/prompt/with_tools.ts";
import type { Runtime } from "../runtime.ts";
import { openRecorder, type Recorder } from "./acp_log.ts";
import { runEngine } from "./engine.ts";
import { announcedSession, saveSession, serverCommand } from "./engine_files.ts";
import { type EngineLaunch, isResumed, type RunEnd } from "./port.ts";

/** How long an agent has to exit once its turn is over or cancelled, before it is sent SIGTERM. */
const LEAVING_MS = 3_000;
const { agent: AGENT, client: CLIENT } = acp.methods;

interface Turn {
  /** The command that starts the queue's MCP server. */
  server: string[];
  /** Without it, the turn ends once the session has begun. */
  prompt?: string;
  /** The session to go on with. Without it, a new one begins. */
  session?: string;
  /** Is given the id of a new session, if the agent says that it can return to one. */
  onSession?(id: string): void;
}

/** Starts a session, or goes on with the one that the workspace names. */
export async function launchOverAcp(launch: EngineLaunch): Promise<RunEnd> {
  const { runtime, project, worker, snapshot, continuation } = launch;
  const workspace = launch.workspace();
  const session = isResumed(launch) ? announcedSession(workspace) : undefined;
  if (isResumed(launch) && session === undefined) {
    // An agent that cannot return to its session is like one that returns and does nothing.
    if (continuation) runtime.workspaces.appendIntents(workspace, [reopening(snapshot)]);
    const failure = { cause: "replaced", detail: "it cannot load a session" } as const;
    return { intents: runtime.workspaces.readIntents(workspace), ...!continuation && { failure } };
  }
  // The protocol wants the server's program as an absolute path.
  const [program, ...args] = serverCommand(launch);
  const turn: Turn = {
    server: [findProgram(program!, project.env) ?? program!, ...args],
    prompt: composePrompt(worker, snapshot, continuation?.reason, runtime.clock.now()),
    session,
    onSession: (id) => saveSession(workspace, id),
  };
  return await runEngine(launch, { drive: (of, engine) => converse(runtime, of, engine, turn) });
}

/** Runs the agent for one turn. The turn says how that went, unless the process ended first. */
export async function converse(
  { programs, clock }: Pick<Runtime, "programs" | "clock">,
  of: ProgramRun,
  program: Program,
  turn: Turn,
): Promise<ProgramFailure | undefined> {
  const [toAgent, fromAgent] = [openPipe(), openPipe()];
  const [late, exited] = [new AbortController(), new AbortController()];
  const failed = (ending: string): ProgramFailure => failureOf(program.command, ending);
  const dismiss = (): void => void clock.sleep(LEAVING_MS, exited.signal).then(() => late.abort());
  if (of.signal.aborted) late.abort();
  of.signal.addEventListener("abort", dismiss, { signal: exited.signal });
  let recorder: Recorder | undefined;
  // An agent that loads a session first tells its whole past again.
  let isPrompted = false;

  async function takeTurn(agent: acp.ClientContext): Promise<acp.PromptResponse> {
    const sessionId = await enterSession(agent, program.dir, turn);
    of.signal.throwIfAborted();
    if (turn.prompt === undefined) return { stopReason: "end_turn" };
    const cancel = (): void =>
      void agent.notify(AGENT.session.cancel, { sessionId }).catch(() => {});
    of.signal.addEventListener("abort", cancel);
    isPrompted = true;
    const prompt: acp.ContentBlock[] = [{ type: "text", text: turn.prompt }];
    return await agent.request(AGENT.session.prompt, { sessionId, prompt })
      .finally(() => of.signal.removeEventListener("abort", cancel));
  }

  // The connection rejects if the agent's output ends before its answer.
  const stream = acp.ndJsonStream(new WritableStream({ write: toAgent.write }), fromAgent.readable);
  const answer = acp.client({ name: "reprise" })
    .onRequest(CLIENT.session.requestPermission, ({ params }) => permit(params, of.signal))
    .onNotification(CLIENT.session.update, ({ params }) => {
      if (isPrompted) recorder?.update(params.update);
    })
    .connectWith(stream, takeTurn).then((result) => {
      recorder?.event({ acpResult: result });
      return result.stopReason === "end_turn" ? undefined : failed(`stopped: ${result.stopReason}`);
    }, (error) => {
      const { code, data } = fieldsOf(error);
      if (exited.signal.aborted && typeof code !== "number") return "unanswered" as const;
      recorder?.event({ acpError: { code, message: messageOf(error), data } });
      return failed(`failed: ${messageOf(error)}`);
    }).finally(() => {
      toAgent.close();
      dismiss();
    });

  const failure = await programs.run({ ...of, signal: late.signal }, {
    ...program,
    dialogue: { input: toAgent.readable, onOutput: fromAgent.write },
    watch: (log) => (recorder = openRecorder(program.watch?.(log) ?? log)).write,
  }).finally(() => {
    exited.abort();
    fromAgent.close();
  });
  const ending = await answer;
  recorder?.close();
  if (ending !== "unanswered") return ending;
  return failure ?? failed("exited before it answered; does it speak the Agent Client Protocol?");
}

/** A stream that is fed by calls. What is written after its reader has gone is dropped. */
function openPipe(): { readable: ReadableStream<Uint8Array>; write: Sink; close(): void } {
  let feed: ReadableStreamDefaultController<Uint8Array> | undefined;
  return {
    readable: new ReadableStream({
      start: (controller) => void (feed = controller),
      cancel: () => feed = undefined,
    }),
    write: (chunk) => feed?.enqueue(chunk),
    close(): void {
      feed?.close();
      feed = undefined;
    },
  };
}

async function enterSession(agent: acp.ClientContext, cwd: string, turn: Turn): Promise<string> {
  const { protocolVersion, agentCapabilities: can } = await agent.request(AGENT.initialize, {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientInfo: { name: "reprise", version: VERSION },
    // The agent reads files and runs commands itself, so a sandbox around it holds for those too.
    clientCapabilities: {},
  });
  if (protocolVersion !== acp.PROTOCOL_VERSION) {
    throw new Error(`it speaks version ${protocolVersion}, and Reprise ${acp.PROTOCOL_VERSION}`);
  }
  const [command, ...args] = turn.server;
  const mcpServers: acp.McpServer[] = [{ name: "work-queue", command: command!, args, env: [] }];
  const place = { cwd, mcpServers };
  const canResume = Boolean(can?.sessionCapabilities?.resume);
  if (turn.session === undefined) {
    const { sessionId }: acp.NewSessionResponse = await agent.request(AGENT.session.new, place);
    if (canResume || can?.loadSession) turn.onSession?.(sessionId);
    return sessionId;
  }
  const earlier = { ...place, sessionId: turn.session };
  if (canResume) await agent.request(AGENT.session.resume, earlier);
  else await agent.request(AGENT.session.load, earlier);
  return turn.session;
}

/** Nobody is there to ask. "Always" comes second, as an agent may save that in the user's settings. */
function permit(
  { options }: acp.RequestPermissionRequest,
  signal: AbortSignal,
): acp.RequestPermissionResponse {
  const chosen = options.find(({ kind }) => kind === "allow_once") ??
    options.find(({ kind }) => kind === "allow_always");
  if (chosen === undefined || signal.aborted) return { outcome: { outcome: "cancelled" } };
  return { outcome: { outcome: "selected", optionId: chosen.optionId } };
}
