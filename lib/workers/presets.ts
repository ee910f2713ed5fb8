import type { EnginePreset } from "../protocol/types/mod.ts";

/** How to start a known coding agent. Both commands read the prompt from standard input. */
export interface Preset {
  /** `args` are the worker file's own, such as a model. */
  command(args: string[]): string[];
  /** Continues the conversation that last ran in the checkout, which belongs to one Claim. */
  resume(args: string[]): string[];
  /** Passed on if they are set. None is required, as each program can also use its own login. */
  env: string[];
}

const CLAUDE = [
  ["--print", "--mcp-config", "{mcp_config}", "--strict-mcp-config"],
  ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,mcp__work-queue"],
].flat();

const CODEX = [
  ["--skip-git-repo-check", "-c", 'sandbox_mode="workspace-write"'],
  ["-c", "mcp_servers.work-queue.command={mcp_command_json}"],
  ["-c", "mcp_servers.work-queue.args={mcp_args_json}"],
].flat();

const COPILOT = ["--additional-mcp-config", "@{mcp_config}", "--allow-all-tools", "--no-ask-user"];

/** The engines that a worker file can name. */
export const PRESETS: Record<EnginePreset, Preset> = {
  claude: {
    command: (args) => ["claude", ...CLAUDE, ...args],
    resume: (args) => ["claude", "--continue", ...CLAUDE, ...args],
    env: ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN"],
  },
  codex: {
    command: (args) => ["codex", "exec", ...CODEX, ...args, "-"],
    resume: (args) => ["codex", "exec", ...CODEX, ...args, "resume", "--last", "-"],
    env: ["CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_HOME"],
  },
  copilot: {
    command: (args) => ["copilot", ...COPILOT, ...args],
    resume: (args) => ["copilot", "--continue", ...COPILOT, ...args],
    env: ["COPILOT_GITHUB_TOKEN"],
  },
};
