import type { CommandSpec } from "../command.ts";
import { answer } from "./answer.ts";
import { cancel } from "./cancel.ts";
import { check } from "./check.ts";
import { compact } from "./compact.ts";
import { deploy } from "./deploy.ts";
import { diff } from "./diff.ts";
import { doctor } from "./doctor.ts";
import { explain } from "./explain.ts";
import { extend } from "./extend.ts";
import { gates } from "./gates.ts";
import { gc } from "./gc.ts";
import { init } from "./init.ts";
import { land } from "./land.ts";
import { log } from "./log.ts";
import { move } from "./move.ts";
import { pause, resume } from "./pause.ts";
import { policy } from "./policy.ts";
import { prioritize } from "./prioritize.ts";
import { replay } from "./replay.ts";
import { retry } from "./retry.ts";
import { run } from "./run.ts";
import { RUNNER_COMMANDS } from "./runners/mod.ts";
import { show } from "./show.ts";
import { signal } from "./signal.ts";
import { stats } from "./stats.ts";
import { status } from "./status.ts";
import { fork, reopen, rewind, tell } from "./steer.ts";
import { submit } from "./submit.ts";
import { transcript } from "./transcript.ts";
import { ui } from "./ui.ts";
import { upgrade } from "./upgrade.ts";

/** Every command, under the heading that the help gives it. */
export const COMMAND_GROUPS: Record<string, CommandSpec[]> = {
  "Set up": [init, check, doctor],
  "Work": [submit, run, gates, answer, signal, land],
  "Look": [status, stats, show, diff, transcript, explain, log, replay, ui],
  "Steer": [tell, rewind, fork, reopen],
  "Operate": [
    cancel,
    retry,
    prioritize,
    extend,
    pause,
    resume,
    policy,
    deploy,
    upgrade,
    compact,
    gc,
    move,
  ],
  "For runners": RUNNER_COMMANDS,
};
