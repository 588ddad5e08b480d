import { execFileSync } from 'node:child_process';
import { statfsSync, statSync } from 'node:fs';
import Database from 'better-sqlite3';
import { createSignature } from '../core/memory/memory-search.ts';
import { TempDeployment } from '../testing/temp-deployment.ts';
import { FIRST_USER_ID } from './channels/telegram.ts';
import { registerCleanup } from './cleanup.ts';
import { createRange } from './load.ts';
import { HISTORY_MESSAGES, REPLY } from './measure.ts';
import { runCommand } from './run-command.ts';

/** User n is the Telegram channel's user n, in workspace n modulo `workspaces`: `default`, `w1`, `w2` and so on. */
export interface StoreShape {
  users: number;
  workspaces?: number;
  /** How many memories each of the first `users` has. */
  memories?: { users: number; perUser: number };
  /** In the default workspace, of 3,000 words each. */
  documents?: number;
}

const TURN_COUNT = HISTORY_MESSAGES / 2;
/** Copying a store of gigabytes takes long and leaves the disk busy, so it is used in place. */
const MAX_COPY_BYTES = 2 ** 30;
const DAY_MS = 86_400_000;
/** Measured sizes, rounded up, with space for sorting. */
const ESTIMATED_BYTES = { user: 10_000, memory: 1500 };

/** Generates text with a Zipf-like word distribution. `word1` is among the most frequent words. */
export function generateText(randomSeed: number, wordCount: number): string {
  const goldenRatio = (Math.sqrt(5) - 1) / 2;
  return createRange(wordCount)
    .map((index) => `word${Math.floor(20_000 ** (((randomSeed * wordCount + index) * goldenRatio) % 1))}`)
    .join(' ');
}

/** Builds the SQL that fills every table on the message path, in primary key order for speed. */
function buildSeedSql({ users, workspaces = 1 }: StoreShape, now: number): string {
  const today = new Date(now).toISOString().slice(0, 10);
  const turn = JSON.stringify([
    { role: 'user', content: 'Could you tell me more about that point, please?' },
    { role: 'assistant', content: REPLY },
  ]);
  const buildSequenceSql = (count: number): string =>
    `(with recursive up(n) as (select 0 union all select n + 1 from up where n + 1 < ${count}) select n from up)`;
  const buildRandomHexSql = (characters: number): string => `lower(hex(randomblob(${characters / 2})))`;
  return `
    insert into workspaces select ${buildRandomHexSql(12)}, 'w' || n, 'operator', null, '{}', ${now}, null
      from ${buildSequenceSql(workspaces)} where n > 0;
    create temp table turns as select n + 1 as turn from ${buildSequenceSql(TURN_COUNT)};
    create temp table people as
      select n, tenant, 'telegram:' || (n + ${FIRST_USER_ID}) as user_id, ${buildRandomHexSql(20)} as session_id,
        ${now - DAY_MS} - n % 29 * ${DAY_MS} as at
      from ${buildSequenceSql(users)} cross join workspaces
        on workspace_id = iif(n % ${workspaces} = 0, 'default', 'w' || (n % ${workspaces})) and deleted_at is null
      order by tenant, user_id;
    create temp table by_session as select * from people order by tenant, session_id;

    insert into users (user_id, defaults, chosen_tenant, announce, created_at) select user_id, '{}', tenant, 0, at from people;
    insert into memberships (tenant, user_id, role, assigned_at, seen, handle, profile, created_at, source)
      select tenant, user_id, 'member', at, json_object('display_name', 'User ' || (n + ${FIRST_USER_ID})), null, '{}', at,
        'assigned'
      from people;
    insert into activity select tenant, user_id, at, at, 1, at, 1, null from people;
    insert into sessions
      select tenant, session_id, 'bench', cast(n + ${FIRST_USER_ID} as text), '', user_id, '', 0, null, null, null, at
      from by_session;
    insert into history select tenant, session_id, turn, null, '${turn}', at + turn from by_session cross join turns;
    insert into usage
      select tenant, user_id, at + turn, ${buildRandomHexSql(12)}, session_id, 'local', 'm1', 1200, 50, 0, null, 0, 0
      from people cross join turns;
    insert into spend select tenant, '${today}', user_id, 1250, 0, 0, 0, 0 from people;
    insert into receipts (key_hash, received_at) select ${buildRandomHexSql(22)} as hash, ${now} from people order by hash;
    insert into audit (tenant, at, actor, channel, request_id, action, target, outcome, detail)
      select tenant, at, user_id, 'telegram', ${buildRandomHexSql(16)}, 'identity.register', user_id, 'ok', 'member' from people;
    -- A new turn is numbered by the inbox, and must come after the seeded ones.
    insert into sqlite_sequence values ('inbox', ${users * TURN_COUNT});`;
}

