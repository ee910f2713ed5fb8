import type { RequestParameters } from "../../queue/requests/request.ts";
import { actorOf, type Runtime } from "../runtime.ts";

/** Frees a dispatch's slot, and cancels any Claim that it left open. */
export async function release(
  runtime: Runtime,
  parameters: RequestParameters["release"],
): Promise<boolean> {
  const { status } = await runtime.ledger.request({
    id: `${parameters.dispatch_id}/${runtime.clock.nonce()}`,
    actor: actorOf(runtime, "reconciler"),
    kind: "release",
    parameters,
  });
  return status !== "unchanged";
}
