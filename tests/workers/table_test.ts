import assert from "node:assert/strict";
import { parseSubmissions } from "../../lib/workers/submissions.ts";
import { refuses } from "../outputs/support.ts";

const TABLE = `worker,id,after,priority,max_activations,task,zip
audit,007,,,,"Read it, then say ""done""
on a 5"" disk",01234
audit,b,"007, c",2,10,é,
`;
const WORK = [
  {
    worker: "audit",
    id: "007",
    payload: { task: 'Read it, then say "done"\non a 5" disk', zip: "01234" },
  },
  {
    worker: "audit",
    id: "b",
    after: ["007", "c"],
    priority: 2,
    max_activations: 10,
    payload: { task: "é", zip: "" },
  },
];
const separatedBy = (separator) => TABLE.replace(/,(?! )/g, separator);

Deno.test("a table gives the same Work however a spreadsheet saved it", async () => {
  for (
    const [name, text] of [
      ["a.csv", TABLE],
      ["a.TSV", separatedBy("\t")],
      ["a.csv", `sep=;\n${separatedBy(";")};;;;;;\n`],
      ["a.csv", separatedBy(", ").replaceAll("\n", "\r\n")],
      ["a.csv", TABLE.replace("worker,id", '"Worker", ID ').replace("max_a", "Max A")],
      ["a.csv", TABLE.replace("zip", "zip,,").replace("é,", "é")],
      ["a.csv", TABLE.replace('"007, c",2', '"[""007"", ""c""]",2.0')],
    ]
  ) assert.deepEqual(await parseSubmissions(text, name, { onWarning: assert.fail }), WORK, text);
  assert.deepEqual(await parseSubmissions(",,\n\n", "a.csv"), []);

  const warnings = [];
  const onWarning = (warning) => warnings.push(warning);
  assert.deepEqual(await parseSubmissions(`Jobs,,\n\n${TABLE}`, "a.csv", { onWarning }), WORK);
  assert.deepEqual(warnings, ["a.csv:3: this is the header, and the lines above it are left out"]);
});

Deno.test("a table's worker can be named outside it, and its payload can be JSON", async () => {
  const text = 'role,payload,__proto__\nworker,"{""n"": 1}",x\n';
  assert.deepEqual(await parseSubmissions(text, "a.csv", { defaults: { worker: "audit" } }), [
    { worker: "audit", payload: JSON.parse('{"n": 1, "role": "worker", "__proto__": "x"}') },
  ]);
});

Deno.test("a table that is unclear is refused with its line and cause", async () => {
  for (
    const [old, edit, cause] of [
      ["worker", "agent", /:1: no column is named "worker"/],
      ["zip", "ID", /:1: two columns are named "ID"/],
      ["é,", "é,1,2", /:4: "2" is in column 8, which has no name/],
      [",2,", ",High,", /:4: priority is "High"/],
      [",10,", ",1.000,", /:4: max_activations is "1.000"/],
      [",2,", ",6,", /:4: work.priority must be <= 5/],
      ["é", '"é', /:4: a cell starts with a quote/],
      ["audit,b", ",b", /:4: work.worker is required/],
      ["task", "payload", /:2: payload must be a JSON object/],
    ]
  ) await refuses(parseSubmissions(TABLE.replace(old, edit), "a.csv"), "input_invalid", cause);
  await refuses(parseSubmissions(TABLE, "-"), "json_invalid", /^<stdin>:1/, /\.csv/);
});
