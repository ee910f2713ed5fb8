/** A scripted model on loopback. It speaks OpenAI's Responses and Anthropic's Messages. @module */

/** What a script sees of one request. */
export interface Conversation {
  /** Every message so far, as JSON. */
  text: string;
  /** What each tool call has returned, as JSON, oldest first. */
  results: string[];
}

export type Move = { say: string } | { shell: string } | { tool: string; input: object };

type Action = Exclude<Move, { say: string }>;
type Event = { type: string; [key: string]: unknown };

const newId = (prefix: string) => `${prefix}_${crypto.randomUUID().replaceAll("-", "")}`;

/** Codex gives its default model one tool, which runs JavaScript that calls the others. */
function asCode(move: Action) {
  const [name, input] = "shell" in move
    ? ["exec_command", { cmd: move.shell, login: false }]
    : [`mcp__work_queue__${move.tool}`, move.input];
  return `text(await tools.${name}(${JSON.stringify(input)}))`;
}

/** The call for a move, which must be of a tool that the program offered. */
function asCall(move: Action, offered: { name: string }[]) {
  const wanted = "shell" in move ? /^bash$/i : new RegExp(`${move.tool}$`);
  const tool = offered.find(({ name }) => wanted.test(name));
  if (!tool) throw new Error(`No tool is like ${wanted}: ${offered.map(({ name }) => name)}`);
  const input = "shell" in move ? { command: move.shell, description: "Run it" } : move.input;
  return { name: tool.name, json: JSON.stringify(input) };
}

function responses(move: Move): Event[] {
  const item = "say" in move
    ? { type: "message", role: "assistant", content: [{ type: "output_text", text: move.say }] }
    : { type: "custom_tool_call", call_id: newId("call"), name: "exec", input: asCode(move) };
  const response = { id: newId("resp") };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", item },
    { type: "response.completed", response },
  ];
}

function messages(move: Move, { model, tools }): Event[] {
  const call = "say" in move ? undefined : asCall(move, tools);
  const [content_block, delta, stop_reason] = "say" in move
    ? [{ type: "text", text: "" }, { type: "text_delta", text: move.say }, "end_turn"]
    : [
      { type: "tool_use", id: newId("toolu"), name: call!.name, input: {} },
      { type: "input_json_delta", partial_json: call!.json },
      "tool_use",
    ];
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: newId("msg"), type: "message", role: "assistant", content: [], model };
  return [
    { type: "message_start", message: { ...message, usage } },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

/** Serves a script to callers that hold the key. What the script throws is kept in `errors`. */
export function serveModel(key: string, script: (conversation: Conversation) => Move) {
  const errors: unknown[] = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const api = /\/(responses|messages)$/.exec(new URL(request.url).pathname)?.[1];
    if (request.headers.has("upgrade")) return new Response(null, { status: 426 });
    if (request.method !== "POST" || !api) return new Response(null, { status: 404 });
    try {
      const sent = request.headers.get("x-api-key") ?? request.headers.get("authorization");
      if (!sent?.endsWith(key)) throw new Error("The request does not hold the key");
      const body = await request.json();
      const items = body.input ?? body.messages.flatMap(({ content }) => content);
      const results = items.filter(({ type }) =>
        /^(custom_tool_call_output|tool_result)$/.test(type)
      )
        .map(({ output, content }) => JSON.stringify(output ?? content));
      // A request with no tools is the program's own, such as for the conversation's title.
      const hasTools = (body.tools ?? items.flatMap(({ tools }) => tools ?? [])).length > 0;
      const move = hasTools ? script({ text: JSON.stringify(items), results }) : { say: "Test" };
      const events = api === "responses" ? responses(move) : messages(move, body);
      const stream = events.map((e) => `event: ${e.type}\ndata: ${JSON.stringify(e)}\n\n`).join("");
      return new Response(stream, { headers: { "content-type": "text/event-stream" } });
    } catch (error) {
      errors.push(error);
      return Response.json({ error: { message: String(error) } }, { status: 400 });
    }
  });
  const url = `http://127.0.0.1:${server.addr.port}`;
  return { url, errors, [Symbol.asyncDispose]: () => server.shutdown() };
}
