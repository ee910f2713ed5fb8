/** Carries a preset's conversation, which its program keeps outside the workspace. @module */

import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import { ifPresent } from "../../git/files.ts";
import type { EnginePreset } from "../../protocol/types/mod.ts";

/** Where a program keeps one conversation, as a file that it only appends to. */
interface Store {
  /** The variable that moves the program's directory, and that directory's place in the home. */
  variable: string;
  home: string;
  glob(session: string): string;
  /** Where a new machine's program will find it. No path is taken from the earlier runner. */
  place(session: string, work: string): string;
}

const STORES: Record<EnginePreset, Store> = {
  claude: {
    variable: "CLAUDE_CONFIG_DIR",
    home: ".claude",
    glob: (session) => `projects/*/${session}.jsonl`,
    place: (session, work) => `projects/${work.replace(/[^A-Za-z0-9]/g, "-")}/${session}.jsonl`,
  },
  codex: {
    variable: "CODEX_HOME",
    home: ".codex",
    glob: (session) => `sessions/*/*/*/rollout-*-${session}.jsonl`,
    place(session): string {
      const time = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
      return `sessions/${time.slice(0, 10).replaceAll("-", "/")}/rollout-${time}-${session}.jsonl`;
    },
  },
  copilot: {
    variable: "COPILOT_HOME",
    home: ".copilot",
    glob: (session) => `session-state/${session}/events.jsonl`,
    place: (session) => `session-state/${session}/events.jsonl`,
  },
};

/** One agent's conversation on this machine. */
export interface Conversation {
  preset: EnginePreset;
  /** The engine's variables. */
  env: Record<string, string>;
  /** A UUID, and so safe in a path. */
  session: string;
  /** The agent's directory. */
  work: string;
}

/** Copies the conversation to a file, if the program keeps one in its usual place. */
export function saveConversation(conversation: Conversation, to: string): void {
  const newest = copiesOf(conversation)
    .toSorted((a, b) => Deno.statSync(a).size - Deno.statSync(b).size).at(-1);
  if (newest !== undefined) Deno.copyFileSync(newest, to);
}

/**
 * Puts a saved conversation where the program looks for it. The agent could have named anyone's
 * session, so a file that is there already is only ever continued. `origin` is the old workspace.
 */
export function restoreConversation(
  conversation: Conversation,
  saved: string,
  origin: string,
): void {
  const { preset, session, work } = conversation;
  const root = rootOf(conversation);
  if (root === undefined) return;
  const place = join(root, STORES[preset].place(session, Deno.realPathSync(work)));
  const found = copiesOf(conversation);
  // Codex goes back to the directory that its conversation names.
  const moved = (text: string): string =>
    text.replaceAll(inJson(origin), () => inJson(dirname(work)));
  // Claude Code keeps a copy for each directory, and the others keep one in all.
  for (const path of preset === "claude" || found.length === 0 ? [place] : found) {
    const before = ifPresent(() => Deno.readTextFileSync(path));
    if (!moved(saved).startsWith(moved(before ?? ""))) continue;
    Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    Deno.writeTextFileSync(path, moved(saved), { mode: 0o600 });
  }
}

function inJson(path: string): string {
  return JSON.stringify(path).slice(1, -1);
}

function rootOf({ preset, env }: Conversation): string | undefined {
  const { variable, home } = STORES[preset];
  const user = env.HOME ?? env.USERPROFILE;
  return env[variable] || user && join(user, home) || undefined;
}

/** A link could lead to any of the user's files, so only plain files count. */
function copiesOf(conversation: Conversation): string[] {
  const cwd = rootOf(conversation);
  if (cwd === undefined) return [];
  return globSync(STORES[conversation.preset].glob(conversation.session), { cwd })
    .map((path) => join(cwd, path)).filter((path) => Deno.lstatSync(path).isFile);
}
