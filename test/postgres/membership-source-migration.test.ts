import { expect, test } from 'vitest';
import { initial } from '../../store/migrations/001-initial.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import { runPsql } from '../helpers/postgres.ts';
import { openTestStore } from '../store/open.ts';
import { createDatabaseWithPlainOwner } from './databases.ts';

const MEMBER_COUNT = 1000;

test('the migration reaches every row under forced row-level security', async () => {
  const url = createDatabaseWithPlainOwner();
  const unscoped = "set foyer.scope = '*';";
  runPsql(
    url,
    `${initial('postgres').join(';')}; ${unscoped}
    create table migrations (name text primary key, applied_at bigint);
    insert into migrations values ('001-initial', 0);
    create temp table people as select n, 't' || n % 10 tenant, 'telegram:' || n id from generate_series(1, ${MEMBER_COUNT}) n;
    insert into memberships select tenant, id, 'member', null, '{}', null, '{}', 5 from people;
    insert into sessions select tenant, id, 'bot', id, '', id, '', 0, null, null, null, 5 from people where n % 2 = 0`,
  );
  await openTestStore(createTempDeployment(), url);
  const counts = runPsql(url, `${unscoped} select source || ' ' || count(*) from memberships group by source`);
  for (const source of ['binding', 'first_contact']) expect(counts).toContain(`${source} ${MEMBER_COUNT / 2}`);
});
