import { join } from "node:path";

/** The files in a workspace through which an engine and Reprise talk. */
export function engineFiles(
  workspaceDir: string,
): Record<"snapshot" | "intents" | "mcpConfig" | "report" | "bin", string> {
  return {
    snapshot: join(workspaceDir, "snapshot.json"),
    intents: join(workspaceDir, "intents.jsonl"),
    mcpConfig: join(workspaceDir, "mcp.json"),
    report: join(workspaceDir, "report.json"),
    bin: join(workspaceDir, "bin"),
  };
}
