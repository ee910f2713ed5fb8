/** The workflow of one worker. Its jobs are the boundary between the agent and the tokens. @module */

import { presetOf } from "../../agents/presets.ts";
import { PULL_REQUEST_SETTING } from "../../forge/failure.ts";
import type { OutputDeclarations } from "../../protocol/types/mod.ts";
import { roundOfChecksMs } from "../../workers/checks.ts";
import type { Engine } from "../../workers/engine.ts";
import { engineName, type FileWorker, workerPath } from "../../workers/file.ts";
import { invalidWorker } from "../../workers/worker.ts";
import {
  ASSIGNMENT_INPUT,
  DISPATCHER,
  HANDOVER,
  TITLE_FIELDS,
  UNDELIVERED_ARTIFACT,
} from "../names.ts";
import {
  DEFAULTS,
  download,
  downloadFromRun,
  expression,
  JOB_TOKEN,
  jobSteps,
  keep,
  type Node,
  passedVariables,
  POOL,
  PUBLISHING_TOKENS,
  type Sources,
  stage,
  type Step,
  trustedJob,
  upload,
} from "./steps.ts";

const ACTIVATE_MINUTES = 10;
/** Readback has five minutes, and the remote may have to be waited for. */
const PUBLISH_MINUTES = 20;
/** The agent's or a check's own timeout must come first, so that its outcome is still handed on. */
const SPARE_MINUTES = 10;
/** A check runs on the change, the target and the start, and may take twice its time on each. */
const MAX_CHECK_ROUNDS = 6;
const DEFAULT_RUNNER = "ubuntu-latest";

const ASSIGNMENT = `fromJSON(inputs.${ASSIGNMENT_INPUT})`;
/** Is truthy in the run of a landing, which has no agent. */
const LANDING = `${ASSIGNMENT}.claims[0].landing`;
const RESUMES = `${ASSIGNMENT}.resumes`;
/** The end of a resumed run's title, which tells it from the earlier runs of its dispatch. */
const TITLE_SUFFIX = expression(`${RESUMES} && format('+{0}', ${RESUMES}.epoch) || ''`);
const ACTIVATION = "needs.activate.outputs.activation";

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
export function workerWorkflow(worker: FileWorker, sources: Sources): Node {
  const fault = faultOf(worker);
  if (fault !== undefined) throw invalidWorker(`${workerPath(worker.name)}: ${fault}`);
  const title = TITLE_FIELDS.map((field) => expression(`${ASSIGNMENT}.${field}`)).join(" ");
  const description = "Written by Reprise. It confers nothing unless the ledger granted it.";
  const inputs = { [ASSIGNMENT_INPUT]: { description, required: true, type: "string" } };
  return {
    name: `Reprise worker ${worker.name}`,
    "run-name": title + (worker.resumesOnRunners ? TITLE_SUFFIX : ""),
    on: { workflow_dispatch: { inputs } },
    ...DEFAULTS,
    jobs: {
      activate: activateJob(worker, sources),
      agent: agentJob(worker, sources),
      ...worker.checks.length > 0 && { checks: checksJob(worker, sources) },
      publish: publishJob(worker, sources),
    },
  };
}

function activateJob({ name, checkout }: FileWorker, sources: Sources): Node {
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
  const script = [
    `reprise activate - --actions --worker ${name} --out "$RUNNER_TEMP/activated" \\`,
    '  --earlier "$RUNNER_TEMP/outcome" <<<"$ASSIGNMENT"',
    'echo "activation=$(cat "$RUNNER_TEMP/activated/activation.json")" >>"$GITHUB_OUTPUT"',
  ];
  return {
    // An agent's job can replace any artifact of its run, but not another job's output.
    outputs: { activation: expression("steps.activate.outputs.activation") },
    ...trustedJob(sources, { minutes: ACTIVATE_MINUTES, permissions }, [
      downloadFromRun("outcome", `${ASSIGNMENT}.finished_run_id`),
      { id: "activate", ...stage("Activate", env, ...script) },
      upload("snapshot", "activated"),
    ]),
  };
}

