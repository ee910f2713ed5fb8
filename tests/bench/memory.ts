/**
 * The peak resident memory of a process, or zero where Linux does not report it. `getrusage` would
 * start from the size of the parent that forked it.
 */
export async function peakMbOf(pid: number) {
  const status = await Deno.readTextFile(`/proc/${pid}/status`).catch(() => "");
  return Number(status.match(/VmHWM:\s+(\d+)/)?.[1] ?? 0) * 1_024 / 1e6;
}