function addMemories(db: Database.Database, { users, perUser }: NonNullable<StoreShape['memories']>): void {
  db.exec('create temp table notes (key, value, signature, n, primary key (key)) without rowid');
  const insertNote = db.prepare('insert into notes values (?, ?, ?, ?)');
  for (const n of createRange(perUser)) {
    const memory = { key: `note${n}`, value: generateText(n, 8) };
    insertNote.run(memory.key, memory.value, createSignature(memory), n);
  }
  db.exec(`insert into memories select tenant, user_id, 'direct', key, value, at + notes.n, signature
    from people cross join notes where people.n < ${users}`);
}

async function createSeededDeployment(shape: StoreShape): Promise<TempDeployment> {
  const deployment = new TempDeployment();
  registerCleanup(() => deployment.remove());
  const { bavail, bsize } = statfsSync(deployment.directory);
  const requiredBytes =
    shape.users * ESTIMATED_BYTES.user +
    (shape.memories?.users ?? 0) * (shape.memories?.perUser ?? 0) * ESTIMATED_BYTES.memory;
  if (requiredBytes > bavail * bsize)
    throw new Error(`Seeding needs ${Math.ceil(requiredBytes / 1e9)} GB free in ${deployment.directory}`);

  deployment.configure({});
  const files = createRange(shape.documents ?? 0).map((n) =>
    deployment.write(`document-${n}.txt`, generateText(n, 3000)),
  );
  // Any command creates the schema and the default workspace.
  await runCommand(
    deployment,
    files.length > 0 ? `knowledge add default ${files.join(' ')}` : 'workspace create default',
  );
  const db = new Database(deployment.database);
  db.exec(`pragma journal_mode = delete; pragma cache_size = -500000; begin; ${buildSeedSql(shape, Date.now())}`);
  if (shape.memories) addMemories(db, shape.memories);
  db.exec('commit; pragma journal_mode = wal').close();
  return deployment;
}

const seededDeployments = new Map<string, Promise<TempDeployment>>();

/** Configures `deployment` with a store of this `shape`. Each shape is seeded once, and removed when the benchmark ends. */
export async function attachSeededStore(deployment: TempDeployment, shape: StoreShape): Promise<void> {
  const key = JSON.stringify(shape);
  const seeding = seededDeployments.get(key) ?? createSeededDeployment(shape);
  seededDeployments.set(key, seeding);
  const { database } = await seeding;
  const shouldCopy = statSync(database).size <= MAX_COPY_BYTES;
  // Page by page, as SQLite writes: Linux caches one large write in large blocks, which slows later small writes.
  // Synced now, or the first measured commits would wait for it.
  if (shouldCopy)
    execFileSync('dd', [`if=${database}`, `of=${deployment.database}`, 'bs=4096', 'conv=fsync', 'status=none']);
  // Each run's platform numbers its messages from 1, so an earlier run's receipts would mark them all as duplicates.
  else new Database(database).exec(`delete from receipts where id > ${shape.users}`).close();
  deployment.configure({ identity: { profiles: { path: shouldCopy ? deployment.database : database } } });
}
