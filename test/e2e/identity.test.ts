import { expect, test } from 'vitest';
import { createTelegramDeployment, startTelegramHarness } from '../helpers/telegram-deployment.ts';

const getMessageContents = (request) => request.messages.map(({ content }) => content);

test("an unknown sender becomes a Member, the model gets their name and history and nobody else's, across a restart", async () => {
  const { model, start, ask, runCliJson: cli } = await createTelegramDeployment();
  const [mina, joon] = [
    { id: 501, first_name: 'Mina', last_name: 'Kim', language_code: 'ko' },
    { id: 502, first_name: 'Joon' },
  ];
  model.respond = () => 'Noted';
  const first = await start();
  await ask(mina, 'my locker is PLUM-4417');
  await ask(joon, 'what was said before?');
  expect((await first.sendSignal('SIGTERM')).code).toBe(0);

  await start();
  await ask(mina, 'which locker?');
  await ask(joon, 'and now?');
  const [, joonBefore, minaAfter, joonAfter] = model.requests;
  expect(minaAfter.system).toContain('Mina Kim');
  expect(getMessageContents(minaAfter)).toEqual(['my locker is PLUM-4417', 'Noted', 'which locker?']);
  expect(minaAfter.raw).not.toMatch(/Joon|said before|telegram:50/);
  expect(joonAfter.system).toContain('Joon');
  expect(getMessageContents(joonAfter)).toEqual(['what was said before?', 'Noted', 'and now?']);
  expect(joonBefore.raw + joonAfter.raw).not.toMatch(/PLUM-4417|Mina/);
  expect(await cli('identity list')).toMatchObject([
    { user_id: 'telegram:501', workspace_id: 'default', role: 'member', display_name: 'Mina Kim', language: 'ko' },
    { user_id: 'telegram:502', workspace_id: 'default', role: 'member', display_name: 'Joon' },
  ]);
});

test('the prompt template is filled from the identity, and a name stays text', async () => {
  const system_prompt = '{{identity.display_name}}|{{identity.user_id}}|{{identity.workspace_id}}|{{identity.role}}';
  const { model, ask } = await startTelegramHarness({ config: { system_prompt } });
  await ask({ id: 501, first_name: '{{identity.role}}' }, 'hi');
  expect(model.requests[0].system).toContain('{{identity.role}}|telegram:501|default|member');
});

test('anonymous admins get no identity, and are told to post under their own name', async () => {
  const { foyer, model, ask } = await startTelegramHarness();
  for (const chat of [-1005550001, -1005550002]) {
    const anonymously = { chat, fields: { sender_chat: { id: chat, type: 'supergroup' } } };
    for (const text of ['/set door 4417', '@foyer_bot door code 4417']) {
      expect(await ask({ id: 1087968824, is_bot: true }, text, anonymously)).toMatch(/under your own name/);
    }
  }
  const assign = await foyer.runCli('identity assign telegram:1087968824 --workspace default --role admin');
  expect(assign.code).toBe(1);
  expect(await foyer.runCliJson('identity list')).toEqual([]);
  expect(model.requests).toEqual([]);
});

test('channels get no identity, cannot be removed as one person, and a forward starts no turn', async () => {
  const { foyer, bot, model, ask, settled } = await startTelegramHarness();
  const chat = -1005550001;
  const asChannel = (id) => ({ chat, fields: { sender_chat: { id, type: 'channel', title: 'News' } } });
  await foyer.runCliJson('identity assign telegram:501 --workspace default --role admin');
  const first = bot.say({ id: 136817688, is_bot: true }, '@foyer_bot one', asChannel(-1007770001));
  bot.say({ id: 136817688, is_bot: true }, '@foyer_bot two', asChannel(-1007770002));
  bot.say(777000, '@foyer_bot three', {
    chat,
    fields: { ...asChannel(-1007770001).fields, is_automatic_forward: true },
  });
  await settled();
  expect(bot.textsIn(chat)).toEqual(Array(2).fill(expect.stringMatching(/under your own name/)));

  await ask(501, '/remove', { chat, replyTo: first });
  expect(await foyer.runCliJson('identity list')).toMatchObject([{ user_id: 'telegram:501', role: 'admin' }]);
  const audit = await foyer.runCliJson('audit');
  expect(audit.filter(({ action, outcome }) => /remove/.test(action) && outcome === 'ok')).toEqual([]);
  expect(JSON.stringify(audit)).not.toMatch(/telegram:(136817688|777000)/);
  expect(model.requests).toEqual([]);
});

test.each([0, 1, 2])('five first messages racing an assign leave one Admin (after %i)', async (before) => {
  const { foyer, bot, settled } = await startTelegramHarness();
  const say = (number) => bot.say(777, '@foyer_bot hello', { chat: -100 - number });
  for (let number = 0; number < before; number++) say(number);
  if (before > 1) await settled();
  const assigning = foyer.runCliJson('identity assign telegram:777 --workspace default --role admin');
  if (before === 0) await assigning;
  for (let number = before; number < 5; number++) say(number);
  await assigning;
  await settled();

  expect(bot.sent.filter(({ text }) => text.startsWith('You said'))).toHaveLength(5);
  expect(await foyer.runCliJson('identity list')).toMatchObject([{ user_id: 'telegram:777', role: 'admin' }]);
  const registrations = (await foyer.runCliJson('audit')).filter(({ action }) => action === 'identity.register');
  expect(registrations.length).toBeLessThanOrEqual(1);
});

test('a bot gets no turn or identity, and an account that answers every reply gets one notice', async () => {
  const { foyer, bot, model, settled } = await startTelegramHarness({ config: { limits: { messages_per_minute: 3 } } });
  bot.say({ id: 900, is_bot: true }, '@foyer_bot hello', { chat: -100 });
  await settled();
  expect(bot.sent).toEqual([]);
  expect(await foyer.runCliJson('identity list')).toEqual([]);

  bot.onMessage = () => bot.say(901, '@foyer_bot and you?', { chat: -100 });
  bot.say(901, '@foyer_bot hello', { chat: -100 });
  await expect.poll(() => bot.textsIn(-100).at(-1)).toMatch(/limit of 3 messages a minute/);
  await settled();
  expect(bot.sent).toHaveLength(4);
  expect(model.requests).toHaveLength(3);
});
