/** What every forge must do. Each case gets a new repository, whose lists have pages of two items. */
import assert from "node:assert/strict";
import { branchForge, connectForge, observe } from "../../lib/forge/open.ts";
import { workById } from "../../lib/queue/state/tables.ts";
import { memoryFiles } from "../support/memory.ts";
import { api, forgeOf, mirroring, openIssue, publishing, pushBranch } from "./subject.ts";

const PULL = {
  type: "create_pull_request",
  head: "fix/é",
  title: "Mend",
  body: "Why",
  draft: true,
};
const openPull = async (subject, head, token?) =>
  (await api(subject, "POST", "/pulls", { head, base: "main", title: head }, token)).number;

export const CONTRACT = {
  async "a comment is found among others, by an account that did not write it"(subject) {
    const number = await openIssue(subject);
    for (const body of ["a", "b", "c"]) {
      await api(subject, "POST", `/issues/${number}/comments`, { body });
    }
    const claim = publishing(subject, { "add-comment": null }, { issue: number });
    const item = await claim.publish({
      type: "add_comment",
      number,
      body: "Done 🎉\r\n\0Twice \n\n",
    });
    const posted = (await forgeOf(subject).comments({ ...subject.settings, number })).at(-1);
    assert.match(posted.body, /^<!-- reprise:output q1-\w+ c1 0 -->\n\nDone 🎉\nTwice$/);
    assert.deepEqual(await claim.readBack(item), {
      kind: "verified",
      receipt: { type: "add_comment", repository: item.repository, number, comment_id: posted.id },
    });
    assert.equal((await claim.readBack(item, 1)).absent, true);
  },

  async "another account's exact copy does not pass, and does not hide the real one"(subject) {
    const number = await openIssue(subject);
    const claim = publishing(subject, { "add-comment": null, "create-issue": null }, {
      issue: number,
    });
    const outputs = [
      [{ type: "add_comment", number, body: "Hello" }, `/issues/${number}/comments`, {}],
      [{ type: "create_issue", title: "New", body: "Hello", labels: [] }, "/issues", {
        title: "New",
      }],
    ];
    for (const [index, [output, path, rest]] of outputs.entries()) {
      const { item, perform } = await claim.prepare(output, index);
      const body = `<!-- reprise:output ${claim.delivery.queue_id} c1 ${index} -->\n\nHello`;
      const copy = () => api(subject, "POST", path, { body, ...rest }, subject.stranger);
      const first = await copy();
      assert.equal((await claim.readBack(item, index)).kind, "refuted");
      await perform();
      const last = await copy();
      const { receipt } = await claim.readBack(item, index);
      const [low, high] = [first, last].map((made) => made.number ?? made.id);
      const found = receipt.comment_id ?? receipt.number;
      assert.ok(low < found && found < high);
      assert.equal(
        (await api(subject, "GET", `/issues/${receipt.comment_id ? "comments/" : ""}${found}`))
          .body,
        body,
      );
    }
  },

  async "text that was changed afterwards is refuted"(subject) {
    const claim = publishing(subject, { "create-issue": null });
    const item = await claim.publish({ type: "create_issue", title: "New", body: "", labels: [] });
    assert.equal((await claim.readBack(item)).kind, "verified");
    await api(subject, "PATCH", "/issues/1", { title: "Other" });
    const { kind, absent } = await claim.readBack(item);
    assert.deepEqual([kind, absent], ["refuted", undefined]);
  },

  async "an Issue gets its labels and longest title, and is found past the first page"(subject) {
    const labels = ["bot", "needs: review"];
    const claim = publishing(subject, { "create-issue": { labels } });
    const title = `@acme ${"字".repeat(249)}`;
    const item = await claim.publish({
      type: "create_issue",
      title,
      body: "😀".repeat(65_000),
      labels,
    });
    for (let n = 0; n < 4; n++) await openIssue(subject);
    await api(subject, "PATCH", "/issues/1", { state: "closed" });
    assert.equal((await claim.readBack(item)).receipt.number, 1);
    assert.deepEqual(
      (await api(subject, "GET", "/issues/1")).labels.map((l) => l.name).sort(),
      labels,
    );
  },

  async "a pull request is opened once, and a later one becomes a comment on it"(subject) {
    await pushBranch(subject, PULL.head);
    const [first, second] = ["c1", "c2"].map((claim_id) =>
      publishing(subject, { "create-pull-request": null }, { claim_id, branch: PULL.head })
    );
    const item = await first.publish(PULL);
    const receipt = { type: PULL.type, repository: item.repository, number: 1 };
    assert.deepEqual(await first.readBack(item), { kind: "verified", receipt });
    assert.equal((await first.readBack({ ...item, base: "other" })).kind, "refuted");
    assert.deepEqual(await second.readBack(await second.publish(PULL)), {
      kind: "verified",
      receipt,
    });
    const pull = await api(subject, "GET", "/pulls/1");
    assert.deepEqual([pull.draft, pull.head.ref, pull.base.ref], [true, PULL.head, "main"]);
    assert.match((await api(subject, "GET", "/issues/1/comments"))[0].body, /### Mend\n\nWhy$/);
  },

  async "a pull request from a branch that does not exist is rejected, and is absent"(subject) {
    const claim = publishing(subject, { "create-pull-request": null }, { branch: PULL.head });
    const { item, perform } = await claim.prepare(PULL);
    assert.equal((await perform()).kind, "rejected");
    assert.equal((await claim.readBack(item)).absent, true);
  },

  async "a fork's branch is told from the base's branch of the same name"(subject) {
    const fork = await subject.fork();
    await pushBranch(fork, "topic");
    await pushBranch(subject, "topic");
    const branches = branchForge(forgeOf(subject), subject.url);
    const forked = await openPull(subject, "stranger:topic", subject.stranger);
    assert.equal(
      await forgeOf(subject).pulls.find("topic", "main"),
      undefined,
    );
    const own = await openPull(subject, "topic");
    await api(subject, "PATCH", `/issues/${own}`, { state: "closed" });
    assert.deepEqual(await branches.pullRequest(forked), {
      repository: fork.repository,
      branch: "topic",
      base: "main",
      open: true,
    });
    assert.deepEqual(await branches.pullRequest(own), {
      repository: undefined,
      branch: "topic",
      base: "main",
      open: false,
    });
    assert.equal(branches.repositoryUrl(fork.repository), fork.url);
    await assert.rejects(branches.pullRequest(99), { code: "forge_missing" });
  },

  async "only a completed Issue or a merged pull request is ready"(subject) {
    for (const branch of ["kept", "dropped"]) await pushBranch(subject, branch);
    const issue = await openIssue(subject);
    const [kept, dropped] = [await openPull(subject, "kept"), await openPull(subject, "dropped")];
    const subjects = [["issue", issue], ["pull_request", kept], ["pull_request", dropped], [
      "issue",
      dropped,
    ]];
    const read = (list, forge = forgeOf(subject)) =>
      Promise.all(list.map(([kind, number]) => observe(forge, { kind, number })));
    assert.deepEqual(await read(subjects), ["pending", "pending", "pending", "pending"]);
    await subject.merge(kept);
    for (const number of [issue, dropped]) {
      await api(subject, "PATCH", `/issues/${number}`, { state: "closed" });
    }
    assert.deepEqual(await read(subjects), ["ready", "ready", "failed", "failed"]);
    assert.deepEqual(await read([["issue", 99], ["pull_request", issue]]), ["unknown", "unknown"]);
    assert.deepEqual(await read([subjects[0]], connectForge(subject.settings, "wrong")), [
      "unknown",
    ]);
  },

  async "a backing Issue follows its Work through a yield to its return"(subject) {
    const { queue, submit, grant, warm, cold, shown } = mirroring(subject, {
      close_on_return: true,
    });
    const issue = await openIssue(subject);
    await forgeOf(subject).addLabel({ ...subject.settings, number: issue }, "work:urgent");
    submit({ id: "a", issue });
    await warm();
    assert.equal(await shown(issue), "open work:queued work:urgent queued");
    assert.equal(workById(queue.state, "a").issue.number, issue);
    const claim = grant();
    await warm();
    assert.equal(await shown(issue), "open work:running work:urgent running");
    queue.settle(claim, "yielded");
    await cold();
    assert.equal(await shown(issue), "open work:queued work:urgent queued");
    queue.settle(grant(), "completed");
    await cold();
    assert.equal(await shown(issue), "closed work:done work:urgent done");
    await api(subject, "PATCH", `/issues/${issue}`, { state: "open" });
    await warm();
    assert.equal(await shown(issue), "open work:done work:urgent done");
  },

  async "mirrors that race leave one open Issue for each Work, with one summary"(subject) {
    const { queue, submit, pass, cold, shown } = mirroring(subject, { create: true });
    submit({ id: "a" }, { id: "b", after: ["a"] }, { id: "c" });
    await Promise.all([1, 2, 3].map(() => pass(memoryFiles())));
    await cold();
    const linked = ["a", "b", "c"].map((id) => workById(queue.state, id).issue.number);
    assert.deepEqual(await Promise.all(linked.map(shown)), [
      "open work:queued queued",
      "open work:blocked blocked",
      "open work:queued queued",
    ]);
    const others = Array.from({ length: await openIssue(subject) - 1 }, (_, n) => n + 1)
      .filter((number) => !linked.includes(number));
    for (const number of others) assert.equal(await shown(number), "closed");
  },

  async "a stranger's copies of the mirror's markers are left alone"(subject) {
    const { queue, submit, warm, cold, shown } = mirroring(subject, { create: true });
    const { id } = submit({ id: "a" }).commit;
    const asStranger = (path, body) => api(subject, "POST", path, body, subject.stranger);
    await asStranger("/issues", { title: "Mine", body: `<!-- reprise:issue ${id} 1 -->` });
    await forgeOf(subject).addLabel({ ...subject.settings, number: 1 }, "work:queued");
    await warm();
    assert.equal(workById(queue.state, "a").issue.number, 2);
    await asStranger("/issues/2/comments", {
      body: `<!-- reprise:summary ${id} --> is **forged**`,
    });
    queue.grant();
    await cold();
    assert.deepEqual([await shown(1), await shown(2)], [
      "open work:queued",
      "open work:running running forged",
    ]);
  },

  async "a workflow that does not exist is rejected, and so is a run"(subject) {
    if (subject.actions) subject.actions.workflows = [];
    const { actions } = forgeOf(subject);
    const { kind, passing } = await actions.dispatch(
      "absent.yml",
      await actions.defaultBranch(),
      {},
    );
    assert.deepEqual([kind, passing], ["rejected", false]);
    assert.equal(await actions.run(12345), undefined);
  },
};
