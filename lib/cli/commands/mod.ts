import type { CommandSpec } from "../command.ts";
import { diff } from "./diff.ts";
import { log, replay } from "./history.ts";
import { MAINTAIN } from "./maintain.ts";
import { OPERATE } from "./operate.ts";
import { report } from "./report.ts";
import { run } from "./run.ts";
import { SET_UP } from "./setup.ts";
import { explain, show } from "./show.ts";
import { FOR_RUNNERS } from "./runners.ts";
import { stats, status, ui } from "./status.ts";
import { RESPOND, STEER } from "./steer.ts";
import { plan, submit } from "./submit.ts";
import { transcript } from "./transcript.ts";

/** Every command, under the heading that the help gives it. */
export const COMMAND_GROUPS: Record<string, CommandSpec[]> = {
  "Set up": SET_UP,
  "Work": [plan, submit, run, ...RESPOND],
  "Look": [report, status, stats, show, diff, transcript, explain, log, replay, ui],
  "Steer": STEER,
  "Operate": [...OPERATE, ...MAINTAIN],
  "For runners": FOR_RUNNERS,
};
