import { constants } from "node:os";

const SIGNALS: ("SIGINT" | "SIGTERM" | "SIGHUP")[] = Deno.build.os === "windows"
  ? ["SIGINT"]
  : ["SIGINT", "SIGTERM", "SIGHUP"];

/** Shells report death by a signal as this plus its number. */
const SIGNAL_EXIT_BASE = 128;
/** A launcher such as npx passes on the Ctrl-C that its child has already had. */
const ECHO_MS = 1_000;

/** Aborts on the first Ctrl-C or termination request, and exits at once on a later one. */
export function interruption(onFirst: () => void = () => {}): { signal: AbortSignal } & Disposable {
  const controller = new AbortController();
  let firstMs = Infinity;
  const listeners = SIGNALS.map((name) => {
    const listener = (): void => {
      if (performance.now() - firstMs > ECHO_MS) {
        Deno.exit(SIGNAL_EXIT_BASE + constants.signals[name]);
      }
      if (controller.signal.aborted) return;
      firstMs = performance.now();
      controller.abort();
      onFirst();
    };
    Deno.addSignalListener(name, listener);
    return () => Deno.removeSignalListener(name, listener);
  });
  return {
    signal: controller.signal,
    [Symbol.dispose]: () => listeners.forEach((remove) => remove()),
  };
}
