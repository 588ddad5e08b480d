import { expect, test } from 'vitest';
import {
  createEmptyDeployment,
  executeSql,
  expectedFailure,
  expectPopulatedDataIntact,
  getFilePath,
  selectColumn,
  startPopulatedFixture,
} from '../app/backup/fixture.ts';
import { runPsql } from '../helpers/postgres.ts';
import '../app/backup/backup.test.ts';
import '../app/backup/carry-over.test.ts';

test('a backup of Postgres restores into SQLite, and no id is reused', async () => {
  const old = await startPopulatedFixture();
  const lastInboxId = Number(runPsql(old.deployment.postgres, 'select last_value from inbox_id_seq'));
  await old.runCliJson('backup saved.db');
  const foyer = await createEmptyDeployment(old, { backend: 'sqlite' });
  await foyer.runCliJson(['restore', getFilePath(old, 'saved.db')]);
  await expectPopulatedDataIntact(foyer);
  expect((await selectColumn(foyer, 'select max(seq) from history'))[0]).toBeGreaterThan(lastInboxId);
});

test('a restore that fails midway leaves the old data intact', async () => {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('backup saved.db');
  await foyer.pause();
  await executeSql(foyer, 'update users set announce = 7');
  runPsql(foyer.deployment.postgres, 'alter table users add check (announce = 7)');
  expect(await foyer.runCli('restore saved.db --confirm')).toMatchObject(expectedFailure('violates check constraint'));
  expect(await selectColumn(foyer, 'select distinct announce from users')).toEqual([7]);
  expect(await selectColumn(foyer, 'select count(*) from history')).toEqual([1]);
});
