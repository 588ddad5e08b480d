import { expect, test } from 'vitest';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { MEMBER, startTwoTenantFixture, UNREGISTERED_USER } from '../../helpers/two-tenants.ts';

const [OWNER_ID, ADMIN_ID, MEMBER_ID, UNREGISTERED_ID] = [7001, 7002, 7003, 7006];
const [GROUP_ID, SUPERGROUP_ID] = [-4550001, -1004550009];

/** The two-tenant fixture on the real Telegram adapter. `sendAndWait` resolves to the next message in the chat. */
async function startTelegramFixture() {
  const server = await registerCleanup(TelegramServer.start());
  const bot = server.bot();
  const channels = { telegram: { bot_token: bot.token, api_url: server.url, streaming: false } };
  const foyer = await startTwoTenantFixture({ config: { channels, delivery: { pace: false } } });
  async function waitForMessage(chat, action) {
    const before = bot.messagesIn(chat).length;
    action();
    await expect.poll(() => bot.messagesIn(chat).length).toBeGreaterThan(before);
    await foyer.idle();
    return bot.messagesIn(chat).at(-1);
  }
  const sendAndWait = (user, text, chat = user) => waitForMessage(chat, () => bot.say(user, text, { chat }));
  return { foyer, bot, waitForMessage, sendAndWait };
}

test("an invite's deep link joins", async () => {
  const { foyer, sendAndWait } = await startTelegramFixture();
  const [, payload] = /https:\/\/t\.me\/foyer_bot\?start=(\S+)/.exec(
    (await sendAndWait(ADMIN_ID, '/invite guest')).text,
  );
  expect((await sendAndWait(UNREGISTERED_ID, `/start ${payload}`)).text).toContain('workspace acme, as Guest');
  expect(await foyer.runCliJson(`identity info ${UNREGISTERED_USER}`)).toMatchObject([{ workspace_id: 'acme' }]);
});

test('/export sends a file, and /erase waits for its button', async () => {
  const { foyer, bot, waitForMessage, sendAndWait } = await startTelegramFixture();
  await sendAndWait(MEMBER_ID, 'MARKER');
  await sendAndWait(MEMBER_ID, '/export');
  const { file } = bot.sent.find((message) => message.file);
  expect(JSON.stringify(file)).toContain('foyer-export.json');
  expect(Object.values(file).map((part) => Buffer.from(part).toString())).toContainEqual(
    expect.stringContaining('MARKER'),
  );
  const question = await sendAndWait(MEMBER_ID, '/erase');
  expect(await foyer.runCliJson(`identity info ${MEMBER}`)).toHaveLength(1);
  expect((await waitForMessage(MEMBER_ID, () => bot.press(MEMBER_ID, question, 'Confirm'))).text).toContain(
    'is erased',
  );
  expect((await foyer.runCli(`identity info ${MEMBER}`)).stderr).toContain('no such user');
});

test("/bind needs the workspace's Owner, whom Telegram reports as the chat's admin", async () => {
  const { bot, sendAndWait } = await startTelegramFixture();
  bot.admins.set(SUPERGROUP_ID, [ADMIN_ID]);
  expect((await sendAndWait(ADMIN_ID, '/bind@foyer_bot acme', SUPERGROUP_ID)).text).toContain('needs the Owner role');
  expect((await sendAndWait(OWNER_ID, '/bind@foyer_bot acme', SUPERGROUP_ID)).text).toContain('does not confirm');
  bot.admins.set(SUPERGROUP_ID, [OWNER_ID]);
  expect((await sendAndWait(OWNER_ID, '/bind@foyer_bot acme', SUPERGROUP_ID)).text).toContain(
    'now belongs to the workspace acme',
  );
  expect((await sendAndWait(OWNER_ID, '/help@foyer_bot', SUPERGROUP_ID)).text).toContain('/unbind@foyer_bot');
});

const sendMigrateTo = (bot) => bot.say(OWNER_ID, '', { chat: GROUP_ID, fields: { migrate_to_chat_id: SUPERGROUP_ID } });
const sendMigrateFrom = (bot) =>
  bot.say(OWNER_ID, '', { chat: SUPERGROUP_ID, fields: { migrate_from_chat_id: GROUP_ID } });

test.each([
  ['the old chat reports first', (bot) => [sendMigrateTo(bot), sendMigrateFrom(bot)]],
  ['the new chat reports first', (bot) => [sendMigrateFrom(bot), sendMigrateTo(bot)]],
  [
    'a send fails, and is retried in the new chat',
    (bot, waitForMessage) => {
      bot.fail('sendMessage', { status: 400, migrateTo: SUPERGROUP_ID });
      return waitForMessage(SUPERGROUP_ID, () => bot.say(MEMBER_ID, '@foyer_bot again', { chat: GROUP_ID }));
    },
  ],
])('a group that becomes a supergroup keeps its binding, history and memories when %s', async (_how, migrate) => {
  const { foyer, bot, waitForMessage, sendAndWait } = await startTelegramFixture();
  await foyer.runCliJson(`workspace bind acme telegram:${GROUP_ID}`);
  await sendAndWait(MEMBER_ID, '@foyer_bot MARKER', GROUP_ID);
  await sendAndWait(MEMBER_ID, '/remember@foyer_bot the MEMORY', GROUP_ID);
  await migrate(bot, waitForMessage);
  await sendAndWait(MEMBER_ID, '@foyer_bot and now?', SUPERGROUP_ID);
  expect(foyer.model.requests.at(-1).raw).toMatch(/MARKER.*and now/);
  await waitForMessage(MEMBER_ID, () => bot.say(MEMBER_ID, '/memories@foyer_bot', { chat: SUPERGROUP_ID }));
  expect(bot.textsIn(MEMBER_ID).at(-1)).toContain('the MEMORY');
  expect(await foyer.runCliJson('workspace info acme')).toMatchObject({
    places: [{ place: `telegram:${SUPERGROUP_ID}` }],
  });
  expect(await foyer.runCliJson('audit --action place.move')).toMatchObject([{ workspace_id: 'acme' }]);
  expect(await foyer.runCliJson('identity list --workspace default')).toEqual([]);
});
