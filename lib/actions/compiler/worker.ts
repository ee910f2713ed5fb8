/** The workflow of one worker. Its jobs are the boundary between the agent and the tokens. @module */

import { presetOf } from "../../agents/presets.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { OutputDeclarations } from "../../protocol/types/mod.ts";
import { roundOfChecksMs } from "../../workers/checks.ts";
import type { Engine } from "../../workers/engine.ts";
import { engineName, type FileWorker, WORKERS_DIR } from "../../workers/file.ts";
import {
  ASSIGNMENT_INPUT,
  DISPATCHER,
  HANDOVER,
  TITLE_FIELDS,
  UNDELIVERED_ARTIFACT,
} from "../names.ts";
import type { Settings } from "./settings.ts";
import {
  checkout,
  download,
  expression,
  install,
  JOB_TOKEN,
  keep,
  keepUndelivered,
  type Node,
  passedVariables,
  PUBLISH_TOKEN,
  stage,
  trustedJob,
  upload,
} from "./steps.ts";

const MINUTE_MS = 60_000;
const ACTIVATE_MINUTES = 10;
/** Readback has five minutes, and the remote may have to be waited for. */
const PUBLISH_MINUTES = 20;
/** The agent's or a check's own timeout must come first, so that its outcome is still handed on. */
const SPARE_MINUTES = 10;
/** A check runs on the change, the target and the start, and may take twice its time on each. */
const MAX_CHECK_ROUNDS = 6;
const DEFAULT_RUNNER = "ubuntu-latest";

/** Is truthy in the run of a landing, which has no agent. */
const LANDING = `fromJSON(inputs.${ASSIGNMENT_INPUT}).claims[0].landing`;

const ACTIVATION = "fromJSON(needs.activate.outputs.activation)";

/** What a job's token can be allowed to read. */
const SCOPES = [
  ["actions", "attestations", "checks", "contents", "deployments", "discussions", "issues"],
  ["models", "packages", "pages", "pull-requests", "security-events", "statuses"],
].flat();

/** What each output takes to publish. A comment may be on an Issue or on a pull request. */
const OUTPUT_PERMISSIONS: Record<keyof OutputDeclarations, Node> = {
  push_to_pull_request_branch: { "pull-requests": "read" },
  create_issue: { issues: "write" },
  add_comment: { issues: "write", "pull-requests": "write" },
  create_pull_request: { "pull-requests": "write" },
};

/** It has no concurrency group, because GitHub keeps one waiting run of a group and cancels the rest. */
export function workerWorkflow(worker: FileWorker, settings: Settings): Node {
  assertCompilable(worker);
  const field = (name: string): string =>
    expression(`fromJSON(inputs.${ASSIGNMENT_INPUT}).${name}`);
  const description = "Written by Reprise. It confers nothing unless the ledger granted it.";
  return {
    name: `Reprise worker ${worker.name}`,
    "run-name": TITLE_FIELDS.map(field).join(" ") + (worker.resumesOnRunners ? TITLE_SUFFIX : ""),
    on: {
      workflow_dispatch: {
        inputs: { [ASSIGNMENT_INPUT]: { description, required: true, type: "string" } },
      },
    },
    permissions: {},
    defaults: { run: { shell: "bash" } },
    jobs: {
      activate: activateJob(worker, settings),
      agent: agentJob(worker, settings),
      ...worker.checks.length > 0 && { checks: checksJob(worker, settings) },
      publish: publishJob(worker, settings),
    },
  };
}

