/** Codex: how it starts, how it logs in, and what its events say. @module */
import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { Usage } from "../protocol/types/usage.ts";
import {
  call,
  countOf,
  type Fields,
  fieldsOf,
  listOf,
  parseEvent,
  type Reading,
  type Refusal,
  refusalOfStatus,
  type Step,
  step,
  textOf,
  usageWithCache,
} from "./events.ts";
import { given, type Loan, type Preset, type User, type Variables } from "./preset.ts";

const SERVER = [
  "command={mcp_command_json}",
  "args={mcp_args_json}",
  "required=true",
  "startup_timeout_sec=60",
  'default_tools_approval_mode="approve"',
].flatMap((setting) => ["--config", `mcp_servers.work-queue.${setting}`]);

const LOGIN_IN_FILE = "cli_auth_credentials_store=file";

const rollout = (session: string): string => `sessions/*/*/*/rollout-*-${session}.jsonl`;

export const codex: Preset = {
  npm: { name: "@openai/codex", version: "0.177.3" },
  commands(args, isSandboxed) {
    const all = [
      // Its own sandbox cannot start inside another, and keeps .git read-only unless that is named.
      ["exec", "--skip-git-repo-check", "--add-dir", ".git"],
      ["--sandbox", isSandboxed ? "danger-full-access" : "workspace-write"],
      ["--config", 'approval_policy="never"', ...SERVER],
      // A subscription brings the user's connected apps, such as their mail.
      isSandboxed ? ["--disable", "apps"] : [],
      // It refuses a flag that is given twice.
      ["--json", ...args.filter((arg) => arg !== "--json")],
    ].flat();
    return { start: [...all, "-"], resume: [...all, "resume", "{session_id}", "-"] };
  },
  withoutPrompt: { complaint: /^No prompt provided/m },
  hasOwnSandbox: true,
  untrustedSettings: ".codex/config.toml",
  mcpClient: { name: "codex-mcp-client", countsRepliesTwice: true },

  // It ignores OPENAI_API_KEY, unless the settings of a provider name that variable.
  keys: ["CODEX_API_KEY"],
  takes: (name) => /^(OPENAI_\w+|CODEX_(HOME|ACCESS_TOKEN|CA_CERTIFICATE|OSS_\w+))$/.test(name),
  home: { dir: ".codex", variable: "CODEX_HOME" },
  skills: ".agents/skills",
  login: {
    command: "codex login",
    provider: /^(--oss$|--profile|-p$|--remote)|model_provider|base_url/,
    signs: ["$HOME/.codex/auth.json", "$HOME/.codex/config.toml", "$CODEX_HOME", "/etc/codex"],
    lend,
    remedy: () => `run \`codex login --config ${LOGIN_IN_FILE}\`, or set CODEX_API_KEY`,
    renew: ["debug", "models", "--config", LOGIN_IN_FILE],
  },
  inSandbox: (env, { work }) => ({
    hosts: ["api.openai.com", "chatgpt.com"],
    read: [env.CODEX_CA_CERTIFICATE],
    files: given({
      "auth.json": lentLogin(env),
      // It reads a repository's .codex/config.toml only in a directory that it has been told to trust.
      "config.toml": `[projects.${JSON.stringify(work)}]\ntrust_level = "trusted"\n`,
    }),
  }),

  read,
  savedUsage: { in: "home", glob: rollout, read: savedUsage },
  conversation: {
    glob: rollout,
    place(session): string {
      const time = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
      return `sessions/${time.slice(0, 10).replaceAll("-", "/")}/rollout-${time}-${session}.jsonl`;
    },
  },
};

function lend({ env, dir, json }: User): Loan | undefined {
  if (env.CODEX_API_KEY || env.CODEX_ACCESS_TOKEN) return { env: {} };
  const { OPENAI_API_KEY: key, tokens, auth_mode } = json(join(dir, "auth.json"));
  const { access_token, id_token, account_id } = fieldsOf(tokens);
  if (typeof access_token !== "string" || auth_mode === "apikey") {
    return key ? { env: { CODEX_API_KEY: textOf(key) } } : undefined;
  }
  const claims = parseEvent(Buffer.from(access_token.split(".")[1] ?? "", "base64url").toString());
  const seconds = countOf(claims?.exp);
  const lent = given({
    LENT_ACCESS_TOKEN: access_token,
    LENT_ID_TOKEN: id_token,
    LENT_ACCOUNT: account_id,
  });
  return { env: lent, expiresAtMs: seconds && seconds * 1000 };
}

