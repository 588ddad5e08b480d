import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import { ADMIN, MEMBER, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

test('--json prints the documented shapes', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(ADMIN, 'hi');
  const time = expect.stringMatching(/^\d{4}-.*Z$/);
  const profile = {
    user_id: ADMIN,
    workspace_id: 'acme',
    role: 'admin',
    display_name: 'Person 7002',
    language: 'en',
    timezone: 'UTC',
    preferences: {},
    metadata: {},
    created_at: time,
    source: 'assigned',
    last_seen_at: time,
  };
  expect(await foyer.runCliJson(`identity info ${ADMIN}`)).toEqual([profile]);
  expect(await foyer.runCliJson('identity list --workspace acme')).toContainEqual(profile);
  expect(await foyer.runCliJson('workspace list')).toMatchObject(
    ['acme', 'beta', 'default'].map((id) => ({ workspace_id: id, display_name: id })),
  );
  expect(await foyer.runCliJson('audit --workspace beta --action identity.assign --since 2020-01-01')).toMatchObject([
    {
      at: time,
      workspace_id: 'beta',
      actor: 'operator',
      action: 'identity.assign',
      target: 'telegram:7005',
      outcome: 'ok',
    },
  ]);
  expect(await foyer.runCliJson('audit --since 2999-01-01')).toEqual([]);
  expect(JSON.parse((await foyer.runCli('workspace info nope --json')).stderr).error.code).toBe('no_such_workspace');
});

test('ids, roles and keys are trimmed, and roles ignore case', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.runCliJson(['identity', 'assign', ' Telegram:1 ', '--workspace', ' acme ', '--role', ' ADMIN ']);
  await foyer.runCliJson(['identity', 'set', 'telegram:1', '--key', ' Language ', '--value', 'KO']);
  expect(await foyer.runCliJson('identity info telegram:1')).toMatchObject([{ role: 'admin', language: 'ko' }]);
  await foyer.say('telegram:1', '/new');
  expect(await foyer.runCliJson('audit --actor Telegram:1')).toHaveLength(1);
});

test('tables are paginated by default, and JSON only with --page', async () => {
  const foyer = await startHarness();
  const rows = Array.from({ length: 60 }, (_, index) => `telegram:${index + 1},member`);
  foyer.deployment.write('m.csv', ['user_id,role', ...rows].join('\n'));
  await foyer.runCliJson('identity import m.csv --workspace default');
  expect((await foyer.runCli('identity list')).stdout).toMatch(
    /^USER +NAME.*\n(.*\n){50}There is more: add --page 2\n$/,
  );
  expect((await foyer.runCli('identity list --page 2')).stdout).toMatch(/^USER.*\n(.*\n){10}$/);
  expect((await foyer.runCli('identity list --page 3')).stdout).toContain('past the end');
  expect(await foyer.runCliJson('identity list')).toHaveLength(60);
  expect(await foyer.runCliJson('identity list --page 2')).toHaveLength(10);
});

test('an invalid command prints its fix to standard error and changes nothing', async () => {
  const foyer = await startTwoTenantFixture();
  const adviceByCommand = {
    'identity assign 501 --workspace acme --role admin': 'must start with one of telegram:',
    'identity assign telegram:1 --workspace acm --role admin': 'foyer workspace list',
    'identity assign telegram:1 --workspace acme --role boss': 'guest, member, admin, owner',
    [`identity erase ${MEMBER}`]: 'add --confirm',
    'workspace delete acme': 'add --confirm',
    'workspace delete default --confirm': 'cannot be deleted',
    'workspace create acme': 'already taken',
    'workspace bind acme telegram:100': 'which is negative',
    'workspace config acme --set default_model=m2 --set sytem_prompt=x': 'did you mean "system_prompt"',
    'workspace config acme --set nope=1': 'unknown key "nope". The keys here are: ',
    'usage --csv --json': 'not both',
    'workspace config acme --set openai_api_key=x': 'foyer secret set acme NAME',
    'secret set acme KEY': 'standard input',
    'secret set acme KEY value': 'standard input',
    'audit --since yesterday': 'like 2027-01-31',
  };
  const readState = async () => [
    await foyer.runCliJson('identity list'),
    await foyer.runCliJson('workspace info acme'),
  ];
  const before = await readState();
  for (const [command, advice] of Object.entries(adviceByCommand)) {
    expect(await foyer.runCli(command), command).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining(advice),
    });
  }
  expect(await readState()).toEqual(before);
});

test('with the memory store, chat works and management commands refuse and say why', async () => {
  const foyer = await startHarness({ config: { identity: { profiles: { backend: 'memory' } } } });
  expect(await foyer.say(MEMBER, 'hi')).toBe('You said: hi');
  for (const command of ['identity list', 'workspace create acme', 'secret list default', 'audit']) {
    expect(await foyer.runCli(command)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('inside the server'),
    });
  }
});

test.each([
  ['workspace frob', "unknown command 'frob'"],
  ['workspace', 'a command is missing'],
  ['workspace info', "missing required argument 'workspace'"],
  ['identity list --nope', "unknown option '--nope'"],
  ['queue retry x', 'must be a whole number'],
])('with --json, the usage error of "%s" is printed as JSON', async (command, reason) => {
  const { code, stdout, stderr } = await (await startHarness()).runCli(`${command} --json`);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(JSON.parse(stderr)).toEqual({ error: { code: 'bad_usage', message: expect.stringContaining(reason) } });
});

test('deleting a workspace that the file declares says which account is silent, and which tables to remove', async () => {
  const channels = { 'acme-bot': createScriptedAccount('a', { workspace: 'acme' }) };
  const foyer = await startHarness({ config: { channels, workspaces: { acme: {} } } });
  expect((await foyer.runCli('workspace delete acme --confirm')).stdout).toMatch(
    /account acme-bot .* stays silent.*Remove \[workspaces\.acme\] and \[channels\.acme-bot\]/s,
  );
});

test('the usage table gives the period, names and a total', async () => {
  const foyer = await startTwoTenantFixture({ config: { prices: { m1: { input: 1000, output: 1000 } } } });
  foyer.model.respond = () => ({ text: 'ok', usage: { inputTokens: 100, outputTokens: 10 } });
  for (const user of [ADMIN, MEMBER, OTHER_TENANT_OWNER]) await foyer.say(user, 'hi');
  await foyer.runCliJson('workspace delete beta --confirm');
  const readUsageLines = async (flags) =>
    (await foyer.runCli(`usage ${flags}`)).stdout.replace(/ {2,}/g, '|').trimEnd().split('\n');
  const [period, headings, ...rows] = await readUsageLines('--by user');
  expect([period, headings]).toEqual(['Period: all time', 'WORKSPACE|USER|NAME|CALLS|INPUT|OUTPUT|USD|NOTES']);
  expect(rows.pop()).toBe('TOTAL|3|300|30|0.3300');
  expect(rows.sort()).toEqual([
    `acme|${ADMIN}|Person 7002|1|100|10|0.1100`,
    `acme|${MEMBER}|Person 7003|1|100|10|0.1100`,
    `beta (deleted)|${OTHER_TENANT_OWNER}|-|1|100|10|0.1100`,
  ]);
  expect(await readUsageLines('--month 2020-02')).toEqual(['Period: 2020-02 (UTC)', 'No model calls match.']);
  expect(await readUsageLines('--since 2020-01-01 --until 2999-01-01 --by model')).toContain(
    'Period: from 2020-01-01, before 2999-01-01',
  );
});
