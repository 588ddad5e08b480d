import { expect, test } from 'vitest';
import { MEMBER, OWNER, runAsOperator, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const getProfile = async (foyer) => (await runAsOperator(foyer, 'identity.info', { user: MEMBER }))[0];

test('/set confirms how it understood a value', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(MEMBER, '/set timezone Seoul')).toContain('Saved timezone: Asia/Seoul');
  expect(await foyer.say(MEMBER, '/set language 中文')).toBe('已保存 language：中文 (zh)');
  expect(await foyer.say(MEMBER, '/set 时区 UTC+8')).toBe('已保存 时区：+08:00');
  expect(await foyer.say(MEMBER, '/set lang en')).toBe('Saved lang: English (en)');
  expect(await getProfile(foyer)).toMatchObject({ language: 'en', timezone: '+08:00', preferences: {} });
});

test('an ambiguous timezone is rejected with its candidates', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(MEMBER, '/set timezone China')).toContain('Choose one of: Asia/Shanghai, Asia/Urumqi');
  expect(await foyer.say(OWNER, '/config timezone United States')).toContain('is ambiguous');
});

test('a misspelled key is rejected with the real key', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(MEMBER, '/set timezon Seoul')).toContain('Did you mean timezone?');
  expect(await foyer.say(OWNER, '/config lang ko')).toContain('Did you mean "language"?');
  await expect(runAsOperator(foyer, 'identity.set', { user: MEMBER, key: 'langauge', value: 'ko' })).rejects.toThrow(
    'Did you mean language?',
  );
  expect(await getProfile(foyer)).toMatchObject({ timezone: 'UTC', language: 'en' });
});

test('a plausible custom key is stored, and the similar key is named', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(MEMBER, '/set zone Seoul')).toContain('Did you mean /set timezone?');
  expect((await getProfile(foyer)).preferences).toEqual({ zone: 'Seoul' });
});

test("the workspace's language and timezone apply to a user who has none", async () => {
  const foyer = await startTwoTenantFixture({ config: { timezone: 'London' } });
  expect(await foyer.say(MEMBER, '/whoami')).toContain('Europe/London');
  await foyer.runCliJson('workspace config acme --set timezone=Seoul --set language=Korean');
  expect(await foyer.say(MEMBER, '/whoami')).toContain('언어: ko\n시간대: Asia/Seoul');
  expect(await getProfile(foyer)).toMatchObject({ language: 'ko', timezone: 'Asia/Seoul' });
  const person = { language: 'en', timezone: 'Europe/Paris' };
  expect(await foyer.say(MEMBER, '/whoami', { person })).toContain('Language: en\nTimezone: Europe/Paris');
});