function agentJob(worker: FileWorker, sources: Sources): Node {
  const { engines, sandbox, resumesOnRunners, deployment: { contract, timeout_ms } } = worker;
  const pushes = contract.outputs.push_to_pull_request_branch !== undefined;
  const command = [
    // With exec, a cancellation reaches Reprise, which stops the agent.
    'exec reprise agent "$RUNNER_TEMP/snapshot/snapshot.json" --actions --out "$RUNNER_TEMP/outcome"',
    resumesOnRunners && `--resume "$RUNNER_TEMP/${HANDOVER}"`,
    pushes && `--undelivered "$RUNNER_TEMP/${UNDELIVERED_ARTIFACT}"`,
  ];
  const env = {
    ...worker.checkout && { REPRISE_CHECKOUT_TOKEN: JOB_TOKEN },
    ...passedVariables(
      engines.flatMap(({ env }) => env),
      (name) => whenEngine(worker, ({ env }) => env.includes(name)),
    ),
  };
  const presets = new Set(engines.flatMap(({ preset }) => preset ?? []));
  const hasOwnSandbox = engines.some(({ preset }) => presetOf(preset)?.hasOwnSandbox);
  const [handover, leaving] = [`"$RUNNER_TEMP/outcome/${HANDOVER}"`, '"$RUNNER_TEMP/leaving"'];
  return {
    needs: "activate",
    // Publication would refuse a re-run, so no agent is paid for one.
    if: `github.run_attempt == '1' && !${LANDING}`,
    "runs-on": worker.runsOn ?? DEFAULT_RUNNER,
    "timeout-minutes": inMinutes(timeout_ms) + SPARE_MINUTES,
    permissions: {
      ...contract.permissions,
      ...(resumesOnRunners || pushes) && { actions: "read" },
      contents: "read",
    },
    steps: jobSteps(sources, [
      ...Array.from(presets, (preset) => installEngine(worker, preset)),
      sandbox && INSTALL_SANDBOX,
      (sandbox || hasOwnSandbox) && ALLOW_NAMESPACES,
      download("snapshot"),
      resumesOnRunners && downloadFromRun(HANDOVER, `${RESUMES}.run_id`),
      pushes && downloadFromRun(UNDELIVERED_ARTIFACT, `fromJSON(${ACTIVATION}).earlier_run_id`),
      stage("Run the agent", env, command.filter(Boolean).join(" ")),
      // The handover becomes an artifact of its own, so that no trusted job downloads it.
      resumesOnRunners && {
        name: "Set the handover aside",
        if: "always()",
        run: `[ ! -d ${handover} ] || mv ${handover} ${leaving}\n`,
      },
      resumesOnRunners && keep("Keep the workspace for the next run", HANDOVER, "leaving"),
      { if: "always()", ...upload("outcome", "outcome") },
    ]),
  };
}

