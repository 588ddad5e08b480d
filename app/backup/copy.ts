import { FoyerError } from '../../core/common/errors.ts';
import { postgresUrlSchema, validateInput } from '../../core/common/schemas.ts';
import { describeDatabaseUrl } from '../../core/memory/tenant-databases.ts';
import { type LoadResult, loadPostgres } from '../../store/transfer/postgres-transfer.ts';
import { openExclusively, type StoreSummary, summarizeStore, withDatabase } from '../../store/transfer/sqlite-file.ts';
import type { CliContext } from '../cli/context.ts';
import { openStore } from '../open-store.ts';
import { getKeySource } from '../services.ts';
import {
  assertStoreFileExists,
  createProgressReporter,
  createTransferErrorHandler,
  formatCount,
  getPersistentStore,
  STOP_SERVER_ADVICE,
} from './transfer.ts';

/** Not DATABASE_URL, which may already name a workspace's own memory database. */
const URL_VARIABLE = 'FOYER_STORE_URL';
const CONFIG_LINES = ['[identity.profiles]', 'backend = "postgres"', `url = "\${${URL_VARIABLE}}"`];

function parseTargetUrl(text: string): string {
  const url = validateInput(postgresUrlSchema, text);
  if (!url.ok) throw new FoyerError('invalid_input', 'The URL must be like postgres://user:password@host/database');
  const { pathname, search, hash } = new URL(url.value);
  // An unescaped password would be parsed as the port and the database name, which error messages print.
  if (`${pathname}${search}${hash}`.includes('@')) {
    throw new FoyerError('invalid_input', 'In the password, write / as %2F, ? as %3F, # as %23 and @ as %40.');
  }
  return url.value;
}

export async function copyStore(cli: CliContext, targetUrl: string): Promise<void> {
  const config = cli.loadConfig();
  const store = getPersistentStore(config);
  if (store.backend === 'postgres') {
    const advice = 'Change the config after the copy. Between two Postgres databases, use backup and restore';
    throw new FoyerError('not_sqlite', `This copies a SQLite store, and the config names Postgres. ${advice}.`);
  }
  const url = parseTargetUrl(targetUrl);
  const target = describeDatabaseUrl(url);
  assertStoreFileExists(store.path);
  // Opening the store migrates it, so that source and target have the same tables.
  await (await openStore(store)).engine.close();

  // The lock is exclusive, since rows that a server wrote during the copy would be lost.
  const copy = async (): Promise<LoadResult & StoreSummary> =>
    withDatabase(openExclusively(store.path), async (source) => ({
      ...(await loadPostgres(source, url, { replace: false, progress: createProgressReporter(cli) })),
      ...summarizeStore(source),
    }));
  const { rows, tables, nulValues, found } = await copy().catch(
    createTransferErrorHandler(`Cannot copy the store to ${target}`, {
      in_use: STOP_SERVER_ADVICE,
      holds_data: 'Nothing was changed. Name an empty database.',
    }),
  );

  if (cli.json) return cli.printJson({ target, rows, tables, nul_values: nulValues, config: CONFIG_LINES });
  const { variable, file } = getKeySource(config);
  const lines = [
    `${found === 'the same' ? 'Already copied' : 'Copied'}: ${formatCount(rows)} rows are in ${target}. The row counts and checksums of all ${Object.keys(tables).length} tables match.`,
    ...(nulValues > 0
      ? [`Postgres cannot store NUL characters: in ${formatCount(nulValues)} values they became U+FFFD.`]
      : []),
    `${store.path} keeps its data, and later erasures will not reach it. Delete it once Postgres is in service.`,
    `Every node needs the same master key. This machine reads it from ${variable ? 'FOYER_MASTER_KEY' : file}.`,
    `Before you start the server, set ${URL_VARIABLE} to the address, and these lines in ${config.path ?? 'config.toml'}:`,
    '',
    ...CONFIG_LINES,
  ];
  cli.print(lines.join('\n'));
}
