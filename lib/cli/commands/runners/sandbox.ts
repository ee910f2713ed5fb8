import type { CommandSpec } from "../../command.ts";

export const sandbox: CommandSpec<object, [string]> = {
  usage: "sandbox <scratch>",
  summary: "Run one program of a worker in its sandbox",
  details: "Reprise starts this itself, with a directory that holds the plan. It exits with the " +
    "program's status, and names the hosts that the program was refused.",
  async run(cli, _options, scratch) {
    const { holdSandbox } = await import("../../../runtime/sandbox/hold.ts");
    const { status, refused } = await holdSandbox(scratch);
    cli.stderr.lines(refused.map((host) => `[sandbox: ${host} is not under sandbox.network]`));
    Deno.exitCode = status;
  },
};
