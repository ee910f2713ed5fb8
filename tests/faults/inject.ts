/**
 * Stands between Reprise and the `git` program, the disk and the network, in this process. It lists
 * the calls that Reprise makes, and can fail exactly one of them.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { type Clock, systemClock } from "../../lib/protocol/clock.ts";

/** One way to fail the nth call that one place in the source makes. */
export interface Fault {
  call: string;
  kind: string;
}

/** A place in a loop, or one that polls, says nothing new after this many calls. */
const MAX_CALLS_A_PLACE = 3;
/** Longer sleeps are time limits, which must not fire. */
const MAX_SKIPPED_MS = 70_000;

const say = (words) => `echo 'fatal: ${words}' >&2`;
/** What a shell does in place of `git`. */
const GIT_FAULTS = {
  "killed": "kill -9 $$",
  "killed at its end": 'git "$@"; kill -9 $$',
  "full": `${say("write error: No space left on device")}; exit 128`,
  "refused": `${say("could not open a file: Permission denied")}; exit 128`,
  "timed out": `${say("timed out after 60000 ms of silence")}; kill -TERM $$`,
};

const osError = (code, words) => Object.assign(new Error(words), { code });
const DISK_FAULTS = {
  "full": () => osError("ENOSPC", "No space left on device (os error 28)"),
  "refused": () => osError("EIO", "Input/output error (os error 5)"),
};

const HTTP_FAULTS = {
  "killed": () => Promise.reject(new TypeError("connection reset")),
  "killed at its end": async (send) => {
    await (await send()).arrayBuffer();
    throw new TypeError("connection reset");
  },
  "full": () => Promise.resolve(new Response("Insufficient storage", { status: 507 })),
  "refused": () => Promise.resolve(new Response("Forbidden", { status: 403 })),
  "timed out": () => Promise.resolve(new Response("Gateway timeout", { status: 504 })),
};

const READS = /^(l?stat|read|realPath)/;
const DISK_CALLS = new RegExp(
  "^(l?stat|read(File|TextFile|Dir|Link)?|realPath|open|create|mkdir|makeTemp(Dir|File)|" +
    "write(File|TextFile)?|rename|remove|link|symlink|copyFile|chmod|utime|sync|truncate)(Sync)?$",
);

const WRAPPERS = /^lib\/git\/(files|program|remove)\.ts/;
/** So many callers share these that a line of theirs does not tell one call from another. */
const SHARED = /^lib\/(git\/disk|repo\/(repository|own))\.ts/;

/** The places in Reprise's source that a call comes from. Tests and their agents have none. */
function origin(): string | undefined {
  const found = new Error().stack!.matchAll(/\/((?:lib|verify)\/[\w/]+\.ts:\d+)/g);
  const places = [...new Set(found.map(([, place]) => place))].filter((at) => !WRAPPERS.test(at));
  const callers = places.filter((place) => !SHARED.test(place)).slice(0, 2);
  if (places.length > 0) return [...new Set([places[0], ...callers])].join(" < ");
}

/** Intercepts until it is disposed of. Nothing is listed or failed until `isArmed` is set. */
export function intercept(fault?: Fault) {
  const faults: Fault[] = [];
  const seen = new Map<string, number>();
  const restorers: (() => void)[] = [];
  let [underWay, skippedMs, depth] = [0, 0, 0];
  const state = { isArmed: false, hasStruck: false, faults };

  /** Lists a call, and returns the kind of fault if this is the one to fail. */
  function meet(what: string, kinds: string[]): string | undefined {
    const from = state.isArmed && depth === 0 ? origin() : undefined;
    if (from === undefined) return;
    const place = `${what} at ${from}`;
    const nth = (seen.get(place) ?? 0) + 1;
    seen.set(place, nth);
    const call = `${place} #${nth}`;
    if (nth <= MAX_CALLS_A_PLACE) faults.push(...kinds.map((kind) => ({ call, kind })));
    if (call !== fault?.call) return;
    state.hasStruck = true;
    return fault.kind;
  }

  function track(result) {
    if (!(result instanceof Promise)) return result;
    underWay++;
    return result.finally(() => underWay--);
  }

  function replace(owner, name, make) {
    const descriptor = Object.getOwnPropertyDescriptor(owner, name)!;
    const value = make(owner[name]);
    Object.defineProperty(owner, name, { value, configurable: true, writable: true });
    restorers.push(() => Object.defineProperty(owner, name, descriptor));
  }

  replace(Deno, "Command", (Real) =>
    function (program, options) {
      const { args } = options;
      const kind = program === "git"
        ? meet(`git ${args[0]}`, Object.keys(GIT_FAULTS))
        : meet("program", ["killed", "cannot fork"]);
      if (kind === "cannot fork") throw osError("EAGAIN", "Try again (os error 11)");
      const command = kind
        ? new Real("sh", { ...options, args: ["-c", GIT_FAULTS[kind], "sh", ...args] })
        : new Real(program, options);
      const spawn = command.spawn.bind(command);
      command.spawn = () => {
        const child = spawn();
        track(child.status);
        return child;
      };
      return command;
    });

  replace(globalThis, "fetch", (real) => (url, init) => {
    const what = `${init.method} ${new URL(url).pathname.split("/").at(-1)}`;
    const kind = meet(what, Object.keys(HTTP_FAULTS));
    return track(kind ? HTTP_FAULTS[kind](() => real(url, init)) : real(url, init));
  });

  for (const [owner, prefix] of [[Deno, ""], [Deno.FsFile.prototype, "file."]]) {
    const names = Object.getOwnPropertyNames(owner).filter((name) => DISK_CALLS.test(name));
    for (const name of names) {
      replace(owner, name, (real) =>
        function (...args) {
          const kind = meet(prefix + name, READS.test(name) ? ["refused"] : ["full", "refused"]);
          if (kind && name.endsWith("Sync")) throw DISK_FAULTS[kind]();
          if (kind && name === "readDir") {
            return new ReadableStream({ start: (listing) => listing.error(DISK_FAULTS[kind]()) });
          }
          if (kind) return Promise.reject(DISK_FAULTS[kind]());
          depth++;
          try {
            return track(real.apply(this, args));
          } finally {
            depth--;
          }
        });
    }
  }

  /** A pause passes at once when nothing else is under way. */
  const clock: Clock = {
    ...systemClock,
    now: () => systemClock.now() + skippedMs,
    elapsed: () => systemClock.elapsed() + skippedMs,
    async sleep(ms, signal) {
      if (ms <= 0 || ms > MAX_SKIPPED_MS) return await systemClock.sleep(ms, signal);
      const untilMs = clock.elapsed() + ms;
      for (let idle = 0; !signal?.aborted && clock.elapsed() < untilMs;) {
        await sleep(2);
        idle = underWay === 0 && state.isArmed ? idle + 1 : 0;
        if (idle >= 3) skippedMs += Math.min(100, Math.max(0, untilMs - clock.elapsed()));
      }
    },
  };

  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 24;
  return Object.assign(state, {
    clock,
    skipTo: (time: string) => void (skippedMs += Math.max(0, Date.parse(time) - clock.now())),
    [Symbol.dispose]() {
      for (const restore of restorers) restore();
      Error.stackTraceLimit = stackTraceLimit;
    },
  });
}
