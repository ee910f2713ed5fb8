import { join } from "node:path";
import { ifPresent, listNames, onDiskNow } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import type { LocalRun } from "../protocol/types/mod.ts";
import { identify, type Liveness, livenessOf } from "./processes.ts";

/** A supervisor's place on its machine. */
export interface Presence {
  run: LocalRun;
  /** Whether another run's process still exists. */
  liveness(run: LocalRun): Liveness;
  /** Runs `step` unless another supervisor of this clone is at the same task. */
  exclusively(task: string, step: () => Promise<void>): Promise<void>;
  /** Forgets the supervisors that are dead, apart from those that the ledger still names. */
  forgetDead(named: Set<string>): void;
  leave(): void;
}

/**
 * Announces a supervisor by holding a lock on a file. The kernel frees it however the process ends,
 * so the next run in this clone knows at once, even after a reboot or in a new container.
 */
export function enter(stateDir: string, nonce: string): Presence {
  const dir = join(stateDir, "supervisors");
  let own: Deno.FsFile;
  onDiskNow(dir, () => {
    Deno.mkdirSync(dir, { recursive: true });
    // It gets its name only once it is locked, or it could be taken for that of a dead supervisor.
    own = tryLock(join(dir, `.${nonce}`))!;
    Deno.renameSync(join(dir, `.${nonce}`), join(dir, nonce));
  });
  const isHeld = (name: string): boolean | undefined => {
    using file = ifPresent(() => Deno.openSync(join(dir, name)));
    return file && !file.tryLockSync(false);
  };
  return {
    run: { kind: "local", ...identify(Deno.pid), nonce },
    liveness(run): Liveness {
      const held = /^\w+$/.test(run.nonce) ? isHeld(run.nonce) : undefined;
      return held === undefined ? livenessOf(run) : held ? "alive" : "dead";
    },
    async exclusively(task, step): Promise<void> {
      const path = join(dir, `.${task}`);
      using lock = tryLock(path);
      if (lock !== undefined) await step().finally(() => remove(path));
    },
    forgetDead(named): void {
      for (const name of listNames(dir)) {
        if (name.startsWith(".") || named.has(name) || isHeld(name)) continue;
        // A supervisor that died a moment ago may have a grant that this one has not read yet.
        const modified = ifPresent(() => Deno.statSync(join(dir, name)))?.mtime?.getTime() ?? 0;
        if (Date.now() - modified > MIN_MEMORY_MS) remove(join(dir, name));
      }
    },
    leave: () => own.close(),
  };
}

const MIN_MEMORY_MS = 600_000;

/** Locks a file until it is closed, unless another holds it. */
export function tryLock(path: string): Deno.FsFile | undefined {
  const file = Deno.openSync(path, { create: true, write: true });
  if (file.tryLockSync(true)) return file;
  file.close();
}
