/** Puts an agent's updates into its log so that each line can be read by itself. @module */

import { Buffer } from "node:buffer";
import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import type { OutputLog, Sink } from "../../host/logs.ts";

/** Text arrives a word at a time, and is gathered up to this much. */
const MAX_GATHERED_CHARS = 8_192;

type Call = ToolCallUpdate & { isRecorded?: true };

/** A log that takes events as well as what the agent prints on standard error. */
export interface Recorder extends OutputLog {
  update(update: SessionUpdate): void;
  event(event: object): void;
}

export function openRecorder(log: Sink): Recorder {
  let isMidLine = false;
  let gathered: { sessionUpdate: string; text: string } | undefined;
  /** The calls that have not ended. Their title and input can come in several updates. */
  const calls = new Map<string, Call>();

  function write(chunk: Uint8Array): void {
    log(chunk);
    isMidLine = chunk.at(-1) !== "\n".charCodeAt(0);
  }

  function event(event: object): void {
    flush();
    write(Buffer.from(`${isMidLine ? "\n" : ""}${JSON.stringify(event)}\n`));
  }

  function flush(): void {
    const { sessionUpdate, text } = gathered ?? {};
    gathered = undefined;
    if (sessionUpdate) event({ sessionUpdate, content: { type: "text", text } });
  }

  function gather(sessionUpdate: string, text: string): void {
    if (gathered?.sessionUpdate !== sessionUpdate) flush();
    gathered = { sessionUpdate, text: (gathered?.text ?? "") + text };
    if (gathered.text.length >= MAX_GATHERED_CHARS) flush();
  }

  function recordCall(call: Call): void {
    const { toolCallId, title, kind, rawInput, isRecorded } = call;
    if (!isRecorded) event({ sessionUpdate: "tool_call", toolCallId, title, kind, rawInput });
    call.isRecorded = true;
  }

  function follow(update: ToolCallUpdate): void {
    const { toolCallId } = update;
    const before = calls.get(toolCallId);
    // Later titles describe the call, and the first names its tool.
    const call = { ...before, ...update, title: before?.title ?? update.title };
    const { status, content, rawOutput } = call;
    const hasEnded = status === "completed" || status === "failed";
    // The input of a call that is first announced as pending can still be incomplete.
    if (hasEnded || status === "in_progress" || before && update.rawInput) recordCall(call);
    if (!hasEnded) return void calls.set(toolCallId, call);
    calls.delete(toolCallId);
    const outcome = content?.length ? { content } : { rawOutput };
    event({ sessionUpdate: "tool_call_update", toolCallId, status, ...outcome });
  }

  return {
    write,
    event,
    close(): void {
      calls.forEach(recordCall);
      flush();
    },
    update(update): void {
      switch (update.sessionUpdate) {
        case "agent_message_chunk":
        case "agent_thought_chunk":
          if (update.content.type === "text") gather(update.sessionUpdate, update.content.text);
          return;
        case "tool_call":
        case "tool_call_update":
          return follow(update);
        case "plan":
        case "usage_update":
          return event(update);
      }
    },
  };
}