function activateJob({ name, checkout }: FileWorker, settings: Settings): Node {
  const permissions = {
    actions: "read",
    contents: "write",
    ...checkout && { "pull-requests": "read" },
  };
  const env = {
    ASSIGNMENT: expression(`inputs.${ASSIGNMENT_INPUT}`),
    REPRISE_QUEUE_TOKEN: JOB_TOKEN,
    ...checkout && { REPRISE_CHECKOUT_TOKEN: JOB_TOKEN, REPRISE_PUBLISH_TOKEN: JOB_TOKEN },
  };
  return {
    // An agent's job can replace any artifact of its run, but not another job's output.
    outputs: { activation: expression("steps.activate.outputs.activation") },
    ...trustedJob(settings, { minutes: ACTIVATE_MINUTES, permissions }, [
      fetchFromRun("outcome", `fromJSON(inputs.${ASSIGNMENT_INPUT}).finished_run_id`),
      {
        id: "activate",
        ...stage(
          "Activate",
          env,
          `reprise activate - --actions --worker ${name} --out "$RUNNER_TEMP/activated" \\`,
          '  --earlier "$RUNNER_TEMP/outcome" <<<"$ASSIGNMENT"',
          'echo "activation=$(cat "$RUNNER_TEMP/activated/activation.json")" >>"$GITHUB_OUTPUT"',
        ),
      },
      upload("snapshot", "activated"),
    ]),
  };
}

function agentJob(worker: FileWorker, settings: Settings): Node {
  const { engines, deployment: { contract, timeout_ms }, runsOn = DEFAULT_RUNNER } = worker;
  const { resumesOnRunners } = worker;
  const pushes = contract.outputs.push_to_pull_request_branch !== undefined;
  const options = [
    ...resumesOnRunners ? [` --resume "$RUNNER_TEMP/${HANDOVER}"`] : [],
    ...pushes ? [` --undelivered "$RUNNER_TEMP/${UNDELIVERED_ARTIFACT}"`] : [],
  ].join("");
  const env = {
    ...worker.checkout && { REPRISE_CHECKOUT_TOKEN: JOB_TOKEN },
    ...passedVariables(
      engines.flatMap(({ env }) => env),
      (name) => whenEngine(worker, ({ env }) => env.includes(name)),
    ),
  };
  const presets = new Set(engines.flatMap(({ preset }) => preset ?? []));
  return {
    needs: "activate",
    // Publication would refuse a re-run, so no agent is paid for one.
    if: `github.run_attempt == '1' && !${LANDING}`,
    "runs-on": runsOn,
    "timeout-minutes": Math.ceil(timeout_ms / MINUTE_MS) + SPARE_MINUTES,
    permissions: {
      ...contract.permissions,
      ...(resumesOnRunners || pushes) && { actions: "read" },
      contents: "read",
    },
    steps: [
      checkout(),
      install(settings),
      ...Array.from(presets, (preset) => installEngine(worker, preset)),
      ...prepareSandbox(worker, "agent"),
      download("snapshot"),
      ...resumesOnRunners ? [fetchFromRun(HANDOVER, `${RESUMES}.run_id`)] : [],
      ...pushes ? [fetchFromRun(UNDELIVERED_ARTIFACT, `${ACTIVATION}.earlier_run_id`)] : [],
      stage(
        "Run the agent",
        env,
        // With exec, a cancellation reaches Reprise, which stops the agent.
        `exec reprise agent "$RUNNER_TEMP/snapshot/snapshot.json" --actions --out "$RUNNER_TEMP/outcome"${options}`,
      ),
      ...resumesOnRunners ? keepHandover() : [],
      { if: "always()", ...upload("outcome", "outcome") },
    ],
  };
}

/** The condition that this run's engine passes a test. There is none if all the worker's engines do. */
function whenEngine(worker: FileWorker, test: (engine: Engine) => boolean): string | undefined {
  if (worker.engines.every(test)) return undefined;
  const names = worker.engines.filter(test).map((engine) => engineName({ ...worker, engine }));
  return `contains(fromJSON('${JSON.stringify(names)}'), ${ACTIVATION}.engine)`;
}

