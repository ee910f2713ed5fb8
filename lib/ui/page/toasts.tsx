/** What became of an action. It is shown apart from the view, which the action may well empty. @module */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

interface Toast {
  key: string;
  /** The state whose colour it takes. */
  tone: "done" | "waiting" | "failed";
  content: ComponentChildren;
}

const SUCCESS_MS = 10_000;

let change: (update: (toasts: Toast[]) => Toast[]) => void = () => {};

/** Reports something. All but a plain success stays until it is dismissed. */
export function toast(tone: Toast["tone"], content: ComponentChildren): void {
  const key = crypto.randomUUID();
  change((toasts) => [...toasts, { key, tone, content }]);
  if (tone === "done") setTimeout(() => dismiss(key), SUCCESS_MS);
}

export function Toasts(): VNode {
  const [toasts, setToasts] = useState<Toast[]>([]);
  change = setToasts;
  return (
    <div class="toasts" role="log">
      {toasts.map(({ key, tone, content }) => (
        <div key={key} class="toast panel" data-state={tone}>
          <div>{content}</div>
          <button type="button" aria-label="Dismiss" onClick={() => dismiss(key)}>×</button>
        </div>
      ))}
    </div>
  );
}

function dismiss(key: string): void {
  change((toasts) => toasts.filter((other) => other.key !== key));
}