/** It takes a subscription's token only from a file. */
function lentLogin(env: Variables): string | undefined {
  const { LENT_ACCESS_TOKEN: access_token, LENT_ID_TOKEN: id_token, LENT_ACCOUNT } = env;
  const tokens = { access_token, id_token, account_id: LENT_ACCOUNT, refresh_token: "" };
  // In this mode it leaves renewal to whoever gave it the token.
  const login = { auth_mode: "chatgptAuthTokens", tokens, last_refresh: new Date() };
  return access_token && JSON.stringify(login);
}

/**
 * A failed turn has a message and no code. Only its start is matched, which the program words: what
 * follows can quote a server, and through it a request.
 */
const FAILURES: [RegExp, Refusal["kind"]][] = [
  [/^(You.ve hit your usage limit|Usage limit reached|rate limit exceeded)/, "limit"],
  [/^(Selected model is at capacity|We.re currently experiencing high demand)/, "unavailable"],
  [/^(stream disconnected before completion|Connection failed)/, "unavailable"],
  [/^Your access token could not be refreshed/, "bad_key"],
  [/^(Quota exceeded|Your workspace is out of credits|To use Codex with your)/, "empty_account"],
  [/^You hit your spend cap/, "empty_account"],
];
const STATUS = /^(?:unexpected status|exceeded retry limit, last status:) (\d{3})/;
const RESET = /again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M/;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

function read(event: Fields, nowMs: number): Reading | undefined {
  const item = fieldsOf(event.item);
  switch (event.type) {
    case "thread.started":
      return { session: textOf(event.thread_id) };
    case "item.started":
      return { steps: itemStarted(item) };
    case "item.completed":
      return { steps: itemCompleted(item) };
    case "turn.completed":
      return { total: totalOf(fieldsOf(event.usage)) };
    case "turn.failed":
      return { refusal: refusalOf(textOf(fieldsOf(event.error).message), nowMs) };
    case "error":
      return typeof event.message === "string"
        ? { steps: step("error", event.message) }
        : undefined;
    case "turn.started":
    case "item.updated":
      return {};
  }
}

/** Codex prints its usage only when a turn ends well, but saves it after every reply. */
function savedUsage(text: string): Usage | undefined {
  for (const line of text.split("\n").reverse()) {
    const payload = fieldsOf(parseEvent(line)?.payload);
    const total = fieldsOf(payload.info).total_token_usage;
    if (payload.type === "token_count" && total !== undefined) return totalOf(fieldsOf(total));
  }
}

function itemStarted(item: Fields): Step[] {
  if (item.type === "command_execution") return [call("shell", item)];
  return item.type === "mcp_tool_call" ? [call(item.tool, item.arguments)] : [];
}

function itemCompleted(item: Fields): Step[] {
  switch (item.type) {
    case "agent_message":
      return step("said", item.text);
    case "reasoning":
      return step("thought", item.text);
    case "command_execution":
      return step("result", item.aggregated_output);
    case "mcp_tool_call":
      return step("result", fieldsOf(item.error).message ?? fieldsOf(item.result).content);
    case "file_change":
      return listOf(item.changes).map((change) => call("edit", change));
    case "web_search":
      return [call("search", { command: item.query })];
    case "error":
      return step("error", item.message);
    default:
      return [];
  }
}

function totalOf(usage: Fields): Usage {
  return usageWithCache(usage.input_tokens, usage.cached_input_tokens, usage.output_tokens);
}

function refusalOf(detail: string, nowMs: number): Refusal | undefined {
  const kind = FAILURES.find(([pattern]) => pattern.test(detail))?.[1] ??
    refusalOfStatus(Number(STATUS.exec(detail)?.[1]));
  return kind && { kind, detail, resetsAtMs: resetOf(detail, nowMs) };
}

/**
 * The time is local, has no date if that is today, and drops its seconds. So the limit has surely
 * ended only when that minute has.
 */
function resetOf(message: string, nowMs: number): number | undefined {
  const [, month, day, year, hour, minute, half] = RESET.exec(message) ?? [];
  if (hour === undefined) return undefined;
  const date = month === undefined
    ? new Date(nowMs)
    : new Date(Number(year), MONTHS.indexOf(month), Number(day));
  return date.setHours(Number(hour) % 12 + (half === "P" ? 12 : 0), Number(minute) + 1, 0, 0);
}
