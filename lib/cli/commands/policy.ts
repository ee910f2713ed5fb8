import { type CommandSpec, option } from "../command.ts";

export const policy: CommandSpec<{ apply?: boolean }, []> = {
  usage: "policy",
  summary: "Show the policy, or install that of the config",
  options: [option("--apply", "replace the policy with the one in .reprise/config.jsonc")],
  async run(cli, { apply }) {
    const { sameJson } = await import("../../protocol/canonical.ts");
    const { definePolicy } = await import("../../protocol/policy.ts");
    const [queue, { project }] = [await cli.queue(), await cli.context()];
    const changed = apply ? (await queue.applyPolicy()).changed : false;
    const policy = await queue.policy();
    const configured = project.config.policy;
    const differs = configured !== undefined && !sameJson(policy, definePolicy(configured));
    cli.print({ policy, changed, config_differs: differs }, () => [
      ...changed ? ["Installed this policy:"] : [],
      ...Object.entries(policy).sort().map(([key, value]) => `${key}: ${JSON.stringify(value)}`),
      ...differs
        ? ["", "The config has another policy; `reprise policy --apply` installs it."]
        : [],
    ]);
  },
};
