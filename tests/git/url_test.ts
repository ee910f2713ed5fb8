import assert from "node:assert/strict";
import { placeOf } from "../../lib/git/remote/url.ts";

Deno.test("the spellings of one address are one place, and no two addresses are", () => {
  const places = [
    [
      "https://example.com/o/app",
      "https://Example.com:443/o/app.git/",
      "git@example.com:o/app.git",
      "ssh://git@example.com:22/o/app",
    ],
    ["https://example.com:8443/o/app"],
    ["https://example.com/o/App"],
    ["/srv/app", "/srv/app/", "/srv/app/.git", "file:///srv/app/.git/"],
    ["/srv/app.git", "/srv/app.git/"],
  ].map((spellings) => [...new Set(spellings.map(placeOf))]);
  assert.deepEqual(places.map((place) => place.length), [1, 1, 1, 1, 1]);
  assert.equal(new Set(places.flat()).size, 5);
});
