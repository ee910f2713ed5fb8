import assert from "node:assert/strict";
import { httpRemote } from "../support/http_remote.ts";
import { exerciseAnchor } from "./anchor.ts";

for (const server of ["filters", "has no filters", "speaks only the old protocol"]) {
  Deno.test(`history behind an anchor can be read from a server that ${server}`, async () => {
    await using remote = await httpRemote({ token: "secret" });
    await remote.git("config", "uploadpack.allowFilter", `${server === "filters"}`);
    remote.faults.oldProtocol = server.includes("old");
    assert.deepEqual(
      await exerciseAnchor(remote),
      remote.faults.oldProtocol
        ? { hasHistory: true, memo: undefined }
        : { hasHistory: false, memo: "second" },
    );
  });
}
