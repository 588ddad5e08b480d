import { expect, onTestFinished, test } from 'vitest';
import { TestBot } from '../../../testing/test-bot.ts';
import {
  ADMIN,
  GROUP,
  GUEST,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../../helpers/two-tenants.ts';

test("/start and a bare mention get the default welcome in the user's language, with no model call", async () => {
  const foyer = await startTwoTenantFixture();
  await runAsOperator(foyer, 'workspace.bind', { workspace: 'acme', place: GROUP });
  expect(await foyer.say(UNREGISTERED_USER, '/start')).toMatch(/^Hello! Write to me.*\/help/);
  expect(await foyer.say(GUEST, '/start promo_spring', { person: { language: 'ko' } })).toContain('안녕하세요');
  expect(await foyer.say(MEMBER, ' ', { group: GROUP })).toMatch(/^Hello! Mention me/);
  expect(foyer.model.requests).toEqual([]);
});

test('an empty group message that does not mention the bot gets no reply', async () => {
  const foyer = await startTwoTenantFixture();
  await runAsOperator(foyer, 'workspace.bind', { workspace: 'acme', place: GROUP });
  expect(await foyer.say(MEMBER, '', { group: GROUP, addressed: false })).toBe('');
});

test("an Owner's welcome_message is filled in for the users of that workspace only", async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(OWNER, '/config welcome_message Hi {{identity.display_name}}, this is ACME.');
  await foyer.say(ADMIN, '/config welcome_message Changed');
  await foyer.say(GUEST, '/whoami');
  expect(await foyer.sendAndCollect(GUEST, '/start', { person: { name: '*Ana*' } })).toMatchObject([
    { text: 'Hi *Ana*, this is ACME.' },
  ]);
  expect(await foyer.say(OTHER_TENANT_OWNER, '/start')).toContain('Hello!');
});

test('a welcome_message with an unknown variable is rejected', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(OWNER, '/config welcome_message Hi {{identity.name}}')).toContain('identity.display_name?');
});

test('a user without access is told how to join, and does not see the welcome_message', async () => {
  const foyer = await startTwoTenantFixture({
    config: { welcome_message: 'MEMBERS ONLY', identity: { first_contact: 'invite' } },
  });
  const reply = await foyer.say(UNREGISTERED_USER, '/start');
  expect(reply).toContain('/join');
  expect(reply).not.toContain('MEMBERS ONLY');
});

test("a program's own start command replaces /start, but not the reply to a bare mention", async () => {
  const bot = await TestBot.start({
    commands: [{ name: 'start', description: 'Start a timer', permission: 'chat', run: (args) => `Timer: ${args}` }],
  });
  onTestFinished(() => bot.close());
  const ana = await bot.user('ana');
  expect(await ana.say('/start 5m')).toBe('Timer: 5m');
  expect(await ana.say('/help')).toContain('/start – Start a timer');
  expect(await ana.say('')).toContain('Hello!');
});