/** The condition that this run's engine passes a test. There is none if all the worker's engines do. */
function whenEngine(worker: FileWorker, test: (engine: Engine) => boolean): string | undefined {
  if (worker.engines.every(test)) return undefined;
  const names = worker.engines.filter(test).map((engine) => engineName({ ...worker, engine }));
  return `contains(fromJSON('${JSON.stringify(names)}'), fromJSON(${ACTIVATION}).engine)`;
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

/** Only a machine that is discarded after the job is changed. Under act it is someone's own. */
const IS_DISPOSABLE = "runner.environment == 'github-hosted' && runner.os == 'Linux' && !env.ACT";

const INSTALL_SANDBOX: Step = {
  name: "Install the sandbox",
  if: IS_DISPOSABLE,
  run: `hash bwrap socat rg 2>/dev/null ||
  { sudo apt-get update --quiet && sudo apt-get install --yes --quiet bubblewrap socat ripgrep; }\n`,
};

/** A sandbox needs them, and Ubuntu 24.04 and later forbid them by default. */
const ALLOW_NAMESPACES: Step = {
  name: "Allow user namespaces",
  if: IS_DISPOSABLE,
  run: `setting=kernel.apparmor_restrict_unprivileged_userns
[ "$(sysctl --values --ignore "$setting")" != 1 ] || sudo sysctl --write "$setting=0"\n`,
};

/** It runs the agent's code, so it has no secret and no token that writes. */
function checksJob(worker: FileWorker, sources: Sources): Node {
  const env = {
    ACTIVATION: expression(ACTIVATION),
    REPRISE_QUEUE_TOKEN: JOB_TOKEN,
    ...worker.checkout && { REPRISE_CHECKOUT_TOKEN: JOB_TOKEN },
  };
  const script = [
    'reprise judge - "$RUNNER_TEMP/outcome" --actions --out "$RUNNER_TEMP/verdicts.json" <<<"$ACTIVATION"',
    'echo "verdicts=$(cat "$RUNNER_TEMP/verdicts.json")" >>"$GITHUB_OUTPUT"',
  ];
  return {
    needs: ["activate", "agent"],
    // An agent's job that has failed may still have left an outcome.
    if: "!cancelled() && needs.activate.result == 'success' && " +
      `(needs.agent.result != 'skipped' || ${LANDING})`,
    "runs-on": worker.runsOn ?? DEFAULT_RUNNER,
    "timeout-minutes": inMinutes(MAX_CHECK_ROUNDS * roundOfChecksMs(worker)) + SPARE_MINUTES,
    permissions: { contents: "read" },
    // The agent's job cannot write another job's output, as it could an artifact.
    outputs: { verdicts: expression("steps.judge.outputs.verdicts") },
    steps: jobSteps(sources, [
      ...worker.sandbox ? [INSTALL_SANDBOX, ALLOW_NAMESPACES] : [],
      { if: "needs.agent.result != 'skipped'", ...download("outcome") },
      { id: "judge", ...stage("Run the checks", env, ...script) },
    ]),
  };
}

function publishJob(
  { deployment: { contract }, checks, checkout }: FileWorker,
  sources: Sources,
): Node {
  const hasChecks = checks.length > 0;
  const needed = Object.entries(OUTPUT_PERMISSIONS).filter(([type]) => type in contract.outputs);
  const permissions = Object.assign(
    { actions: "write", contents: "write" },
    ...needed.map(([, permissions]) => permissions),
  );
  const env = {
    ACTIVATION: expression(ACTIVATION),
    AGENT_RESULT: expression("needs.agent.result"),
    ...hasChecks && { VERDICTS: expression("needs.checks.outputs.verdicts") },
    POOL,
    ...PUBLISHING_TOKENS,
  };
  return {
    needs: ["activate", "agent", ...hasChecks ? ["checks"] : []],
    if: "always() && needs.activate.result == 'success'",
    ...trustedJob(sources, { minutes: PUBLISH_MINUTES, permissions }, [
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
      // Publication removes the agent's commits if it has delivered all of them.
      checkout && keep("Keep what was not delivered", UNDELIVERED_ARTIFACT, "outcome/commits"),
    ]),
  };
}

function inMinutes(ms: number): number {
  return Math.ceil(ms / 60_000);
}

/** Why a worker cannot run on runners. */
function faultOf({ name, runsOn, localFiles, deployment }: FileWorker): string | undefined {
  const { permissions = {} } = deployment.contract;
  if (name.toLowerCase() === DISPATCHER) return "the dispatcher's workflow has this name";
  if (localFiles?.length) {
    const names = localFiles.join(", ");
    return `local-files names ${names}, and a runner's clone has no ignored files; ` +
      "have `setup` write what the tests need, and give the agent its secrets in engine.env";
  }
  if (runsOn !== undefined && !/^\w[\w.:/= -]*$/.test(runsOn)) {
    return "runs-on must be one runner label, with no expression";
  }
  const stray = Object.keys(permissions).find((scope) => !SCOPES.includes(scope));
  if (stray !== undefined) {
    return `permissions has ${JSON.stringify(stray)}, which is not one of ${SCOPES.join(", ")}`;
  }
  if (permissions.contents === "none") {
    return "permissions.contents cannot be none, since the agent's job reads the worker file";
  }
}

const HOSTED_JOB_MINUTES = 360;
const HOSTED_LABEL = /^(ubuntu|windows|macos)-/;

/** What would go wrong with a worker on GitHub as it is set up by default. */
export function warningsOf({ name, runsOn = DEFAULT_RUNNER, deployment }: FileWorker): string[] {
  const minutes = inMinutes(deployment.timeout_ms);
  return [
    HOSTED_LABEL.test(runsOn) && minutes >= HOSTED_JOB_MINUTES &&
    `it may take ${minutes} minutes, but GitHub ends a hosted job after ${HOSTED_JOB_MINUTES}, ` +
      "and all that it staged is lost; lower timeout-minutes and have it yield",
    deployment.contract.outputs.create_pull_request !== undefined &&
    `it creates pull requests, which a new repository forbids; ${PULL_REQUEST_SETTING}`,
  ].filter(Boolean).map((warning) => `${workerPath(name)}: ${warning}`);
}
