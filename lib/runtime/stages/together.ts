/**
 * Like `Promise.all`, but it waits for the rest before it rejects. A dispatch whose task has ended
 * is taken for abandoned, so no part of that task may still be at work.
 */
export async function together<T>(steps: Promise<T>[]): Promise<T[]> {
  if (steps.length > 1) await Promise.allSettled(steps);
  return Promise.all(steps);
}
