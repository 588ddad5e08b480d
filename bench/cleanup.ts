const pendingCleanups = new Set<() => void>();

/** Returns a function that runs `cleanup` once. If it is never called, `runPendingCleanups` runs `cleanup` at exit. */
export function registerCleanup(cleanup: () => void): () => void {
  pendingCleanups.add(cleanup);
  return () => {
    if (pendingCleanups.delete(cleanup)) cleanup();
  };
}

/** Runs in reverse order of registration, so that a process exits before its directory is removed. */
export function runPendingCleanups(): void {
  for (const cleanup of [...pendingCleanups].reverse()) cleanup();
}
