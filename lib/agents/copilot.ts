/** GitHub Copilot CLI: how it starts, how it logs in, and what its events say. @module */
import { join } from "node:path";
import type { Usage } from "../protocol/types/usage.ts";
import { addUsage } from "../protocol/usage.ts";
import {
  call,
  failure,
  type Fields,
  fieldsOf,
  parseEvent,
  type Reading,
  type Refusal,
  refusalOfStatus,
  step,
  textOf,
  usageWithCache,
} from "./events.ts";
import { given, type Loan, type Preset, type User } from "./preset.ts";

const USAGE_FILE = "copilot_usage.json";

const FLAGS = [
  // GitHub's own server would let the agent write to the forge without staging anything.
  ["--additional-mcp-config", "@{mcp_config}", "--disable-builtin-mcps"],
  ["--allow-all-tools", "--allow-all-paths", "--no-ask-user", "--no-auto-update"],
  ["--output-format", "json", "--usage-output-file", `{workspace}/${USAGE_FILE}`],
].flat();

/** A worker file may give one of these flags itself, and no flag is passed twice. */
const SHARED_FLAGS = ["--allow-all-paths", "--no-auto-update"];

const SETTINGS = /^(COPILOT_(PROVIDER_\w+|MODEL|HOME|OFFLINE|GH_HOST|AUTO_UPDATE)|GH_HOST)$/;

const eventsFile = (session: string): string => `session-state/${session}/events.jsonl`;

export const copilot: Preset = {
  npm: { name: "@github/copilot", version: "1.0.102" },
  commands(args) {
    const all = [...FLAGS, ...args.filter((arg) => !SHARED_FLAGS.includes(arg))];
    return {
      start: ["--session-id", "{session_id}", ...all],
      resume: ["--resume={session_id}", ...all],
    };
  },
  withoutPrompt: { complaint: /^No prompt provided/m },
  mcpClient: { name: "copilot-cli" },

  // It also reads GH_TOKEN and GITHUB_TOKEN, but those can usually write to the repository.
  keys: ["COPILOT_GITHUB_TOKEN"],
  takes: (name) => SETTINGS.test(name),
  home: { dir: ".copilot", variable: "COPILOT_HOME" },
  skills: ".github/skills",
  login: {
    command: "copilot login",
    signs: [
      "$HOME/.copilot/config.json",
      "$COPILOT_HOME",
      "$HOME/.config/gh/hosts.yml",
      "$XDG_CONFIG_HOME/gh/hosts.yml",
      "$APPDATA/GitHub CLI/hosts.yml",
    ],
    lend,
    remedy: () =>
      "its browser login can write to your repositories, so set COPILOT_GITHUB_TOKEN to a " +
      'fine-grained token with only the permission "Copilot Requests"',
  },
  inSandbox({ COPILOT_GH_HOST, GH_HOST }, { temp }) {
    const host = (COPILOT_GH_HOST || GH_HOST || "github.com").replace(/^https:\/\//, "");
    return {
      hosts: host === "github.com" ? ["*.githubcopilot.com", "api.github.com"] : [`*.${host}`],
      // It unpacks over 200 MB of itself there, which must not be kept with a workspace.
      env: { COPILOT_PKG_CACHE_HOME: temp },
    };
  },

  read,
  readPlain: (line) =>
    /^Error: (No authentication information found|Authentication (failed|token))/.test(line)
      ? { kind: "bad_key", detail: line }
      : undefined,
  savedUsage: { in: "workspace", glob: () => USAGE_FILE, read: savedUsage },
  conversation: { glob: eventsFile, place: eventsFile },
};

/**
 * On a machine with no keychain, its settings hold a token for each account. That of a login through
 * the browser has the scope `repo`, and a sandbox can reach GitHub's API, so only a fine-grained one
 * is lent.
 */
function lend({ env, dir, json }: User): Loan | undefined {
  if (env.COPILOT_GITHUB_TOKEN || env.COPILOT_PROVIDER_BASE_URL) return { env: {} };
  const { lastLoggedInUser, authTokens, copilotTokens } = json(join(dir, "config.json"));
  const { host, login } = fieldsOf(lastLoggedInUser);
  const account = `${host}:${login}`;
  const token = fieldsOf(fieldsOf(authTokens)[account]).token ?? fieldsOf(copilotTokens)[account];
  if (!textOf(token).startsWith("github_pat_")) return undefined;
  return { env: given({ COPILOT_GITHUB_TOKEN: token, COPILOT_GH_HOST: host }) };
}

const ERRORS = new Map<unknown, Refusal["kind"]>([
  ["rate_limit", "limit"],
  ["quota", "empty_account"],
  ["authentication", "bad_key"],
]);

function read(event: Fields): Reading | undefined {
  if (event.type === "result") return typeof event.sessionId === "string" ? {} : undefined;
  if (!/^\w+\.\w/.test(textOf(event.type)) || !("data" in event && "timestamp" in event)) {
    return undefined;
  }
  const data = fieldsOf(event.data);
  switch (event.type) {
    case "assistant.message":
      return { steps: step("said", data.content) };
    case "assistant.reasoning":
      return { steps: step("thought", data.content) };
    case "tool.execution_start":
      return { steps: [call(data.toolName, data.arguments)] };
    case "tool.execution_complete":
      return {
        steps: step("result", fieldsOf(data.error).message ?? fieldsOf(data.result).content),
      };
    case "session.warning": {
      const said = textOf(data.message);
      if (data.warningType !== "mcp" || !/blocked by policy.*'work-queue'/.test(said)) return {};
      const detail = "your organization's Copilot policy blocks MCP servers, and an agent needs " +
        'that of the queue; ask an owner to enable "MCP servers in Copilot"';
      return { steps: step("error", said), refusal: { kind: "bad_key", detail, goesOn: true } };
    }
    case "session.error": {
      const kind = ERRORS.get(data.errorType) ?? refusalOfStatus(data.statusCode);
      return failure(textOf(data.message), kind);
    }
    default:
      return {};
  }
}

/** Copilot prints no token counts. It writes them to a file when it ends, after a failure too. */
function savedUsage(text: string): Usage {
  const models = Object.values(fieldsOf(parseEvent(text)?.modelMetrics));
  return addUsage(...models.map((model) => {
    const { inputTokens, cacheReadTokens, outputTokens } = fieldsOf(fieldsOf(model).usage);
    return usageWithCache(inputTokens, cacheReadTokens, outputTokens);
  }));
}
