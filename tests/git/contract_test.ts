import assert from "node:assert/strict";
import { git } from "../support/git.ts";
import { BRANCH, HAS_REFTABLE, proposal, put, type Subject, SUBJECTS, text } from "./subjects.ts";

const CONTRACT: Record<string, (subject: Subject) => Promise<void>> = {
  async "reads back what was published"(subject) {
    const [writer, reader] = [await subject.writer(), await subject.reader()];
    assert.equal(await reader.head(BRANCH), undefined);
    const files = { "a.b": "1", "a/b/c": "2", "a/d": "3", "a0": "", "é 🎼/x": "4" };
    const first = await put(writer, undefined, files);
    const second = await put(writer, first, { "a/b/c": null, "a/d": "5", "never/was": null });

    assert.equal(await reader.head(BRANCH), second);
    const { parents, message } = (await reader.commit(second))!;
    assert.deepEqual({ parents, message }, { parents: [first], message: "Change\n" });
    for (const [path, body] of Object.entries(files)) {
      assert.deepEqual(await reader.file(first, path), new TextEncoder().encode(body));
    }
    assert.equal(text(await reader.file(second, "a/d")), "5");
    for (const path of ["a/b/c", "a/b", "a", "a0/x", "never"]) {
      assert.equal(await reader.file(second, path), undefined);
    }
    assert.equal(await reader.commit("1".repeat(first.length)), undefined);
    assert.equal(await reader.commit("../../HEAD"), undefined);
    await assert.rejects(reader.head("../x"), { code: "branch_invalid" });
    await assert.rejects(writer.publish(proposal(second, { ".git/x": "" })), {
      code: "git_failed",
    });
    await writer.maintain(BRANCH);
  },

  async "exactly one of several racers wins"(subject) {
    const writers = await Promise.all([1, 2, 3].map(() => subject.writer()));
    let head: string | undefined;
    for (const round of ["create", "advance"]) {
      const outcomes = await Promise.all(
        writers.map((writer, i) => writer.publish(proposal(head, { log: `${round} ${i}` }))),
      );
      assert.deepEqual(outcomes.map((o) => o.kind).sort(), ["lost", "lost", "published"]);
      const winner = outcomes.findIndex((outcome) => outcome.kind === "published");
      const loser = writers[(winner + 1) % 3]!;
      head = await loser.head(BRANCH);
      assert.equal(text(await loser.file(head!, "log")), `${round} ${winner}`);
    }
  },

  async "a repeat, a rewind and a deletion all lose, and head tells the truth"(subject) {
    const writer = await subject.writer();
    const first = await put(writer, undefined, { log: "1" });
    const second = await put(writer, first, { log: "2" });
    assert.deepEqual(await writer.publish(proposal(first, { log: "2" })), { kind: "lost" });
    for (const forced of [first, undefined]) {
      await subject.setHead(forced);
      assert.deepEqual(await writer.publish(proposal(second, { log: "3" })), { kind: "lost" });
      assert.equal(await writer.head(BRANCH), forced);
    }
  },

  async "carries many files, beside other calls and branches"(subject) {
    const [writer, reader] = [await subject.writer(), await subject.reader()];
    const shards = (tail: string) =>
      Object.fromEntries(
        Array.from({ length: 120 }, (_, i) => [`s/${i % 5}/${i}`, `${i} `.repeat(200) + tail]),
      );
    const first = await put(writer, undefined, shards(""));
    assert.equal(await reader.head(BRANCH), first);
    const [second, seen] = await Promise.all([
      put(writer, first, shards("more")),
      writer.head(BRANCH),
      put(writer, undefined, { other: "" }, `nested/${BRANCH}`),
    ]);
    assert.ok(seen === first || seen === second);
    assert.equal(await reader.head(BRANCH), second);
    for (const [path, body] of Object.entries(shards("more"))) {
      assert.equal(text(await reader.file(second, path)), body);
    }
  },
};

for (const [name, make] of Object.entries(SUBJECTS)) {
  for (const [rule, check] of Object.entries(CONTRACT)) {
    Deno.test(`${name}: ${rule}`, async () => {
      await using stack = new AsyncDisposableStack();
      const subject = await make(stack);
      await check(subject);
      if (subject.gitDir) await git(subject.gitDir, "fsck", "--strict");
    });
  }
}

if (!HAS_REFTABLE) Deno.test.ignore("system local, reftable: needs Git 2.45 or later", () => {});
