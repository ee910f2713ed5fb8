import type { EnginePreset, Usage } from "../protocol/types/mod.ts";
import { readClaude } from "./events/claude.ts";
import { readCodex, savedCodexUsage } from "./events/codex.ts";
import { readCopilot, savedCopilotUsage } from "./events/copilot.ts";
import type { EventReader } from "./events/reading.ts";

/** How to start a known coding agent. The program has the name of its preset. */
export interface Preset {
  /** The npm package that holds the program, and the version that the tests run. */
  npm: { name: string; version: string };
  /** The program's arguments, around the worker file's own. The prompt is on standard input. */
  command(args: string[]): string[];
  /** The arguments that continue the conversation `{session_id}`. */
  resume(args: string[]): string[];
  /** Reads the events that the program prints as it works. */
  read: EventReader;
  /** A file in which the program saves its conversation's usage, if its events can lack that. */
  savedUsage?: {
    /** Where to look, in order. A directory may start with a variable. */
    dirs: string[];
    glob: string;
    /** It is given the file, or the end of a long one. */
    read(text: string): Usage | undefined;
  };
  /** The flag that caps a launch's cost in dollars. Only a program that has one reports a cost. */
  costCap?: string;
  /** The variables that hold a key for the model. One is enough. */
  env: string[];
  /** The program's other variables, which are passed on too. */
  settings: RegExp;
  /** What shows that the program may reach a model with none of those keys. */
  access: {
    /** A variable or an argument that chooses another provider. */
    provider: RegExp;
    /** Files that a login or a provider's settings leave. A path may start with a variable. */
    files: string[];
    /** The command that logs in. */
    login: string;
  };
}

/** Without `alwaysLoad`, the model must search for the tools before it can call them. */
const CLAUDE_SERVER = '{"command":{mcp_command_json},"args":{mcp_args_json},"alwaysLoad":true}';

const CLAUDE = [
  ["--print", "--mcp-config", `{"mcpServers":{"work-queue":${CLAUDE_SERVER}}}`],
  ["--strict-mcp-config", "--output-format", "stream-json", "--verbose"],
  ["--allowedTools", "Bash,mcp__work-queue", "--permission-mode", "acceptEdits"],
].flat();

const CODEX = [
  // The sandbox keeps .git read-only unless it is named, and then nothing could be committed.
  ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "--add-dir", ".git"],
  ["--config", 'approval_policy="never"'],
  [
    "command={mcp_command_json}",
    "args={mcp_args_json}",
    "required=true",
    "startup_timeout_sec=60",
    'default_tools_approval_mode="approve"',
  ].flatMap((setting) => ["--config", `mcp_servers.work-queue.${setting}`]),
].flat();

/** Codex refuses a flag that is given twice. */
function codex(args: string[]): string[] {
  return [...CODEX, "--json", ...args.filter((arg) => arg !== "--json")];
}

const COPILOT_USAGE_FILE = "copilot_usage.json";

const COPILOT = [
  // GitHub's own server would let the agent write to the forge without staging anything.
  ["--additional-mcp-config", "@{mcp_config}", "--disable-builtin-mcps"],
  ["--allow-all-tools", "--allow-all-paths", "--no-ask-user", "--no-auto-update"],
  ["--output-format", "json", "--usage-output-file", `{workspace}/${COPILOT_USAGE_FILE}`],
].flat();

/** A worker file may give one of these flags itself, and no flag is passed twice. */
function copilot(args: string[]): string[] {
  const shared = ["--allow-all-paths", "--no-auto-update"];
  return [...COPILOT, ...args.filter((arg) => !shared.includes(arg))];
}

/** The engines that a worker file can name. */
export const PRESETS: Record<EnginePreset, Preset> = {
  claude: {
    npm: { name: "@anthropic-ai/claude-code", version: "2.1.358" },
    command: (args) => ["--session-id", "{session_id}", ...CLAUDE, ...args],
    resume: (args) => ["--resume", "{session_id}", ...CLAUDE, ...args],
    read: readClaude,
    costCap: "--max-budget-usd",
    env: ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    settings: /^(ANTHROPIC_\w+|CLAUDE_CODE_(USE|SKIP)_\w+|CLAUDE_CONFIG_DIR|CLOUD_ML_REGION)$/,
    access: {
      provider: /^(ANTHROPIC_(AUTH_TOKEN|BASE_URL)$|CLAUDE_CODE_USE_|--settings)/,
      files: [
        "$HOME/.claude/.credentials.json",
        "$HOME/.claude/settings.json",
        "$HOME/.claude.json",
        "$CLAUDE_CONFIG_DIR",
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
        ".claude/settings.json",
      ],
      login: "claude auth login",
    },
  },
  codex: {
    npm: { name: "@openai/codex", version: "0.177.3" },
    command: (args) => [...codex(args), "-"],
    resume: (args) => [...codex(args), "resume", "{session_id}", "-"],
    read: readCodex,
    savedUsage: {
      dirs: ["$CODEX_HOME/sessions", "{workspace}/.codex/sessions", "$HOME/.codex/sessions"],
      glob: "*/*/*/rollout-*-{session_id}.jsonl",
      read: savedCodexUsage,
    },
    // It ignores OPENAI_API_KEY, unless the settings of a provider name that variable.
    env: ["CODEX_API_KEY"],
    settings: /^(OPENAI_\w+|CODEX_(HOME|ACCESS_TOKEN|CA_CERTIFICATE|OSS_\w+))$/,
    access: {
      provider: /^(CODEX_ACCESS_TOKEN$|--oss$|--profile|-p$|--remote)|model_provider|base_url/,
      files: ["$HOME/.codex/auth.json", "$HOME/.codex/config.toml", "$CODEX_HOME", "/etc/codex"],
      login: "codex login",
    },
  },
  copilot: {
    npm: { name: "@github/copilot", version: "1.0.102" },
    command: (args) => ["--session-id", "{session_id}", ...copilot(args)],
    resume: (args) => ["--resume={session_id}", ...copilot(args)],
    read: readCopilot,
    savedUsage: { dirs: ["{workspace}"], glob: COPILOT_USAGE_FILE, read: savedCopilotUsage },
    // It also reads GH_TOKEN and GITHUB_TOKEN, but those can usually write to the repository.
    env: ["COPILOT_GITHUB_TOKEN"],
    settings: /^(COPILOT_(PROVIDER_\w+|MODEL|HOME|OFFLINE|GH_HOST|AUTO_UPDATE)|GH_HOST)$/,
    access: {
      provider: /^COPILOT_PROVIDER_BASE_URL$/,
      files: [
        "$HOME/.copilot/config.json",
        "$COPILOT_HOME",
        "$HOME/.config/gh/hosts.yml",
        "$XDG_CONFIG_HOME/gh/hosts.yml",
        "$APPDATA/GitHub CLI/hosts.yml",
      ],
      login: "copilot login",
    },
  },
};
