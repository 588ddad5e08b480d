import { expect, test } from 'vitest';
import {
  GROUP,
  inspectDatabase,
  MEMBER,
  OWNER,
  runAsOperator,
  runAsUser,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const createNames = (count) => Array.from({ length: count }, (_, index) => `name${index}`);

test('at 200 secrets, only replacing a secret is allowed', async () => {
  const foyer = await startTwoTenantFixture();
  const setSecret = (name) => runAsOperator(foyer, 'secret.set', { workspace: 'acme', name, value: 'hush-hush' });
  await Promise.all(createNames(200).map(setSecret));
  await expect(setSecret('another')).rejects.toThrow('200 secrets');
  expect(await setSecret('NAME7')).toMatchObject({ name: 'NAME7' });
});

test('at 2,000 bindings, only the operator can add one', async () => {
  const foyer = await startTwoTenantFixture();
  const { tag } = await runAsOperator(foyer, 'workspace.info', { workspace: 'acme' });
  const rows = createNames(2000).map((name) => `('${tag}', '${name}', '', 'e')`);
  inspectDatabase(foyer).exec(`insert into bindings (tenant, place, account, epoch) values ${rows}`);
  const input = { workspace: 'acme', place: GROUP };
  const { refusal } = await runAsUser(foyer, OWNER, 'acme', 'workspace.bind', input, { administeredScopeIds: [GROUP] });
  expect(refusal.message).toContain('2000 bound groups');
  expect(await runAsOperator(foyer, 'workspace.bind', input)).toMatchObject({ place: GROUP });
});

test('a profile takes at most 16 KiB', async () => {
  const foyer = await startTwoTenantFixture();
  const setPreference = (key) => foyer.say(MEMBER, `/set ${key} ${'한'.repeat(1000)}`);
  for (const key of createNames(5)) expect(await setPreference(key)).not.toContain('16384');
  expect(await setPreference('another')).toContain('16384 bytes');
});

test('an Owner changes at most 100 settings in one call', async () => {
  const foyer = await startTwoTenantFixture();
  const set = Object.fromEntries(createNames(101).map((name) => [`security.tool_policy.tools.${name}`, 'deny']));
  const { refusal } = await runAsUser(foyer, OWNER, 'acme', 'workspace.config', { workspace: 'acme', set });
  expect(refusal.message).toContain('at most 100 keys');
});
