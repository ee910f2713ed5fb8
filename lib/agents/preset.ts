/**
 * All that Reprise must know of a coding agent. To add one, write a file like `codex.ts` and name it
 * in `presets.ts`.
 *
 * @module
 */
import type { Usage } from "../protocol/types/usage.ts";
import type { EventReader, Fields, Refusal } from "./events.ts";

export type Variables = Readonly<Record<string, string | undefined>>;

/** A known coding agent. Its program has the name of the preset. */
export interface Preset {
  /** The npm package that holds the program, and the version that the tests run. */
  npm: { name: string; version: string };
  /**
   * The program's arguments, around the worker file's own: to start the conversation `{session_id}`,
   * and to continue it. The prompt is on standard input.
   */
  commands(args: string[], isSandboxed: boolean): Record<"start" | "resume", string[]>;
  /**
   * How `doctor` starts it with no prompt: with these further arguments. It must then succeed, or
   * make this complaint, which comes only after it has accepted its arguments and settings.
   */
  withoutPrompt: { args?: string[]; complaint?: RegExp };
  /** The flag that caps a launch's cost in dollars. Only a program that has one reports a cost. */
  costCap?: string;
  /** Whether, outside Reprise's sandbox, it runs its agent's commands in one of its own. */
  hasOwnSandbox?: true;
  /** A file of the repository's that it obeys only in Reprise's sandbox, where that is safe. */
  untrustedSettings?: string;
  /** Its name as an MCP client, and whether it counts a reply's text and structure both against its limit. */
  mcpClient: { name: string; countsRepliesTwice?: true };

  /** The variables that hold a key for the model. One is enough. */
  keys: string[];
  /** Whether another variable of the user's is one of the program's settings. */
  takes(name: string, env: Variables): boolean;
  /** The program's directory under the home directory, and the variable that moves it. */
  home: { dir: string; variable: string };
  /** The directory of a repository in which it looks for skills. */
  skills: string;
  login: Login;
  /** What it needs in a sandbox, given its variables and its directories there. */
  inSandbox(env: Variables, dirs: Record<"work" | "temp", string>): SandboxNeeds;

  /** Reads the events that the program prints as it works. */
  read: EventReader;
  /** Reads a line that is no event. The agent's own words are always inside one. */
  readPlain?(line: string): Refusal | undefined;
  /** The usage that it has saved in a file, if its events can lack that. */
  savedUsage?: {
    /** Under the program's directory, or in the workspace. */
    in: "home" | "workspace";
    glob(session: string): string;
    /** It is given the file, or the end of a long one. */
    read(text: string): Usage | undefined;
  };
  /** Where under its directory it keeps one conversation, as a file that it only appends to. */
  conversation: {
    glob(session: string): string;
    /** Where it will look on a new machine, when it works in the directory `work`. */
    place(session: string, work: string): string;
    /** Whether it keeps a copy for each directory that it has worked in. */
    isPerDirectory?: true;
  };
}

/** How a program comes by a model when it has no key. */
export interface Login {
  /** The command that logs in. */
  command: string;
  /** An argument that chooses another provider, which may need no login. */
  provider?: RegExp;
  /** What a login or a provider's settings leave: a variable, or a file, which may start with one. */
  signs: string[];
  /** The part of the user's login that a sandbox may have. Undefined means that there is none. */
  lend(user: User): Loan | undefined | Promise<Loan | undefined>;
  /** What to do if there is none. */
  remedy(env: Variables): string;
  /** Arguments with which the program renews a login that expires, and spends no tokens. */
  renew?: string[];
}

/** The user's side of the sandbox, which a preset can only read. */
export interface User {
  os: typeof Deno.build.os;
  env: Variables;
  /** The user's home directory, and the program's own directory. */
  home: string;
  dir: string;
  /** The object in a JSON file. It is empty if the file cannot be read. */
  json(path: string): Fields;
  /** What a command prints, if it succeeds. */
  ask(command: string[]): Promise<string | undefined>;
}

/** Variables that let a program reach its model. They never hold a refresh token. */
export interface Loan {
  env: Record<string, string>;
  expiresAtMs?: number;
}

/** What a program's sandbox must have beyond the worker's own lists. */
export interface SandboxNeeds {
  hosts: string[];
  env?: Record<string, string>;
  /** Files of the user's that its variables name. */
  read?: (string | undefined)[];
  /** The texts of files in the program's directory, by name. */
  files?: Record<string, string>;
}

/** Those of the variables that have a value. */
export function given(env: Fields): Record<string, string> {
  const entries = Object.entries(env).filter(([, value]) => value && typeof value === "string");
  return Object.fromEntries(entries) as Record<string, string>;
}
