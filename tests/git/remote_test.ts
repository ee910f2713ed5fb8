import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { copyBranch } from "../../lib/git/copy.ts";
import { GIT_ENV, tempDir, tempRepository } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { assertGrown, BRANCH, fakeSsh, grow, handles, proposal, put, text } from "./subjects.ts";

const TOKEN = "s3cret-token";

for (const adapter of ["embedded", "system"] as const) {
  Deno.test(`${adapter}: outages, refusals and lost replies are told apart`, async () => {
    await using remote = await httpRemote({ token: TOKEN });
    await using open = handles({ usesGit: adapter === "system" });
    const writer = await open.writer(remote.authority());
    const first = await put(writer, undefined, { log: "1" });
    const publish = () => writer.publish(proposal(first, { log: "2" }));

    await remote.down();
    await assert.rejects(writer.head(BRANCH), { code: "remote_unreachable" });
    await assert.rejects(publish(), { code: "remote_unreachable" });
    remote.up();
    const codes = { 403: "remote_refused", 429: "remote_unreachable", 503: "remote_unreachable" };
    for (const [status, code] of Object.entries(codes)) {
      remote.faults.status = Number(status);
      await assert.rejects(writer.head(BRANCH), { code });
    }
    remote.faults.status = undefined;
    remote.faults.pushStatus = 403;
    await assert.rejects(publish(), { code: "remote_refused" });
    remote.faults.pushStatus = 502;
    assert.equal((await publish()).kind, "unknown");
    remote.faults.pushStatus = undefined;

    const hook = `${remote.gitDir}/hooks/pre-receive`;
    await Deno.mkdir(`${remote.gitDir}/hooks`);
    await Deno.writeTextFile(hook, `#!/bin/sh\necho "protected ${TOKEN}"; exit 1`, { mode: 0o755 });
    await assert.rejects(publish(), { code: "remote_refused", message: /protected \*\*\*/ });
    await Deno.remove(hook);
    assert.equal(await writer.head(BRANCH), first);

    remote.faults.dropReplies = 1;
    assert.equal((await publish()).kind, "unknown");
    assert.equal(text(await writer.file((await writer.head(BRANCH))!, "log")), "2");
  });

  Deno.test(`${adapter}: a wrong token is refused, and no token follows a redirect`, async () => {
    await using remote = await httpRemote({ token: TOKEN });
    await using elsewhere = await httpRemote();
    await using open = handles({ usesGit: adapter === "system" });
    const stranger = await open.reader({ ...remote.authority(), token: "wrong" });
    await assert.rejects(stranger.head(BRANCH), { code: "remote_refused" });
    remote.faults.redirectTo = elsewhere.url;
    const writer = await open.writer(remote.authority());
    await assert.rejects(writer.head(BRANCH), { code: "remote_refused" });
    await assert.rejects(writer.publish(proposal(undefined, { a: "" })), {
      code: "remote_refused",
    });
    assert.equal(elsewhere.counts.requests, 0);
  });

  Deno.test(`${adapter}: a silent remote times out`, async () => {
    await using remote = await httpRemote({ token: TOKEN, delayMs: 500 });
    await using open = handles({ usesGit: adapter === "system", timeoutMs: 100 });
    const reader = await open.reader(remote.authority());
    await assert.rejects(reader.head(BRANCH), { code: "remote_unreachable" });
  });

  Deno.test(`${adapter}: a deleted or damaged cache costs only a fetch`, async () => {
    await using remote = await httpRemote({ token: TOKEN });
    await using open = handles({ usesGit: adapter === "system" });
    const direct = await open.writer({ kind: "local", gitDir: remote.gitDir });
    const oids = await grow(direct, [], 40);
    const authority = remote.authority();
    const writer = await open.writer(authority);
    remote.faults.cutFetches = 1;
    await assert.rejects(writer.head(BRANCH), { code: "remote_unreachable" });
    await assertGrown(writer, oids);

    const spoil = (change: (bytes: Uint8Array) => Uint8Array, which = /./) => () => {
      for (
        const entry of readdirSync(authority.cacheDir, { recursive: true, withFileTypes: true })
      ) {
        const path = `${entry.parentPath}/${entry.name}`;
        if (!entry.isFile() || !which.test(path)) continue;
        Deno.writeFileSync(path, change(Deno.readFileSync(path)));
      }
    };
    const harms = [
      () => Deno.removeSync(authority.cacheDir, { recursive: true }),
      spoil(() => new Uint8Array()),
      spoil((bytes) => bytes.fill(7, bytes.length >> 1), /\.pack$/),
      spoil((bytes) => bytes.fill(7, bytes.length >> 1), /\.idx$/),
    ];
    for (const harm of harms) {
      harm();
      await grow(writer, oids, oids.length + 1);
      harm();
      await grow(direct, oids, oids.length + 1);
      await assertGrown(await open.reader(authority), oids);
    }
  });

  Deno.test(`${adapter}: copyBranch creates and fast-forwards, and nothing else`, async () => {
    await using remote = await httpRemote({ token: TOKEN });
    await using repo = await tempRepository({ files: { a: "1" } });
    await using open = handles();
    // With no PATH the copy has to do without the git program.
    const env = adapter === "embedded" ? { PATH: "/none" } : GIT_ENV;
    const copy = (branch: string) =>
      copyBranch(repo.authority, remote.authority(), branch, { env });
    const writer = await open.writer(repo.authority);
    const oids = await grow(writer, [], 5);
    await repo.git("gc");
    assert.equal(await copy(BRANCH), oids.at(-1));
    await grow(writer, oids, 8);
    remote.faults.dropReplies = 1;
    assert.equal(await copy(BRANCH), oids.at(-1));
    assert.equal(await copy(BRANCH), oids.at(-1));
    assert.equal(remote.counts.pushes, 2);
    // What another remote has must be sent all the same.
    await repo.git("update-ref", "refs/remotes/origin/HEAD", "main");
    assert.equal(await copy("main"), await remote.git("rev-parse", "main"));

    await repo.git("branch", "--force", BRANCH, oids[2]!);
    await assert.rejects(copy(BRANCH), { code: "remote_refused" });
    await assert.rejects(copy("absent"), { code: "git_failed" });
    await assertGrown(await open.reader(remote.authority()), oids);
    await remote.git("fsck", "--strict");
    assert.equal(
      await repo.git("for-each-ref", "--format=%(refname)", "refs/remotes"),
      "refs/remotes/origin/HEAD",
    );
  });
}

