import { execFileSync } from 'node:child_process';
import Database from 'better-sqlite3';
import { createDatabase, dropDatabase, runPsql } from '../../test/helpers/postgres.ts';
import { PostgresServer } from '../../test/helpers/postgres-server.ts';
import { TempDeployment } from '../../testing/temp-deployment.ts';
import { registerCleanup } from '../cleanup.ts';
import { runCommand } from '../run-command.ts';
import { QUIET_USER_IDS } from './quiet-workspace.ts';

export const BACKENDS = ['sqlite', 'postgres'] as const;
export type Backend = (typeof BACKENDS)[number];

export const IDLE_WORKSPACE_COUNT = 500;
/** The seeded turns of a workspace are divided equally among this many users. */
export const SEEDED_USER_COUNT = 10;
export const getSeededWorkspaceId = (turnCount: number): string => `turns-${turnCount}`;
export const getSeededUserId = (turnCount: number): string => `telegram:${turnCount}000`;

/** A deployment with a store of its own. */
export class BenchStore {
  readonly deployment = new TempDeployment();
  operatorKey: string;
  readonly #postgresUrl: string | undefined;

  /** Copies `template`, if given. Without `postgres`, the store is a SQLite file. */
  constructor(postgres: PostgresServer | undefined, template?: BenchStore) {
    this.operatorKey = template?.operatorKey ?? '';
    const templateUrl = template ? template.#postgresUrl : undefined;
    this.#postgresUrl = postgres && createDatabase(postgres.url, templateUrl && new URL(templateUrl).pathname.slice(1));
    // Flushed now, or the first measured commits would wait for the copy.
    if (postgres) this.runSql('checkpoint');
    else if (template) {
      const files = [`if=${template.deployment.database}`, `of=${this.deployment.database}`];
      execFileSync('dd', [...files, 'bs=4096', 'conv=fsync', 'status=none']);
    }
    this.deployment.env.FOYER_MASTER_KEY = 'ab'.repeat(32);
    const profiles = postgres ? { backend: 'postgres', url: this.#postgresUrl } : {};
    this.deployment.configure({ identity: { max_workspaces: 2 * IDLE_WORKSPACE_COUNT, profiles } });
  }

  runSql(sql: string): void {
    if (this.#postgresUrl) runPsql(this.#postgresUrl, sql);
    else new Database(this.deployment.database).exec(sql).close();
  }

  /** `source` is what follows `from`, such as `history where seq > 1`. */
  countRows(source: string): number {
    const sql = `select count(*) from ${source}`;
    if (this.#postgresUrl) return Number(runPsql(this.#postgresUrl, sql));
    const database = new Database(this.deployment.database);
    const rowCount = Number(database.prepare(sql).pluck().get());
    database.close();
    return rowCount;
  }

  remove(): void {
    if (this.#postgresUrl) dropDatabase(this.#postgresUrl);
    this.deployment.remove();
  }
}

const buildSequenceSql = (count: number): string =>
  `(with recursive up(n) as (select 0 union all select n + 1 from up where n + 1 < ${count}) select n from up) as numbers`;

/** Builds SQL, valid on both backends, for a workspace with `turnCount` rows of history and of usage over 28 days. */
function buildTurnsSql(turnCount: number, now: number): string {
  const tenant = `'${turnCount.toString(16).padStart(12, 'a')}'`;
  const turnsPerUser = Math.ceil(turnCount / SEEDED_USER_COUNT);
  const [users, turns] = [buildSequenceSql(SEEDED_USER_COUNT), buildSequenceSql(turnCount)];
  const buildChatIdSql = (index: string): string => `'${turnCount}00' || (${index})`;
  const [chatId, turnChatId] = [buildChatIdSql('n'), buildChatIdSql(`n / ${turnsPerUser}`)];
  const time = `${now - 28 * 86_400_000} + cast(n % ${turnsPerUser} as bigint) * ${Math.floor((27 * 86_400_000) / turnsPerUser)}`;
  const messages = JSON.stringify([
    { role: 'user', content: 'Could you tell me more?' },
    { role: 'assistant', content: 'Here is some more.' },
  ]);
  return `
    insert into workspaces (tenant, workspace_id, origin, settings, created_at)
      values (${tenant}, '${getSeededWorkspaceId(turnCount)}', 'operator', '{}', ${now});
    insert into users (user_id, defaults, chosen_tenant, announce, created_at)
      select 'telegram:' || ${chatId}, '{}', ${tenant}, 0, ${now} from ${users};
    insert into memberships (tenant, user_id, role, assigned_at, seen, profile, created_at, source)
      select ${tenant}, 'telegram:' || ${chatId}, 'member', ${now}, '{}', '{}', ${now}, 'assigned' from ${users};
    insert into sessions (tenant, session_id, account, chat_id, thread_id, owner_id, epoch, history_after, created_at)
      select ${tenant}, ${chatId}, 'noisy', ${chatId}, '', 'telegram:' || ${chatId}, '', 0, ${now} from ${users};
    insert into history (tenant, session_id, seq, messages, created_at)
      select ${tenant}, ${turnChatId}, n + 1, '${messages}', ${time} from ${turns};
    insert into usage (tenant, user_id, at, call_id, session_id, provider, model, input_tokens, output_tokens,
        cached_tokens, estimated, own_key)
      select ${tenant}, 'telegram:' || ${turnChatId}, ${time}, 'c' || n, ${turnChatId}, 'local', 'm1', 1200, 50, 0, 0, 0
      from ${turns};`;
}

let postgresServer: Promise<PostgresServer> | undefined;
const templates = new Map<string, Promise<BenchStore>>();

async function createBaseTemplate(store: BenchStore): Promise<void> {
  const { deployment } = store;
  await runCommand(deployment, 'workspace create quiet');
  const rows = QUIET_USER_IDS.map((userId) => `telegram:${userId},member`);
  const csvPath = deployment.write('members.csv', ['user_id,role', ...rows].join('\n'));
  await runCommand(deployment, `identity import ${csvPath} --workspace quiet`);
  store.operatorKey = JSON.parse(await runCommand(deployment, 'key create --operator --json')).key;
  store.runSql(`insert into workspaces (tenant, workspace_id, origin, settings, created_at)
    select 'b' || (10000000000 + n), 'idle-' || n, 'operator', '{}', ${Date.now()}
    from ${buildSequenceSql(IDLE_WORKSPACE_COUNT)}`);
}

function getTemplate(postgres: PostgresServer | undefined, turnCounts: number[]): Promise<BenchStore> {
  return templates.getOrInsertComputed(`${postgres?.url} ${turnCounts}`, async () => {
    const base = turnCounts.length > 0 ? await getTemplate(postgres, []) : undefined;
    const store = new BenchStore(postgres, base);
    registerCleanup(() => store.deployment.remove());
    if (!base) await createBaseTemplate(store);
    for (const turnCount of turnCounts) store.runSql(`begin; ${buildTurnsSql(turnCount, Date.now())} commit;`);
    // Otherwise autovacuum would do this during a measurement.
    if (postgres) store.runSql('vacuum analyze');
    return store;
  });
}

/**
 * Returns a store with the workspaces `default`, `quiet`, the idle ones, and one for each of `turnCounts`. Each such
 * store is seeded once, and then copied.
 */
export async function createStore(backend: Backend, turnCounts: number[]): Promise<BenchStore> {
  // Postgres's default settings, with fsync on. It stops when the benchmark exits.
  if (backend === 'postgres') postgresServer ??= PostgresServer.start([]);
  const postgres = backend === 'postgres' ? await postgresServer : undefined;
  return new BenchStore(postgres, await getTemplate(postgres, turnCounts));
}
