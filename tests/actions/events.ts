/** GitHub's events for the stand-in's first Issue. An account named `writer` has write access. @module */

let lastComment = 0;

const about = (login: string, body = "") => ({
  repository: { full_name: "acme/site", default_branch: "main" },
  sender: { login },
  issue: { number: 1, title: "A title", body, user: { login: "visitor" } },
});

export function labeled(name: string, body: string, login = "writer") {
  return { action: "labeled", ...about(login, body), label: { name } };
}

export function commented(body: string, login = "writer") {
  const comment = { id: ++lastComment, body, created_at: new Date().toISOString() };
  return { action: "created", ...about(login), comment };
}
