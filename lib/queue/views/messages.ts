import type { MessageView } from "../../protocol/types/mod.ts";
import type { State } from "../state/layer.ts";
import { messages } from "../state/tables.ts";

/** The messages with these numbers, oldest first. */
export function messageViews(state: State, numbers: number[] = []): MessageView[] {
  return numbers.map((number) => messages.get(state, number)!);
}
