/** Runs an engine that speaks the Agent Client Protocol. A process lasts for one turn. @module */

// Only this entry point of the SDK has the token counts of a turn.
import * as acp from "@agentclientprotocol/sdk/unstable";
import { fieldsOf } from "../../agents/events.ts";
import type { ProgramFailure } from "../../host/child.ts";
import { findProgram } from "../../host/environment.ts";
import type { Program, ProgramRun } from "../../host/programs.ts";
import { reopening } from "../../outputs/staged.ts";
import type { Project } from "../../project/project.ts";
import type { Clock } from "../../protocol/clock.ts";
import { messageOf } from "../../protocol/errors.ts";
import { VERSION } from "../../protocol/version.ts";
import type { FileWorker } from "../../workers/file.ts";
import { composePrompt } from "../../workers/prompt/with_tools.ts";
import type { Runtime } from "../runtime.ts";
import { openRecorder, type Recorder } from "./acp_log.ts";
import { GRACE_MS, runEngine } from "./engine.ts";
import { announcedSession, saveSession, serverCommand } from "./engine_files.ts";
import type { Launch, RunEnd } from "./port.ts";

/** How long an agent has to exit once its turn is over or cancelled, before it is sent SIGTERM. */
const LEAVING_MS = 3_000;

/** Starts a session, or goes on with the one that the workspace names. */
export async function launchOverAcp(
  project: Project,
  worker: FileWorker,
  launch: Launch,
): Promise<RunEnd> {
  const { runtime, snapshot, continuation } = launch;
  const workspace = launch.workspace();
  const continues = snapshot.epoch > 0 || continuation !== undefined;
  const session = continues ? announcedSession(workspace) : undefined;
  if (continues && session === undefined) return withoutTurn(launch);
  // The protocol wants the server's program as an absolute path.
  const [program, ...args] = serverCommand(project, launch);
  return await runEngine(project, worker, launch, {
    command: worker.engine.command,
    graceMs: GRACE_MS.preset,
    drive: (of, engine) =>
      converse(runtime, of, engine, {
        cwd: engine.dir,
        server: [findProgram(program!, project.env) ?? program!, ...args],
        prompt: composePrompt(worker, snapshot, continuation?.reason, runtime.clock.now()),
        session,
        onSession: (id) => saveSession(workspace, id),
      }),
  });
}

/** An agent that cannot return to its session is like one that returns and does nothing. */
function withoutTurn(
  { runtime: { workspaces }, snapshot, workspace, continuation }: Launch,
): RunEnd {
  if (continuation) workspaces.appendIntents(workspace(), [reopening(snapshot)]);
  const failure = { cause: "replaced", detail: "it cannot load a session" } as const;
  return { intents: workspaces.readIntents(workspace()), ...!continuation && { failure } };
}

/** Runs the agent for one turn. The turn says how that went, unless the process ended first. */
export async function converse(
  { programs, clock }: Pick<Runtime, "programs" | "clock">,
  of: ProgramRun,
  program: Program,
  turn: Omit<Turn, "signal" | "onUpdate">,
): Promise<ProgramFailure | undefined> {
  const [toAgent, fromAgent] = [openPipe(), openPipe()];
  const [answered, exited] = [new AbortController(), new AbortController()];
  let recorder: Recorder | undefined;
  const failed = (ending: string): ProgramFailure => (
    { ending, detail: `${program.command[0]} ${ending}`, isBadLuck: false }
  );

  const answer = takeTurn(new WritableStream({ write: toAgent.write }), fromAgent.readable, {
    ...turn,
    signal: of.signal,
    onUpdate: (update) => recorder?.update(update),
  }).then((result) => {
    recorder?.event({ acpResult: result });
    return result.stopReason === "end_turn" ? undefined : failed(`stopped: ${result.stopReason}`);
  }, (error) => {
    const { code, data } = fieldsOf(error);
    if (exited.signal.aborted && typeof code !== "number") return "unanswered" as const;
    recorder?.event({ acpError: { code, message: messageOf(error), data } });
    return failed(`failed: ${messageOf(error)}`);
  }).finally(() => {
    toAgent.close();
    answered.abort();
  });

  const signal = delayed(clock, AbortSignal.any([of.signal, answered.signal]), exited.signal);
  const failure = await programs.run({ ...of, signal }, {
    ...program,
    dialogue: { input: toAgent.readable, onOutput: fromAgent.write },
    watch: (log) => recorder = openRecorder(program.watch?.(log) ?? log),
  }).finally(() => {
    exited.abort();
    fromAgent.close();
  });
  const ending = await answer;
  recorder?.close();
  if (ending !== "unanswered") return ending;
  return failure ?? failed("exited before it answered; does it speak the Agent Client Protocol?");
}

/** A signal that aborts a little after `cause`, unless `moot` comes first. */
function delayed(clock: Clock, cause: AbortSignal, moot: AbortSignal): AbortSignal {
  if (cause.aborted) return cause;
  const late = new AbortController();
  const wait = (): Promise<void> => clock.sleep(LEAVING_MS, moot).then(() => late.abort());
  cause.addEventListener("abort", wait, { signal: moot });
  return late.signal;
}

/** A stream that is fed by calls. What is written after its reader has gone is dropped. */
function openPipe(): {
  readable: ReadableStream<Uint8Array>;
  write(chunk: Uint8Array): void;
  close(): void;
} {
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

const { agent: AGENT, client: CLIENT } = acp.methods;

/** What a turn is about. */
interface Turn {
  cwd: string;
  /** The command that starts the queue's MCP server. */
  server: string[];
  /** Without it, the turn ends once the session has begun. */
  prompt?: string;
  /** The session to go on with. Without it, a new one begins. */
  session?: string;
  /** Asks the agent to stop. */
  signal: AbortSignal;
  /** Is given the id of a new session, if the agent says that it can return to one. */
  onSession(id: string): void;
  onUpdate(update: acp.SessionUpdate): void;
}

/** Gives the agent its prompt, and resolves with its answer. It rejects if the output ends first. */
function takeTurn(
  input: WritableStream<Uint8Array>,
  output: ReadableStream<Uint8Array>,
  turn: Turn,
): Promise<acp.PromptResponse> {
  // An agent that loads a session first tells its whole past again.
  let isPrompted = false;
  return acp.client({ name: "reprise" })
    .onRequest(CLIENT.session.requestPermission, ({ params }) => permit(params, turn.signal))
    .onNotification(CLIENT.session.update, ({ params }) => {
      if (isPrompted) turn.onUpdate(params.update);
    })
    .connectWith(acp.ndJsonStream(input, output), async (agent) => {
      const sessionId = await enterSession(agent, turn);
      turn.signal.throwIfAborted();
      if (turn.prompt === undefined) return { stopReason: "end_turn" };
      const cancel = (): void =>
        void agent.notify(AGENT.session.cancel, { sessionId }).catch(() => {});
      turn.signal.addEventListener("abort", cancel);
      isPrompted = true;
      return await agent.request(AGENT.session.prompt, {
        sessionId,
        prompt: [{ type: "text", text: turn.prompt }],
      }).finally(() => turn.signal.removeEventListener("abort", cancel));
    });
}

async function enterSession(agent: acp.ClientContext, turn: Turn): Promise<string> {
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
  const place = { cwd: turn.cwd, mcpServers };
  const canResume = Boolean(can?.sessionCapabilities?.resume);
  if (turn.session === undefined) {
    const { sessionId }: acp.NewSessionResponse = await agent.request(AGENT.session.new, place);
    if (canResume || can?.loadSession) turn.onSession(sessionId);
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