Deno.test("a poll and a push are one request each, and only new lines travel", async () => {
  await using remote = await httpRemote({ token: TOKEN });
  await using open = handles();
  const [writer, rival] = [
    await open.writer(remote.authority()),
    await open.writer(remote.authority()),
  ];
  const log = randomBytes(100_000).toString("hex");
  const first = await put(writer, undefined, { log });
  await rival.head(BRANCH);
  await put(writer, undefined, { big: randomBytes(50_000).toString("hex") }, "other");
  async function assertCost(requests: number, action: () => Promise<unknown>) {
    Object.assign(remote.counts, { requests: 0, bytesIn: 0, bytesOut: 0 });
    await action();
    assert.equal(remote.counts.requests, requests);
    assert.ok(remote.counts.bytesIn + remote.counts.bytesOut < 2000, JSON.stringify(remote.counts));
  }
  await assertCost(1, () => rival.head(BRANCH));
  await assertCost(1, () => put(writer, first, { log: `${log}mine\n` }));
  await assertCost(1, () => writer.head(BRANCH));
  await assertCost(1, () => rival.publish(proposal(first, { log: `${log}late\n` })));
  await assertCost(2, async () => rival.file((await rival.head(BRANCH))!, "log"));
  await assertCost(0, () => rival.commit("1".repeat(40)));
});

Deno.test("the remote's clock is read from its answers", async () => {
  await using remote = await httpRemote();
  await using open = handles();
  const writer = await open.writer(remote.authority());
  assert.equal(writer.clockSkewMs(), undefined);
  remote.faults.skewMs = -3_600_000;
  await writer.head(BRANCH);
  assert.equal(Math.round(writer.clockSkewMs()! / 60_000), -60);
});

Deno.test("the repository's credential helper and SSH command are used", async () => {
  await using remote = await httpRemote({ token: TOKEN });
  await using repo = await tempRepository();
  await using temp = await tempDir();
  await using open = handles();
  const authority = { ...remote.authority(), token: undefined, gitDir: repo.gitDir };
  await assert.rejects((await open.reader(authority)).head(BRANCH), { code: "remote_refused" });
  await repo.git("config", "credential.helper", `!printf 'username=me\\npassword=${TOKEN}\\n' #`);
  const oids = await grow(await open.writer(authority), [], 2);

  await repo.git("config", "core.sshCommand", await fakeSsh(temp.dir));
  const overSsh = {
    ...authority,
    url: `ssh://localhost${remote.gitDir}`,
    cacheDir: `${temp.dir}/c`,
  };
  await assertGrown(await open.reader(overSsh), oids);
});

Deno.test("the user's settings for this clone alone are used, and a header is sent once", async () => {
  await using remote = await httpRemote({ token: TOKEN });
  await using repo = await tempRepository();
  await using temp = await tempDir();
  const [GIT_CONFIG_GLOBAL, included] = [`${temp.dir}/global`, `${temp.dir}/work`];
  const set = (file: string, ...setting: string[]) =>
    repo.git("config", "--file", file, ...setting);
  await set(GIT_CONFIG_GLOBAL, `includeIf.gitdir:${Deno.realPathSync(repo.dir)}/.path`, included);
  await set(included, "core.sshCommand", await fakeSsh(temp.dir));
  const basic = btoa(`me:${TOKEN}`);
  await set(GIT_CONFIG_GLOBAL, "http.extraHeader", `Authorization: Basic ${basic}`);

  await using open = handles({ env: { GIT_CONFIG_GLOBAL } });
  const authority = { ...remote.authority(), token: undefined, gitDir: repo.gitDir };
  const oids = await grow(await open.writer(authority), [], 2);
  const url = `ssh://localhost${remote.gitDir}`;
  await assertGrown(
    await open.reader({ ...authority, url, cacheDir: `${temp.dir}/c` }),
    oids,
  );
});

Deno.test("a remote's checked-out branch is not moved, and a missing remote is named", async () => {
  await using repo = await tempRepository({ files: { a: "" } });
  await using temp = await tempDir();
  await using open = handles();
  const writer = await open.writer({ kind: "remote", url: repo.dir, cacheDir: temp.dir });
  const change = proposal(await writer.head("main"), { a: "x" }, "main");
  await assert.rejects(writer.publish(change), { code: "branch_checked_out" });
  const nowhere = await open.reader({ kind: "remote", url: `${repo.dir}/no`, cacheDir: temp.dir });
  await assert.rejects(nowhere.head("main"), { code: "remote_unreachable", message: /\/no: / });
});
