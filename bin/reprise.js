#!/usr/bin/env node
// The npm package's command. It runs Reprise on Deno, and passes on signals and the exit status.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import process from "node:process";
import { DENO_ARGUMENTS, findDeno } from "./deno.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
/** Shells report death by a signal as this plus its number. */
const SIGNAL_EXIT_BASE = 128;

const child = spawn(findDeno(), [...DENO_ARGUMENTS, ...process.argv.slice(2)], {
  stdio: "inherit",
  // SIGKILL cannot be passed on, so the child watches for the end of this process.
  env: { ...process.env, REPRISE_LAUNCHER_PID: String(process.pid) },
});

// On Windows the console tells the child of Ctrl-C, and `kill` would give it no time to stop.
for (const signal of SIGNALS) {
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
child.on("exit", (code, signal) => {
  process.exit(code ?? SIGNAL_EXIT_BASE + constants.signals[signal]);
});
child.on("error", ({ message }) => {
  console.error(`error[setup_broken]: Cannot start Deno: ${message}`);
  console.error("hint: install Reprise with its optional dependencies, or put deno on the PATH");
  process.exit(1);
});
