import { createClient } from "./client.ts";
import type { ClientOptions } from "./session.ts";
import { gitea } from "./gitea.ts";
import { github } from "./github.ts";
import type { ForgeSettings } from "./locate.ts";
import type { Forge } from "./port.ts";

const ADAPTERS = { github, gitea };

/** The forge as a token sees it. Nothing is sent until it is used. */
export function connectForge(
  settings: ForgeSettings,
  token: string | undefined,
  options?: ClientOptions,
): Forge {
  return ADAPTERS[settings.kind](createClient(settings, token, options), settings);
}
