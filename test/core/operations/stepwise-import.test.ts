import { describe, expect, test } from 'vitest';
import { executeOperation } from '../../../core/operations/execute.ts';
import { finishPendingImports, importMembers } from '../../../core/operations/member-import.ts';
import { startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const ROW_COUNT = 120;
const LAST_USER_ID = `telegram:${90_000 + ROW_COUNT - 1}`;
const buildRows = () =>
  Array.from({ length: ROW_COUNT }, (_, index) => `telegram:${90_000 + index},member,Sales\n`).join('');
const buildCsv = () => `user_id,role,team\n${buildRows()}`;

async function startFixture() {
  const foyer = await startTwoTenantFixture();
  async function listImportedMembers() {
    const members = await foyer.runCliJson('identity list --workspace acme --limit 1000');
    return (members.rows ?? members).filter(
      ({ user_id }) => user_id.startsWith('telegram:90') && user_id.length === 14,
    );
  }
  function runImport(csv) {
    foyer.deployment.write('members.csv', csv);
    return foyer.runCli('identity import members.csv --workspace acme --json');
  }
  /** Commits the import without applying its rows, as a command that is killed at that point does. */
  function acceptImport() {
    const { services } = foyer.server;
    const operator = { kind: 'operator', channel: 'cli', requestId: 'test' };
    const input = { workspace: 'acme', csv: buildCsv() };
    return services.store.write((tx) => executeOperation(tx, services, operator, importMembers, input));
  }
  return { foyer, listImportedMembers, runImport, acceptImport };
}

describe.skipIf(process.env.FOYER_TEST_STORE === 'postgres')('an import beside a SQLite server', () => {
  test('has applied every row when the command ends', async () => {
    const { listImportedMembers, runImport } = await startFixture();
    expect(JSON.parse((await runImport(buildCsv())).stdout)).toMatchObject({ added: ROW_COUNT, updated: 0 });
    const members = await listImportedMembers();
    expect(members).toHaveLength(ROW_COUNT);
    expect(JSON.stringify(members.at(-1))).toContain('Sales');
  });

  test('imports nothing if its last row is refused', async () => {
    const { foyer, listImportedMembers, runImport } = await startFixture();
    await foyer.runCliJson(`identity assign ${LAST_USER_ID} --workspace acme --role member`);
    await foyer.runCliJson(`identity remove ${LAST_USER_ID} --workspace acme`);
    const { stdout, stderr } = await runImport(buildCsv());
    expect(stdout + stderr).toContain(`row ${ROW_COUNT + 1}`);
    expect(await listImportedMembers()).toEqual([]);
  });

  test('is finished by the server after the command is interrupted', async () => {
    const { foyer, listImportedMembers, acceptImport } = await startFixture();
    await acceptImport();
    await foyer.pause();
    await foyer.restart();
    await expect.poll(listImportedMembers).toHaveLength(ROW_COUNT);
  });

  test('does not readmit a user who is removed after it was accepted', async () => {
    const { foyer, listImportedMembers, acceptImport } = await startFixture();
    await acceptImport();
    await foyer.runCliJson(`identity remove ${LAST_USER_ID} --workspace acme`);
    await finishPendingImports(foyer.server.services, {});
    expect(await listImportedMembers()).toHaveLength(ROW_COUNT - 1);
  });
});
