/** The variables and arguments that send a preset's program to a model on loopback. */
export function providerFor(preset: string, url: string, key: string) {
  const providers: Record<string, { env: Record<string, string>; args: string[] }> = {
    claude: { env: { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: url }, args: [] },
    codex: { env: { CODEX_API_KEY: key }, args: ["--config", `openai_base_url="${url}/v1"`] },
    copilot: {
      env: {
        COPILOT_PROVIDER_BASE_URL: url,
        COPILOT_PROVIDER_TYPE: "anthropic",
        COPILOT_PROVIDER_API_KEY: key,
        COPILOT_OFFLINE: "true",
      },
      args: ["--model", "scripted"],
    },
  };
  return providers[preset]!;
}
