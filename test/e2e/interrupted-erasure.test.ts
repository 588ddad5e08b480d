import { expect, test } from 'vitest';
import { FoyerProcess, runBuiltCli } from '../helpers/built-cli.ts';
import { multiplyUserRows } from '../helpers/bulk-history.ts';
import { findFilesContaining, inspectDatabase, MEMBER, startTwoTenantFixture } from '../helpers/two-tenants.ts';

test('an erasure that is killed halfway is finished by the next command', async () => {
  const foyer = await startTwoTenantFixture();
  const { deployment } = foyer;
  await foyer.say(MEMBER, 'OLD_TURN');
  await foyer.pause();
  // The built command has no scripted channel.
  deployment.configure({ channels: undefined });
  const db = inspectDatabase(foyer);
  // Otherwise this connection's page splits would leave copies of the rows in free space.
  if (!deployment.postgres) db.exec('pragma secure_delete = on');
  multiplyUserRows(db, MEMBER, 'OLD_TURN', 15_000);
  const countRows = (rows) => Number(db.prepare(`select count(*) from ${rows}`).pluck().get());

  const erasure = new FoyerProcess(deployment, ['identity', 'erase', MEMBER, '--confirm']);
  await expect.poll(() => erasure.stderr || countRows('purge_jobs')).toBe(1);
  expect(await erasure.sendSignal('SIGKILL')).toMatchObject({ code: -1, stdout: '' });
  expect(countRows(`audit where target = '${MEMBER}'`)).toBeGreaterThan(0);
  expect(countRows(`memberships where user_id = '${MEMBER}'`)).toBe(0);

  const result = await runBuiltCli(deployment, `identity erase ${MEMBER} --confirm`);
  expect(result).toMatchObject({ code: 0, stdout: `Erased ${MEMBER}.\n` });
  expect(countRows('purge_jobs')).toBe(0);
  for (const marker of ['OLD_TURN', MEMBER]) expect(findFilesContaining(deployment, marker)).toEqual([]);
});
