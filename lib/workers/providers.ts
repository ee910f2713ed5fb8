import type { EnginePreset } from "../protocol/types/mod.ts";
import type { Engine } from "./engine.ts";

/** What a preset's program needs in a sandbox to reach its model. */
export interface Provider {
  hosts: string[];
  login: {
    /** The program's directory under the home directory, and the variable that moves it. */
    dir: string;
    variable: string;
    file: string;
    /** The program replaces its token as it works, and the old one then stops working. */
    isRenewed: boolean;
  };
}

/** Each preset's own provider. */
export const PROVIDERS: Record<EnginePreset, Provider> = {
  claude: {
    hosts: ["api.anthropic.com", "console.anthropic.com", "platform.claude.com"],
    login: {
      dir: ".claude",
      variable: "CLAUDE_CONFIG_DIR",
      file: ".credentials.json",
      isRenewed: true,
    },
  },
  codex: {
    hosts: ["api.openai.com", "auth.openai.com", "chatgpt.com"],
    login: { dir: ".codex", variable: "CODEX_HOME", file: "auth.json", isRenewed: true },
  },
  copilot: {
    hosts: ["*.githubcopilot.com", "api.github.com"],
    login: { dir: ".copilot", variable: "COPILOT_HOME", file: "config.json", isRenewed: false },
  },
};

/** The hosts of a preset's provider, and of one that a variable or an argument puts in its place. */
export function providerHosts(engine: Engine, env: Record<string, string>): string[] {
  if (engine.preset === undefined) return [];
  const settings = [...Object.entries(env).map((entry) => entry.join("=")), ...engine.command];
  const chosen = settings.flatMap((setting) => {
    const url = URL.parse(/base_url\s*=\s*["']?(https?:[^\s"']+)/i.exec(setting)?.[1] ?? "");
    return url ? [`${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`] : [];
  });
  return [...PROVIDERS[engine.preset].hosts, ...chosen];
}

/** Whether the program runs its agent's commands in a sandbox of its own. */
export function hasOwnSandbox({ preset }: Engine): boolean {
  return preset === "codex";
}

/**
 * Codex's own sandbox needs a user namespace, which cannot be made inside another sandbox. This is
 * the mode that Codex has for running in one.
 */
export function withoutOwnSandbox(engine: Engine, command: string[]): string[] {
  if (!hasOwnSandbox(engine)) return command;
  return command.map((word, index) =>
    word === "workspace-write" && command[index - 1] === "--sandbox" ? "danger-full-access" : word
  );
}
