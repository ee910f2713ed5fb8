/** Claude Code: how it starts, how it logs in, and what its events say. @module */
import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Usage } from "../protocol/types/usage.ts";
import { addUsage } from "../protocol/usage.ts";
import {
  call,
  countOf,
  failure,
  type Fields,
  fieldsOf,
  listOf,
  parseEvent,
  type Reading,
  type Refusal,
  type Step,
  step,
  textOf,
  usageBesideCache,
} from "./events.ts";
import { given, type Loan, type Preset, type User, type Variables } from "./preset.ts";

/** Without `alwaysLoad`, the model must search for the tools before it can call them. */
const SERVER = '{"command":{mcp_command_json},"args":{mcp_args_json},"alwaysLoad":true}';

const FLAGS = [
  ["--print", "--mcp-config", `{"mcpServers":{"work-queue":${SERVER}}}`],
  ["--strict-mcp-config", "--output-format", "stream-json", "--verbose"],
  ["--allowedTools", "Bash,mcp__work-queue"],
].flat();

const KEYS = ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"];
/** These bring a key too, for a gateway or for a cloud that is not listed below. */
const OTHER_KEYS = /^(ANTHROPIC_(AUTH_TOKEN|\w+_API_KEY)|CLAUDE_CODE_SKIP_\w+_AUTH)$/;
const SETTINGS = /^(ANTHROPIC_\w+|CLAUDE_CODE_(USE|SKIP)_\w+|CLAUDE_CONFIG_DIR|CLOUD_ML_REGION)$/;

export const claude: Preset = {
  npm: { name: "@anthropic-ai/claude-code", version: "2.1.358" },
  commands(args, isSandboxed) {
    // In any other mode it asks before it edits .husky/, .npmrc and the like, and nobody answers.
    const mode = isSandboxed ? "bypassPermissions" : "acceptEdits";
    const all = [...FLAGS, "--permission-mode", mode, ...args];
    return {
      start: ["--session-id", "{session_id}", ...all],
      resume: ["--resume", "{session_id}", ...all],
    };
  },
  withoutPrompt: { args: ["--input-format", "stream-json"] },
  mcpClient: { name: "claude-code" },
  costCap: "--max-budget-usd",

  keys: KEYS,
  takes,
  home: { dir: ".claude", variable: "CLAUDE_CONFIG_DIR" },
  skills: ".claude/skills",
  login: {
    command: "claude auth login",
    provider: /^--settings/,
    signs: [
      "$CLAUDE_CODE_USE_BEDROCK",
      "$CLAUDE_CODE_USE_VERTEX",
      "$ANTHROPIC_BASE_URL",
      "$HOME/.claude/.credentials.json",
      "$HOME/.claude/settings.json",
      "$HOME/.claude.json",
      "$CLAUDE_CONFIG_DIR",
      "/etc/claude-code",
      "/Library/Application Support/ClaudeCode",
      ".claude/settings.json",
    ],
    lend,
    remedy: (env) =>
      cloudOf(env)?.remedy ??
        "run `claude auth login`, or set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints",
    // This asks the provider for the plan's limits. `auth status` would answer from what it has saved.
    renew: ["--print", "/usage", "--safe-mode", "--strict-mcp-config", "--no-session-persistence"],
  },
  inSandbox: (env, { temp }) => ({
    hosts: cloudOf(env)?.hosts(env) ?? ["api.anthropic.com"],
    // On macOS it ignores TMPDIR. As root it bypasses its permissions only if it knows of a sandbox.
    env: { CLAUDE_CODE_TMPDIR: temp, IS_SANDBOX: "1" },
  }),

  read,
  conversation: {
    glob: (session) => `projects/*/${session}.jsonl`,
    place: (session, work) => `projects/${work.replace(/[^A-Za-z0-9]/g, "-")}/${session}.jsonl`,
    isPerDirectory: true,
  },
};

/** A cloud that serves the model in Anthropic's place. */
interface Cloud {
  /** Its variables, which are passed on only while it is chosen. */
  settings: RegExp;
  /** A variable with which the program needs no login of the cloud's. */
  key: RegExp;
  hosts(env: Variables): string[];
  /** Asks the cloud's own program, which keeps the user's refresh token to itself. */
  lend(user: User): Promise<Loan | undefined>;
  remedy: string;
}

