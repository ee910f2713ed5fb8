import assert from "node:assert/strict";
import { forgeSettings, repositoryUrl } from "../../lib/forge/locate.ts";

const settingsOf = (url, forge?) => forgeSettings({ url, config: { forge } });

Deno.test("a remote on github.com needs no config, however it is spelled", () => {
  const urls = [
    "https://github.com/acme/site.js",
    "https://www.GitHub.com/acme/site.js.git/",
    "http://github.com/acme/site.js",
    "git@github.com:acme/site.js.git",
    "git@github.com:/acme/site.js",
    "ssh://git@ssh.github.com:443/acme/site.js.git",
  ];
  const expected = {
    kind: "github",
    api_url: "https://api.github.com",
    repository: "acme/site.js",
  };
  for (const url of urls) assert.deepEqual(settingsOf(url), expected, url);
});

Deno.test("any other remote has no forge until the config names one", () => {
  const urls = [
    undefined,
    "/srv/github.com/a/b",
    "file:///a/b",
    "https://github.com.example.com/a/b",
  ];
  for (const url of urls) assert.equal(settingsOf(url), undefined);
});

Deno.test("the API's address and a fork's follow the remote's host", () => {
  const cases = [
    [
      "github",
      "git@git.example.com:a/b.git",
      "https://git.example.com/api/v3",
      "git@git.example.com:c/d.git",
    ],
    [
      "github",
      "https://corp.ghe.com/a/b",
      "https://api.corp.ghe.com",
      "https://corp.ghe.com/c/d.git",
    ],
    [
      "gitea",
      "http://example.com:3000/git/a/b.git",
      "http://example.com:3000/git/api/v1",
      "http://example.com:3000/git/c/d.git",
    ],
  ];
  for (const [kind, url, api_url, fork] of cases) {
    const settings = settingsOf(url, { kind });
    assert.deepEqual(settings, { kind, api_url, repository: "a/b" });
    assert.equal(repositoryUrl(settings, url, "c/d"), fork);
  }
  const local = settingsOf(undefined, {
    kind: "gitea",
    api_url: "https://example.com/api/v1/",
    repository: "a/b",
  });
  assert.equal(repositoryUrl(local, undefined, "c/d"), "https://example.com/c/d.git");
});

Deno.test("a config that cannot work is refused by its key, and a secret is not repeated", () => {
  const cases = [
    [{ kind: "github" }, /^forge\.repository/],
    [{ kind: "gitea", repository: "a/b" }, /^forge\.api_url/],
    ...["example.com/api", "https://me:s3cret@example.com", "https://example.com?token=s3cret"].map(
      (api_url) => [{ kind: "gitea", repository: "a/b", api_url }, /^forge\.api_url(?!.*s3cret)/],
    ),
  ];
  for (const [forge, message] of cases) {
    assert.throws(() => settingsOf(undefined, forge), { code: "config_invalid", message });
  }
});
