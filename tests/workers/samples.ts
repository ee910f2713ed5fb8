export const WORKER_FILE = `---
engine:
  command: [node, "{worker_dir}/agent.mjs"]
  env: [KEY] # passed on
checkout: { depth: 1 }
setup: [npm, ci]
timeout-minutes: 0.5
tools:
  work-queue:
    worker: true
    require-assignment: true
    result:
      schema:
        type: object
        description: |
          Two
          lines.
        properties:
          cursor: { type: string, maxLength: 1024 }
safe-outputs:
  push-to-pull-request-branch:
    paths: ["src/**"]
  add-comment:
---
Audit the café.

---

Then stop.
`;

export const CONFIG_FILE = `{
  // Shared with the team.
  "remote": "origin",
  "policy": {
    "mode": "strict",
    "retry": { "max_attempts": 2 },
  },
}
`;

/** The same Work in each format, by file name. */
export const SUBMISSIONS = {
  "work.jsonl": `{"worker":"audit","id":"a","payload":{"path":"é"}}

{"worker":"audit","id":"b","after":["a"],"priority":2}
`,
  "work.json": `[
  { "worker": "audit", "id": "a", "payload": { "path": "é" } },
  { "worker": "audit", "id": "b", "after": ["a"], "priority": 2 }
]
`,
  "work.YML": `- &base { worker: audit, id: a, payload: { path: é } }
# The second waits.
- worker: audit
  id: b
  after: [a]
  priority: 2
`,
};
