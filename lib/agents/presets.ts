import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { copilot } from "./copilot.ts";
import type { Preset } from "./preset.ts";

/** The coding agents that a worker file can name, in the order that `init` prefers them. */
export const PRESETS: Record<string, Preset> = {
  claude,
  codex,
  copilot,
};

/** The preset of a name that a worker file's schema has accepted. */
export function presetOf(name: string): Preset;
export function presetOf(name: string | undefined): Preset | undefined;
export function presetOf(name = ""): Preset | undefined {
  return PRESETS[name];
}
