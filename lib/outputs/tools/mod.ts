import { declaredMax } from "../../protocol/outputs.ts";
import type { Snapshot } from "../../protocol/types/mod.ts";
import type { Tool } from "../tool.ts";
import { discard, dispatchNext, finish } from "./finish.ts";
import { addComment, createIssue, createPullRequest } from "./forge.ts";
import { push } from "./push.ts";
import { explain, read } from "./read.ts";
import { setResult } from "./result.ts";
import { submit } from "./submit.ts";
import { ask, sendBack, wait } from "./wait.ts";

/** Every tool by its standard name, in the order in which they are listed. */
export const TOOLS: ReadonlyMap<string, Tool> = new Map([
  read,
  explain,
  submit,
  dispatchNext,
  setResult,
  push,
  addComment,
  createIssue,
  createPullRequest,
  ask,
  wait,
  sendBack,
  discard,
  finish,
].map((tool) => [tool.name, tool as Tool]));

export function isOffered(tool: Tool, { contract }: Snapshot): boolean {
  if (contract.without?.some((name) => name === tool.name)) return false;
  if (tool.name === sendBack.name) return contract.max_send_backs !== undefined;
  return tool.output === undefined || declaredMax(contract, tool.output) > 0;
}

export function isQuery(name: string | undefined): boolean {
  return name === read.name || name === explain.name;
}
