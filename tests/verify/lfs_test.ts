import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { firstUnusableFile } from "../../verify/lfs.ts";
import { handles, put } from "../git/subjects.ts";
import { httpRemote } from "../support/http_remote.ts";

Deno.test("a remote that repeats the token while a file is fetched does not get it into an error", async () => {
  const token = "dummy-token";
  await using remote = await httpRemote({ token });
  await remote.git("config", "uploadpack.allowFilter", "true");
  await using open = handles();
  const writer = await open.writer(remote.authority());
  // The first fetch leaves out a file this long, so `git cat-file` asks the remote for it.
  const files = { ".gitattributes": "*.bin filter=lfs\n", "whole.bin": "x".repeat(2_000) };
  const commit = await put(writer, undefined, files);

  const listening = { hostname: "127.0.0.1", port: 0, onListen() {} };
  await using front = Deno.serve(listening, async (request) => {
    const { method, headers } = request;
    const body = method === "POST" ? Buffer.from(await request.arrayBuffer()) : undefined;
    if (!body?.includes("filter blob:none")) {
      const { pathname, search } = new URL(request.url);
      return fetch(new URL(pathname + search, remote.url), { method, headers, body });
    }
    const line = `ERR ${token} has expired\n`;
    return new Response((line.length + 4).toString(16).padStart(4, "0") + line);
  });
  const url = `http://127.0.0.1:${front.addr.port}/remote.git`;
  await assert.rejects(firstUnusableFile({ ...remote.authority(), url }, commit, []), {
    message: /\*\*\* has expired/,
  });
});
