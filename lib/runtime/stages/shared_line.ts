import { QUEUE_CODES } from "../../protocol/codes/queue.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import type { Operation } from "../../protocol/types/mod.ts";
import { actorOf, type Runtime } from "../runtime.ts";

const gathering = new WeakMap<Runtime, { operations: Operation[]; written: Promise<boolean> }>();

/**
 * Writes a reconciler's operation in one line with all the others that are ready, since a line costs
 * more than most operations do. False means that the queue refused one of them and so took none:
 * each caller then makes a request of its own, and learns its own fate.
 */
export function inSharedLine(runtime: Runtime, operation: Operation): Promise<boolean> {
  let line = gathering.get(runtime);
  if (line === undefined) {
    const operations: Operation[] = [];
    const written = runtime.ledger.requestLast(() => {
      gathering.delete(runtime);
      const actor = actorOf(runtime, "reconciler");
      return { id: runtime.clock.nonce(), actor, kind: "apply", parameters: { operations } };
    }).then(() => true, (error) => {
      if (
        isRepriseError(error) && Object.hasOwn(QUEUE_CODES, error.code) &&
        error.code !== "publication_timeout"
      ) return false;
      throw error;
    });
    gathering.set(runtime, line = { operations, written });
  }
  line.operations.push(operation);
  return line.written;
}
