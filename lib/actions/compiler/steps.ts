/**
 * The steps that jobs are made of. A script is a constant or holds a name that has been validated:
 * every value reaches it in a variable, and never as an expression.
 *
 * @module
 */

import { posix } from "node:path";
import type { Config } from "../../protocol/types/mod.ts";
import { VERSION } from "../../protocol/version.ts";
import { BUNDLE_PATH, ENGINE_VARIABLE_PREFIX } from "../names.ts";
import type { Settings } from "./settings.ts";

/** A part of a workflow, as it is written in YAML. A key whose value is undefined is left out. */
export type Node = Record<string, unknown>;

/** A step, or nothing when its condition does not hold. */
export type Step = Node | false | undefined;

/** All that workflows are made from, beside the worker files. */
export type Sources = Settings & Pick<Config, "notify" | "triggers">;

/** Each action by commit, because a tag can be moved. */
export const ACTIONS = {
  /** v7.0.1 */
  checkout: "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1",
  /** v7.0.1 */
  upload: "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a",
  /** v8.0.1 */
  download: "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c",
};

/** The text of a workflow, with the pins that the settings give in place of the built-in ones. */
export function withPins(text: string, { uses }: Settings): string {
  const pins = uses?.split(",") ?? [];
  return Object.values(ACTIONS).reduce((pinned, own) => {
    const given = pins.findLast((pin) => pin.split("@")[0] === own.split("@")[0]);
    return pinned.replaceAll(own, given ?? own);
  }, text);
}

const DENO_VERSION = "2.9.6";

export function expression(text: string): string {
  return `\${{ ${text} }}`;
}

/** What every workflow says between its triggers and its jobs. */
export const DEFAULTS = { permissions: {}, defaults: { run: { shell: "bash" } } };

export const JOB_TOKEN = expression("github.token");
export const POOL = expression("vars.REPRISE_POOL");

export const PUBLISHING_TOKENS = {
  REPRISE_QUEUE_TOKEN: JOB_TOKEN,
  REPRISE_CHECKOUT_TOKEN: JOB_TOKEN,
  // Forks, other repositories and pushes that should start workflows need more than the job's token.
  REPRISE_PUBLISH_TOKEN: expression("secrets.REPRISE_PUBLISH_TOKEN || github.token"),
};

/** The variables of a step that hand on the secrets, or else the variables, with these names. */
export function passedVariables(
  names: string[],
  conditionOf?: (name: string) => string | undefined,
): Node {
  return Object.fromEntries(names.flatMap((name) => {
    // No secret can have such a name, so only the runner can supply it.
    if (/^GITHUB_(?!TOKEN$)/i.test(name)) return [];
    const value = name === "GITHUB_TOKEN" ? "github.token" : `secrets.${name} || vars.${name}`;
    const condition = conditionOf?.(name);
    const passed = condition ? `${condition} && (${value}) || ''` : value;
    return [[ENGINE_VARIABLE_PREFIX + name, expression(passed)]];
  }));
}

/** A word of a command that may be a file in a directory of the repository. */
const RELATIVE_PATH = /^(\.\/)?(\.?\w[\w.-]*\/)+[\w.-]+$/;

/**
 * The outline of a job that holds a write token. Of the repository it runs only `notify`, so it checks
 * out the directories of that command's files, and gives its stages that command's variables.
 */
export function trustedJob(
  sources: Sources,
  { minutes, permissions }: { minutes: number; permissions: Node },
  steps: Step[],
): Node {
  const { command = [], env = [] } = sources.notify ?? {};
  const directories = command.filter((word) => RELATIVE_PATH.test(word))
    .map((path) => posix.dirname(posix.normalize(path)));
  const notifying = steps.map((step) =>
    step && step.env ? { ...step, env: { ...step.env, ...passedVariables(env) } } : step
  );
  return {
    "runs-on": expression("vars.REPRISE_RUNS_ON || 'ubuntu-latest'"),
    "timeout-minutes": minutes,
    permissions,
    steps: jobSteps(sources, notifying, [...new Set([".reprise", ...directories])].join("\n")),
  };
}

/** A job first checks out the commit that the workflow is from, with no credential, and installs Reprise. */
export function jobSteps(settings: Settings, steps: Step[], sparse?: string): Step[] {
  const checkout = {
    name: "Check out the workers",
    uses: ACTIONS.checkout,
    with: { "persist-credentials": false, "sparse-checkout": sparse },
  };
  return [checkout, install(settings), ...steps.filter(Boolean)];
}

/** Runs a stage. What it prints can hold an agent's words, so the runner must not obey any of it. */
export function stage(name: string, env: Node, ...lines: string[]): Node {
  const mute = `echo "::stop-commands::$(od -An -N16 -tx1 /dev/urandom | tr -d ' \\n')"`;
  const run = `${[mute, ...lines].join("\n")}\n`;
  return Object.keys(env).length === 0 ? { name, run } : { name, env, run };
}