/** Each cloud, by the variable that chooses it. */
const CLOUDS: Record<string, Cloud> = {
  CLAUDE_CODE_USE_BEDROCK: {
    settings: /^AWS_((DEFAULT_)?REGION|PROFILE|BEARER_TOKEN_BEDROCK|\w+_FILE|ENDPOINT_URL\w*)$/,
    key: /^(AWS_BEARER_TOKEN_BEDROCK|CLAUDE_CODE_SKIP_BEDROCK_AUTH)$/,
    hosts: ({ AWS_REGION, AWS_DEFAULT_REGION }) =>
      ["bedrock", "bedrock-runtime"].map((service) =>
        `${service}.${AWS_REGION || AWS_DEFAULT_REGION || "us-east-1"}.amazonaws.com`
      ),
    async lend({ ask, env }): Promise<Loan | undefined> {
      const said = await ask(["aws", "configure", "export-credentials", "--format", "process"]);
      const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = parseEvent(said ?? "") ??
        {};
      if (AccessKeyId === undefined) return undefined;
      const keys = given({
        AWS_ACCESS_KEY_ID: AccessKeyId,
        AWS_SECRET_ACCESS_KEY: SecretAccessKey,
        AWS_SESSION_TOKEN: SessionToken,
        AWS_REGION: env.AWS_REGION || env.AWS_DEFAULT_REGION ||
          await ask(["aws", "configure", "get", "region"]),
      });
      // With a profile, the program would ignore the keys and look for files that it cannot see.
      const expiresAtMs = Date.parse(textOf(Expiration)) || undefined;
      return { env: { ...keys, AWS_PROFILE: "" }, expiresAtMs };
    },
    remedy: "run `aws sso login`, or set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key",
  },
  CLAUDE_CODE_USE_VERTEX: {
    settings: /^(VERTEX_REGION_\w+|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT)|GCLOUD_PROJECT)$/,
    key: /^CLAUDE_CODE_SKIP_VERTEX_AUTH$/,
    // A model can have a region of its own, and each region has a host.
    hosts: (env) =>
      Object.keys(env).filter((name) => name.startsWith("VERTEX_REGION_"))
        .map((name) => env[name]).concat(env.CLOUD_ML_REGION || "us-east5")
        .map((region) =>
          region === "global"
            ? "aiplatform.googleapis.com"
            : region?.length === 2
            ? `aiplatform.${region}.rep.googleapis.com`
            : `${region}-aiplatform.googleapis.com`
        ),
    async lend({ ask, env }): Promise<Loan | undefined> {
      const token = await ask(["gcloud", "auth", "application-default", "print-access-token"]);
      if (!token) return undefined;
      const headers = [env.ANTHROPIC_CUSTOM_HEADERS, `Authorization: Bearer ${token}`];
      const ANTHROPIC_CUSTOM_HEADERS = headers.filter(Boolean).join("\n");
      // Under a name of its own, the token is known as a secret that no commit may hold.
      const lent = { ANTHROPIC_CUSTOM_HEADERS, LENT_ACCESS_TOKEN: token };
      return { env: { ...lent, CLAUDE_CODE_SKIP_VERTEX_AUTH: "1" } };
    },
    remedy: "run `gcloud auth application-default login`",
  },
};

function cloudOf(env: Variables): Cloud | undefined {
  return Object.entries(CLOUDS).find(([name]) => /^(1|true|yes|on)$/i.test(env[name] ?? ""))?.[1];
}

function takes(name: string, env: Variables): boolean {
  return SETTINGS.test(name) || cloudOf(env)?.settings.test(name) === true;
}

/** The user's settings are hidden, so the provider and the key that they choose are lent too. */
async function lend(user: User): Promise<Loan | undefined> {
  const saved = given(fieldsOf(user.json(join(user.dir, "settings.json")).env));
  const env = given({ ...user.env, ...saved });
  const chosen = Object.entries(saved).filter(([name]) => takes(name, env) || KEYS.includes(name));
  const cloud = cloudOf(env);
  const hasKey = Object.keys(env).some((name) =>
    cloud?.key.test(name) ?? (KEYS.includes(name) || OTHER_KEYS.test(name))
  );
  const loan = hasKey ? { env: {} } : await (cloud?.lend ?? lendOwn)({ ...user, env });
  return loan && { ...loan, env: { ...Object.fromEntries(chosen), ...loan.env } };
}