/** A runner that has the program already keeps its own. */
function installEngine(worker: FileWorker, preset: string): Node {
  const { name, version } = presetOf(preset).npm;
  return {
    name: `Install ${preset}`,
    if: whenEngine(worker, (engine) => engine.preset === preset),
    env: { VERSION: expression(`vars.REPRISE_${preset.toUpperCase()}_VERSION || '${version}'`) },
    run: `command -v ${preset} || npm install --global "${name}@$VERSION"\n`,
  };
}

/** It runs the agent's code, so it has no secret and no token that writes. */
function checksJob(worker: FileWorker, settings: Settings): Node {
  const { runsOn = DEFAULT_RUNNER } = worker;
  const env = {
    ACTIVATION: expression("needs.activate.outputs.activation"),
    REPRISE_QUEUE_TOKEN: JOB_TOKEN,
    ...worker.checkout && { REPRISE_CHECKOUT_TOKEN: JOB_TOKEN },
  };
  return {
    needs: ["activate", "agent"],
    // An agent's job that has failed may still have left an outcome.
    if: "!cancelled() && needs.activate.result == 'success' && " +
      `(needs.agent.result != 'skipped' || ${LANDING})`,
    "runs-on": runsOn,
    "timeout-minutes": Math.ceil(MAX_CHECK_ROUNDS * roundOfChecksMs(worker) / MINUTE_MS) +
      SPARE_MINUTES,
    permissions: { contents: "read" },
    // The agent's job cannot write another job's output, as it could an artifact.
    outputs: { verdicts: expression("steps.judge.outputs.verdicts") },
    steps: [
      checkout(),
      install(settings),
      ...prepareSandbox(worker, "checks"),
      { if: "needs.agent.result != 'skipped'", ...download("outcome") },
      {
        id: "judge",
        ...stage(
          "Run the checks",
          env,
          'reprise judge - "$RUNNER_TEMP/outcome" --actions --out "$RUNNER_TEMP/verdicts.json" <<<"$ACTIVATION"',
          'echo "verdicts=$(cat "$RUNNER_TEMP/verdicts.json")" >>"$GITHUB_OUTPUT"',
        ),
      },
    ],
  };
}

function publishJob(worker: FileWorker, settings: Settings): Node {
  const { deployment: { contract }, checks } = worker;
  const hasChecks = checks.length > 0;
  const needed = Object.entries(OUTPUT_PERMISSIONS).filter(([type]) => type in contract.outputs);
  const permissions = Object.assign(
    { actions: "write", contents: "write" },
    ...needed.map(([, permissions]) => permissions),
  );
  const env = {
    ACTIVATION: expression("needs.activate.outputs.activation"),
    AGENT_RESULT: expression("needs.agent.result"),
    ...hasChecks && { VERDICTS: expression("needs.checks.outputs.verdicts") },
    POOL: expression("vars.REPRISE_POOL"),
    REPRISE_QUEUE_TOKEN: JOB_TOKEN,
    REPRISE_CHECKOUT_TOKEN: JOB_TOKEN,
    REPRISE_PUBLISH_TOKEN: PUBLISH_TOKEN,
  };
  return {
    needs: ["activate", "agent", ...hasChecks ? ["checks"] : []],
    if: "always() && needs.activate.result == 'success'",
    ...trustedJob(settings, { minutes: PUBLISH_MINUTES, permissions }, [
      // Even if Reprise could not be installed, the last step is to keep the agent's commits.
      { if: "always()", "continue-on-error": true, ...download("outcome") },
      stage(
        "Publish, verify, settle and dispatch",
        env,
        ...hasChecks ? ['printf %s "$VERDICTS" >"$RUNNER_TEMP/verdicts.json"'] : [],
        'reprise publish - "$RUNNER_TEMP/outcome" --actions --agent-result "$AGENT_RESULT" \\',
        ...hasChecks ? ['  --verdicts "${VERDICTS:+$RUNNER_TEMP/verdicts.json}" \\'] : [],
        '  --pool "$POOL" <<<"$ACTIVATION"',
      ),
      ...worker.checkout ? [keepUndelivered()] : [],
    ]),
  };
}

