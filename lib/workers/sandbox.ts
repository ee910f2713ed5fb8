import { RepriseError } from "../protocol/errors.ts";
import type { SandboxSettings } from "../protocol/types/mod.ts";

/** What a worker's programs may use beyond their workspace. A path may start with `~/`. */
export type Sandbox = Required<SandboxSettings>;

const HOST = /^(localhost|(?:\*\.)?[a-z\d_-]+(?:\.[a-z\d_-]+)+)(?::([1-9]\d{0,4}))?$/;
const MAX_PORT = 65_535;

export function defineSandbox(given: SandboxSettings | true): Sandbox {
  const { network = [], read = [], write = [] } = given === true ? {} : given;
  return {
    network: network.map((host, index) => checkedHost(host, `sandbox.network[${index}]`)),
    read: read.map((path, index) => checkedPath(path, `sandbox.read[${index}]`)),
    write: write.map((path, index) => checkedPath(path, `sandbox.write[${index}]`)),
  };
}

/** Whether an entry of `sandbox.network` names a server of this machine. */
export function isLoopback(entry: string): boolean {
  return /^(localhost|127\.0\.0\.1)(:|$)/.test(entry);
}

function checkedHost(given: string, key: string): string {
  const entry = given.trim().toLowerCase();
  const [, host, port] = HOST.exec(entry) ?? [];
  if (host === undefined || Number(port) > MAX_PORT) {
    const hint = 'write example.com, "*.example.com" or example.com:443, with no scheme or path';
    throw invalid(key, "must be the name of a host", hint);
  }
  if (port !== undefined || !isLoopback(host)) return entry;
  throw invalid(key, "names this machine, so it needs a port", `write it as in ${host}:5432`);
}

function checkedPath(path: string, key: string): string {
  if (!/^~?\//.test(path)) {
    const hint = "name a place outside the checkout, as in ~/.rustup";
    throw invalid(key, "must start with / or ~/", hint);
  }
  if (!/[*?\0]/.test(path)) return path;
  throw invalid(key, "is a pattern", "name a directory, which covers all that it holds");
}

function invalid(key: string, cause: string, hint: string): RepriseError {
  return new RepriseError("worker_invalid", `${key} ${cause}`, hint);
}
