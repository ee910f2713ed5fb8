import type { CommandSpec } from "../../command.ts";
import { mcp } from "../mcp.ts";
import { verify } from "../verify.ts";

/** The stages, each as a command of its own. */
export const RUNNER_COMMANDS: CommandSpec[] = [mcp, verify];
