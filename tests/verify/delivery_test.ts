import assert from "node:assert/strict";
import { createReader } from "../../lib/forge/session.ts";
import { digestOf } from "../../lib/protocol/canonical.ts";
import { verifyDelivery } from "../../verify/delivery.ts";

const result = { type: "result", digest: digestOf({ n: 1 }) } as const;
const push = { type: "push_to_pull_request_branch", branch: "b", tree: "1", parents: [] } as const;

function verify(stored: object, inventory: object[]) {
  const operations = [
    { type: "Completion", claim_id: "c1", outcome: "completed", ...stored },
    { type: "ClaimResult", claim_id: "c1", result: { n: 1 } },
  ];
  const delivery = { queue_id: "q1", claim_id: "c1", completion_id: "q2", completed_at: "" };
  return verifyDelivery({ ...delivery, inventory }, {
    ledger: () => Promise.resolve({ operationsOf: () => Promise.resolve(operations) }),
    branch: () => Promise.resolve({ kind: "verified", receipt: push }),
  });
}

Deno.test("the inventory that counts is the stored one, and not the replica's", async () => {
  assert.equal((await verify({ inventory: [result, push] }, [result, push])).kind, "verified");
  const replicas = [[result], [], [push, result], [result, { ...push, branch: "other" }]];
  for (const inventory of replicas) {
    const verdict = await verify({ inventory: [result, push] }, inventory);
    assert.equal(verdict.kind, "refuted");
    assert.match(verdict.detail, /stored Completion/);
  }
  assert.equal((await verify({ inventory: [], refused: "not allowed" }, [])).kind, "refuted");
});

Deno.test("the verifier's forge client has no way to write", async () => {
  const methods: string[] = [];
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    methods.push(request.method);
    return Response.json([]);
  });
  const api_url = `http://127.0.0.1:${server.addr.port}`;
  const reader = createReader({ kind: "gitea", api_url, repository: "a/b" }, undefined);
  assert.deepEqual(Object.keys(reader), ["get", "list"]);
  // Octokit takes a parameter of this name for the request's method.
  await Array.fromAsync(reader.list("/repos/a/b/issues", { method: "POST" }));
  assert.deepEqual(methods, ["GET"]);
});
