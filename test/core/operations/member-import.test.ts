import { expect, test } from 'vitest';
import { parseMemberCsv } from '../../../core/operations/member-csv.ts';
import { startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const VALID_CSV =
  'user_id,role,display_name,timezone\ntelegram:1,admin,"Lee, José",Asia/Seoul\ndiscord:2,guest,王伟,\n';
const parseCsv = (csv) => parseMemberCsv(csv, 'acme');

test.each([
  ['as it is', VALID_CSV],
  ['with a BOM and CRLF', `\uFEFF${VALID_CSV.replaceAll('\n', '\r\n')}`],
  ['with semicolons', VALID_CSV.replace(/,(?! )/g, ';')],
  ['with tabs', VALID_CSV.replace(/,(?! )/g, '\t')],
  ['with a title and empty rows', `Members\n\n${VALID_CSV},,,\n\n`],
  [
    'in another case',
    VALID_CSV.replace('user_id,role', 'User ID,ROLE').replace('admin', ' Admin ').replace('Asia', 'asia'),
  ],
])('a member list parses identically %s', (_form, csv) => {
  expect(parseCsv(csv).value).toMatchObject([
    { userId: 'telegram:1', role: 'admin', profile: { display_name: 'Lee, José', timezone: 'Asia/Seoul' } },
    { userId: 'discord:2', role: 'guest', profile: { display_name: '王伟' } },
  ]);
});

test.each([
  ['telegram:1,admin', 'no header row'],
  ['user_id,role\n1.29E+18,admin', 'row 2: user_id'],
  ['user_id,role\ntelegram:1,admin\ntelegram:1,guest', 'row 3: the same user is in row 2'],
  ['user_id,role,name\ntelegram:1,admin,Lee, José', 'row 2: column 4 has a value but no heading'],
  ['user_id,role,name\ntelegram:1,admin,"Lee', 'row 2: a quote is opened'],
  ['user_id,role,timezone\ntelegram:1,admin,BST', 'row 2: timezone: must be an IANA zone'],
  ['user_id,role,Phone (work)\ntelegram:1,admin,5', 'row 2: the heading of column 3 must be'],
  ['user_id,role,workspace_id\ntelegram:1,admin,beta', 'row 2: workspace_id: is not acme'],
])('%j is refused with its cause', (csv, cause) => {
  expect(parseCsv(csv).problems).toEqual([expect.stringContaining(cause)]);
});

test('utc is a valid timezone', () => {
  expect(parseCsv('user_id,role,timezone\ntelegram:1,admin,utc').value).toMatchObject([
    { profile: { timezone: 'UTC' } },
  ]);
});

test('a heading may contain combining marks', () => {
  expect(parseCsv('user_id,role,विभाग\ntelegram:1,admin,Sales').value).toMatchObject([
    { profile: { metadata: { विभाग: 'Sales' } } },
  ]);
});

test('an import with invalid rows reports each and changes nothing', async () => {
  const grants = [{ user_id: 'telegram:9', workspaces: ['beta'], role: 'admin' }];
  const foyer = await startTwoTenantFixture({ config: { identity: { cross_workspace: { grants } } } });
  const importCsv = (csv) =>
    foyer.runCli(['identity', 'import', foyer.deployment.write('m.csv', csv), '--workspace', 'beta']);
  const before = await foyer.runCliJson('identity list');
  expect((await importCsv(`${VALID_CSV}telegram:3,boss\ntelegram:4,member,,Mars`)).stderr).toMatch(
    /row 4: role.*\nrow 5: timezone.*\nNothing was imported/,
  );
  expect((await importCsv(`${VALID_CSV}telegram:9,guest`)).stderr).toMatch(/row 4: .*grant/);
  expect(await foyer.runCliJson('identity list')).toEqual(before);
  expect((await importCsv(VALID_CSV)).stdout).toContain('2 added, 0 updated');
  expect(await foyer.runCliJson('identity info telegram:1')).toMatchObject([
    { role: 'admin', display_name: 'Lee, José' },
  ]);
});
