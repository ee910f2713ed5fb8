import { type CommandSpec, integer, option } from "../command.ts";
import { interruption } from "../signals.ts";

export const ui: CommandSpec<{ port?: number; readOnly?: boolean }, []> = {
  usage: "ui",
  summary: "See what needs you, and steer the queue, in a browser",
  details: "It serves a page on 127.0.0.1 until Ctrl-C. The address that it prints holds a secret.",
  options: [
    option("--port <n>", "the port to listen on (default: any free one)", integer(0, 65_535)),
    option("--read-only", "offer no action, and refuse every request that would write"),
  ],
  async run(cli, { port, readOnly }) {
    const { serveUi } = await import("../../ui/server.ts");
    const stopped = Promise.withResolvers<void>();
    await using server = serveUi(await cli.context(), { port, readOnly });
    using _interruption = interruption(stopped.resolve);
    const { url, secret } = server;
    cli.print({ url, secret }, () => [url]);
    if (!cli.json) cli.stderr.lines(["Open that address in a browser. Ctrl-C stops the server."]);
    await stopped.promise;
  },
};