function assertCompilable(
  { name, runsOn, localFiles = [], deployment: { contract } }: FileWorker,
): void {
  const refuse = (cause: string): never => {
    throw new RepriseError("worker_invalid", `${WORKERS_DIR}/${name}.md: ${cause}`);
  };
  if (name.toLowerCase() === DISPATCHER) refuse("the dispatcher's workflow has this name");
  if (localFiles.length > 0) {
    refuse(
      `local-files names ${localFiles.join(", ")}, and a runner's clone has no ignored files; ` +
        "have `setup` write what the tests need, and give the agent its secrets in engine.env",
    );
  }
  if (runsOn !== undefined && !/^\w[\w.:/= -]*$/.test(runsOn)) {
    refuse("runs-on must be one runner label, with no expression");
  }
  for (const scope of Object.keys(contract.permissions ?? {})) {
    if (SCOPES.includes(scope)) continue;
    refuse(`permissions has ${JSON.stringify(scope)}, which is not one of ${SCOPES.join(", ")}`);
  }
  if (contract.permissions?.contents === "none") {
    refuse("permissions.contents cannot be none, since the agent's job reads the worker file");
  }
}

const RESUMES = `fromJSON(inputs.${ASSIGNMENT_INPUT}).resumes`;

/** The end of a resumed run's title, which tells it from the earlier runs of its dispatch. */
const TITLE_SUFFIX = expression(`${RESUMES} && format('+{0}', ${RESUMES}.epoch) || ''`);

/** Fetches an artifact of an earlier run. The agent's stage goes on if it has none, or it has expired. */
function fetchFromRun(artifact: string, runId: string): Node {
  const step = download(artifact);
  const from = { "run-id": expression(runId), "github-token": JOB_TOKEN };
  return {
    if: runId,
    "continue-on-error": true,
    ...step,
    with: { ...step.with as Node, ...from },
  };
}

/** Makes this run's handover an artifact of its own, so that no trusted job downloads it. */
function keepHandover(): Node[] {
  const [from, to] = [`"$RUNNER_TEMP/outcome/${HANDOVER}"`, '"$RUNNER_TEMP/leaving"'];
  return [
    {
      name: "Set the handover aside",
      if: "always()",
      run: `[ ! -d ${from} ] || mv ${from} ${to}\n`,
    },
    keep("Keep the workspace for the next run", HANDOVER, "leaving"),
  ];
}

// Prepares a runner for a sandbox, which needs user namespaces.

/** Only a machine that is discarded after the job is changed. Under act it is someone's own. */
const IS_DISPOSABLE = "runner.environment == 'github-hosted' && runner.os == 'Linux' && !env.ACT";

const ALLOW_NAMESPACES = `setting=kernel.apparmor_restrict_unprivileged_userns
[ "$(sysctl --values --ignore "$setting")" != 1 ] || sudo sysctl --write "$setting=0"
`;

const INSTALL_PACKAGES = `hash bwrap socat rg 2>/dev/null ||
  { sudo apt-get update --quiet && sudo apt-get install --yes --quiet bubblewrap socat ripgrep; }
`;

/** The steps that let a sandbox start in a job. Ubuntu 24.04 and later forbid it by default. */
function prepareSandbox({ engines, sandbox }: FileWorker, job: "agent" | "checks"): Node[] {
  const allow = { name: "Allow user namespaces", if: IS_DISPOSABLE, run: ALLOW_NAMESPACES };
  if (sandbox === undefined) {
    return job === "agent" && engines.some(({ preset }) => presetOf(preset)?.hasOwnSandbox)
      ? [allow]
      : [];
  }
  return [{ name: "Install the sandbox", if: IS_DISPOSABLE, run: INSTALL_PACKAGES }, allow];
}
