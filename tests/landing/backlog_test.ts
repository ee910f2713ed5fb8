import { backlog, FAULTS } from "../bench/backlog.ts";

Deno.test("a small backlog lands exactly once, despite its agents and kill -9", async () => {
  // A hang takes a minute to time out, so it is left to `deno task stress`.
  await backlog(3, 2, 1, FAULTS.filter((fault) => fault !== "hangs"));
});