/** Keeps a path under the runner's temporary directory for a later job. */
export function upload(artifact: string, path: string): Node {
  return {
    name: `Hand on the ${artifact}`,
    uses: ACTIONS.upload,
    with: { name: artifact, path: temporary(path), "retention-days": 1 },
  };
}

const KEPT_DAYS = 30;

/** Saves a path under the runner's temporary directory beyond the run, if there is one. */
export function keep(name: string, artifact: string, path: string): Node {
  const how = { "if-no-files-found": "ignore", "retention-days": KEPT_DAYS };
  const saved = { name: artifact, path: temporary(path), ...how };
  return { name, if: "always()", uses: ACTIONS.upload, with: saved };
}

/** Fetches an artifact into a directory of the same name. */
export function download(artifact: string, from: Node = {}): Node {
  return {
    name: `Fetch the ${artifact}`,
    uses: ACTIONS.download,
    with: { name: artifact, path: temporary(artifact), ...from },
  };
}

/** Fetches an artifact of an earlier run. The job goes on if it has none, or it has expired. */
export function downloadFromRun(artifact: string, runId: string): Node {
  const from = { "run-id": expression(runId), "github-token": JOB_TOKEN };
  return { if: runId, "continue-on-error": true, ...download(artifact, from) };
}

function temporary(path: string): string {
  return `${expression("runner.temp")}/${path}`;
}

/**
 * Puts Reprise on the PATH. No cache is used, since an agent's job can write to one. A variable can
 * say where a pinned download is, but cannot replace the pin.
 */
export function install({ binary, sha256, source, bundle }: Settings): Node {
  const variable = (name: string, fallback?: string): string =>
    expression(`vars.${name}${fallback ? ` || '${fallback}'` : ""}`);
  return {
    name: "Install Reprise",
    env: bundle ? { VERSION, BUNDLE_SHA256: bundle } : {
      VERSION,
      BINARY_URL: source ? "" : variable("REPRISE_BINARY_URL", binary),
      BINARY_SHA256: source ? "" : sha256 ?? variable("REPRISE_BINARY_SHA256"),
      SOURCE: source ?? (sha256 ? "" : variable("REPRISE_SOURCE")),
    },
    run: INSTALL,
  };
}

const INSTALL = `fail() { echo "::error::$1"; exit 1; }
home="$RUNNER_TEMP/reprise-install"
mkdir -p "$home/bin"
run_with_deno() {
  if ! deno=$(command -v deno); then
    npm install --silent --prefix "$home/deno" deno@${DENO_VERSION}
    deno="$home/deno/node_modules/.bin/deno"
    ln -s "$deno" "$home/bin/deno"
  fi
  printf '#!/usr/bin/env bash\\nexec %s"$@"\\n' "$(printf '%q ' "$deno" run -q -A "$@")" >"$home/bin/reprise"
  chmod 755 "$home/bin/reprise"
}
if [ -n "$BUNDLE_SHA256" ]; then
  cp ${BUNDLE_PATH} "$home/reprise.js" || fail "Commit ${BUNDLE_PATH}"
  echo "$BUNDLE_SHA256  $home/reprise.js" | sha256sum --check --status ||
    fail "${BUNDLE_PATH} does not have the pinned checksum"
  run_with_deno --no-config "$home/reprise.js"
elif [ -n "$BINARY_URL$BINARY_SHA256" ]; then
  [ -n "$BINARY_URL" ] || fail "Set the variable REPRISE_BINARY_URL"
  [ -n "$BINARY_SHA256" ] || fail "Set the variable REPRISE_BINARY_SHA256"
  curl --fail --silent --show-error --location --retry 3 --output "$home/download" --url "$BINARY_URL"
  echo "$BINARY_SHA256  $home/download" | sha256sum --check --status ||
    fail "The download of Reprise does not have the pinned checksum"
  install -m 755 "$home/download" "$home/bin/reprise"
elif [ -n "$SOURCE" ]; then
  [[ $SOURCE =~ \\#[0-9a-f]{40}$ ]] || fail "REPRISE_SOURCE must be a Git URL, then # and a whole commit id"
  git init --quiet "$home/source"
  git -C "$home/source" sparse-checkout set --cone lib mcp schemas verify
  git -C "$home/source" fetch --quiet --depth 1 --filter=blob:none -- "\${SOURCE%#*}" "\${SOURCE##*#}"
  git -C "$home/source" checkout --quiet --detach "\${SOURCE##*#}"
  rm -rf "$home/source/.git" # Its config holds the URL, and a sandbox can read this directory.
  run_with_deno --frozen --unstable-npm-lazy-caching --unstable-lazy-dynamic-imports \\
    --config "$home/source/deno.json" "$home/source/cli.ts"
elif ! command -v reprise >/dev/null; then
  fail "Set the variables REPRISE_BINARY_URL and REPRISE_BINARY_SHA256, or REPRISE_SOURCE"
fi
found=$(PATH="$home/bin:$PATH" reprise --version)
[ "$found" = "$VERSION" ] || fail "This workflow was compiled for Reprise $VERSION, not $found"
echo "$home/bin" >>"$GITHUB_PATH"
`;