/** A login to a subscription, or else the key that a login to the Console has made. */
async function lendOwn({ os, env, home, dir, json, ask }: User): Promise<Loan | undefined> {
  // The program saves its items through `security`, so macOS lets that read them with no dialog.
  const digest = createHash("sha256").update(dir.normalize()).digest("hex");
  const suffix = env.CLAUDE_CONFIG_DIR ? `-${digest.slice(0, 8)}` : "";
  const keychain = async (service: string): Promise<string | undefined> =>
    os === "darwin"
      ? await ask(["security", "find-generic-password", "-w", "-s", service + suffix])
      : undefined;

  const saved = parseEvent(await keychain("Claude Code-credentials") ?? "") ??
    json(join(dir, ".credentials.json"));
  const { accessToken, expiresAt, subscriptionType, rateLimitTier } = fieldsOf(saved.claudeAiOauth);
  if (accessToken) {
    const lent = given({
      CLAUDE_CODE_OAUTH_TOKEN: accessToken,
      // These decide which model is the default.
      CLAUDE_CODE_SUBSCRIPTION_TYPE: subscriptionType,
      CLAUDE_CODE_RATE_LIMIT_TIER: rateLimitTier,
    });
    return { env: lent, expiresAtMs: countOf(expiresAt) };
  }
  const key = await keychain("Claude Code") ??
    textOf(json(join(env.CLAUDE_CONFIG_DIR ?? home, ".claude.json")).primaryApiKey);
  return key ? { env: { ANTHROPIC_API_KEY: key } } : undefined;
}

/** The program sets `error` on a message of its own. A model's message never has it. */
const ERRORS = new Map<unknown, Refusal["kind"]>([
  ["rate_limit", "limit"],
  ["overloaded", "unavailable"],
  ["server_error", "unavailable"],
  ["authentication_failed", "bad_key"],
  ["oauth_org_not_allowed", "bad_key"],
  ["verification_required", "bad_key"],
  ["cloud_credential_error", "bad_key"],
  ["billing_error", "empty_account"],
  ["account_on_hold", "empty_account"],
]);

function read(event: Fields): Reading | undefined {
  if (typeof event.session_id !== "string") return undefined;
  const { id, content, usage } = fieldsOf(event.message);
  if (event.type === "assistant" && event.error !== undefined) {
    const seconds = countOf(fieldsOf(fieldsOf(event.api_error_params).rate_limit_info).resetsAt);
    return failure(textOf(content), ERRORS.get(event.error), seconds && seconds * 1000);
  }
  if (event.type === "assistant") {
    const reply = { id: textOf(id), usage: replyUsage(fieldsOf(usage)) };
    return { steps: listOf(content).flatMap(blockSteps), reply };
  }
  if (event.type === "user") {
    const results = listOf(content).filter(({ type }) => type === "tool_result");
    return { steps: results.flatMap((result) => step("result", result.content)) };
  }
  if (event.type === "system" && event.subtype === "api_retry") {
    return failure(`${textOf(event.error)}; the program tries again`);
  }
  return event.type === "result" ? ending(event) : {};
}

function blockSteps(block: Fields): Step[] {
  if (block.type === "tool_use") return [call(block.name, block.input)];
  return block.type === "thinking" ? step("thought", block.thinking) : step("said", block.text);
}

/** `usage` covers only the main loop of this launch, and `modelUsage` covers subagents too. */
function ending({ modelUsage, subtype, errors }: Fields): Reading {
  const usages = Object.values(fieldsOf(modelUsage)).map(fieldsOf).map((model): Usage => {
    const { cacheCreationInputTokens: written, cacheReadInputTokens: cached, costUSD } = model;
    const tokens = usageBesideCache(model.inputTokens, written, cached, model.outputTokens);
    return { ...tokens, cost_usd: Number.isFinite(costUSD) ? costUSD as number : undefined };
  });
  const detail = Array.isArray(errors) ? errors.map(textOf).join("\n") : "";
  const kind = subtype === "error_max_budget_usd" ? "cap" : undefined;
  return { total: addUsage(...usages), ...failure(detail, kind) };
}

function replyUsage(usage: Fields): Usage {
  const { cache_creation_input_tokens: written, cache_read_input_tokens: cached } = usage;
  return usageBesideCache(usage.input_tokens, written, cached, usage.output_tokens);
}
