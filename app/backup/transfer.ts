import { existsSync } from 'node:fs';
import { FoyerError } from '../../core/common/errors.ts';
import type { Config } from '../../core/config/config.ts';
import { describeDatabaseUrl } from '../../core/memory/tenant-databases.ts';
import { type ProgressCallback, TransferError } from '../../store/transfer/checksum.ts';
import type { CliContext } from '../cli/context.ts';
import type { StoreLocation } from '../open-store.ts';

const PROGRESS_INTERVAL_MS = 1000;

export const describeStore = ({ backend, url = '', path }: StoreLocation): string =>
  backend === 'postgres' ? describeDatabaseUrl(url) : path;

/** The configured store's location. Throws for the in-memory backend. */
export function getPersistentStore({ identity: { profiles } }: Config): StoreLocation {
  if (profiles.backend !== 'memory') return profiles;
  throw new FoyerError('memory_store', 'The memory store lives inside the server, and cannot be saved or filled.');
}

/** Opening a missing file would create an empty store, whose copy would look like a valid backup. */
export function assertStoreFileExists(path: string): void {
  if (!existsSync(path)) throw new FoyerError('no_store', `There is no store at ${path}. Check --config and the user.`);
}

export const formatCount = (count: number): string => count.toLocaleString('en');

/** Prints at most one line a second to standard error, and none during the first second. */
export function createProgressReporter(cli: CliContext): ProgressCallback {
  let lastAt = performance.now();
  return (stage, table, rows) => {
    if (cli.json || performance.now() - lastAt < PROGRESS_INTERVAL_MS) return;
    lastAt = performance.now();
    cli.printDiagnostic(`${stage} ${table}: ${formatCount(rows)} rows`);
  };
}

export const STOP_SERVER_ADVICE = 'Nothing was changed. Stop it first.';

/** Returns a `catch` handler that throws a `FoyerError` with `failure`, the cause and the matching `advice`. */
export function createTransferErrorHandler(
  failure: string,
  advice: Partial<Record<TransferError['reason'], string>>,
): (cause: unknown) => never {
  return (cause) => {
    if (cause instanceof FoyerError) throw cause;
    if (!(cause instanceof TransferError)) throw new FoyerError('transfer_failed', failure, { cause });
    throw new FoyerError(
      cause.reason,
      `${failure}. ${cause.message}. ${advice[cause.reason] ?? 'Nothing was changed.'}`,
    );
  };
}
