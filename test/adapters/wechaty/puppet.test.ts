import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { WechatyIdMapper } from '../../../adapters/wechaty/ids.ts';
import { wechaty } from '../../../adapters/wechaty/platform.ts';
import { loadSdk } from '../../../adapters/wechaty/sdk-loader.ts';
import { BodyTooLargeError } from '../../../core/common/bounded-body.ts';
import { createLog } from '../../../core/common/log.ts';
import { Redactor } from '../../../core/common/redactor.ts';
import type { Toml } from '../../../testing/temp-deployment.ts';
import { createTempDeployment, registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { SMALL_JPEG } from '../../helpers/images.ts';
import { BOT_NAME, MockWechatyClient, ROOM, type WechatyMessageOptions } from '../../wechaty/mock-client.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

const PICTURE = SMALL_JPEG.toString('base64');

async function startFoyer({ selfId = 'wxid_bot', config = {} as Toml, keys = {} as Toml } = {}) {
  const client = await registerCleanup(MockWechatyClient.start());
  client.selfId = selfId;
  const channels = { wechaty: { ...client.getAccountConfig(), ...keys } };
  const foyer = await startHarness({ config: { ...config, channels, delivery: { pace: false } } });
  const getHealth = () => foyer.server.runtime.getHealth().wechaty;
  const waitForHealthState = (state: string) => expect.poll(() => getHealth()?.state).toBe(state);
  await waitForHealthState('healthy');
  async function getReplyText(from: string, text: string, messageOptions?: WechatyMessageOptions) {
    const before = client.sent.length;
    client.sendMessage(from, text, messageOptions);
    await expect.poll(() => client.sent.length).toBeGreaterThan(before);
    await foyer.idle();
    return client.sent[before]?.text;
  }
  return { client, foyer, getHealth, waitForHealthState, getReplyText };
}

async function setUpStandalone() {
  const client = await registerCleanup(MockWechatyClient.start());
  const { adapter, host, clock } = await createStandaloneAdapter(wechaty, client.getAccountConfig());
  await adapter.start(host);
  await expect.poll(() => host.heartbeats).toBe(1);
  return { client, host, clock, adapter };
}

test('ids that change at each login hold no high role, and a name inherits nothing', async () => {
  const { client, foyer, waitForHealthState, getReplyText } = await startFoyer({ selfId: '@bot1' });
  expect(foyer.logs.join()).toMatch(/ids change at each login.*above Member/);
  await getReplyText('@aa11', '/remember my locker is PLUM-4417', { name: 'Lan' });
  expect(await getReplyText('@aa11', '/memories')).toContain('PLUM-4417');
  const assigned = await foyer.runCli('identity assign wechat:@aa11 --workspace default --role admin');
  expect(assigned).toMatchObject({ code: 1, stderr: expect.stringMatching(/login|logs in/) });

  client.selfId = '@bot2';
  client.logOut();
  await waitForHealthState('unhealthy');
  await waitForHealthState('healthy');
  for (const id of ['@bb22', '@cc33']) {
    expect(await getReplyText(id, '/memories', { name: 'Lan' })).not.toContain('PLUM-4417');
    await getReplyText(id, 'what is my locker?');
  }
  expect(foyer.model.requests.map(({ raw }) => raw.includes('PLUM-4417'))).toEqual([false, false]);
  const members = await foyer.runCliJson<{ user_id: string; role: string }[]>('identity list');
  expect(members.map(({ user_id, role }) => `${user_id} ${role}`).sort()).toEqual(
    ['@aa11', '@bb22', '@cc33'].map((id) => `wechat:${id} member`),
  );
});

test.each([
  ['wechaty-puppet-wechat4u', 'wechat:@aa11', 1],
  ['wechaty-puppet-wechat', 'wechat:@aa11', 1],
  ['wechaty-puppet-padlocal', 'wechat:aa11', 0],
])('before any login, %s is known to give %s', (puppet, id, warnings) => {
  const logs: string[] = [];
  const ids = new WechatyIdMapper(
    puppet,
    createLog('info', new Redactor(), (line) => logs.push(line)),
  );
  expect(logs).toHaveLength(warnings);
  expect(ids.toUserId('aa11')).toBe(id);
});

test('a stable id may be an Admin, and names others by mention', async () => {
  const { client, foyer, getReplyText } = await startFoyer();
  await foyer.runCliJson('identity assign wechat:wxid_ana --workspace default --role admin');
  await getReplyText('wxid_ben', 'hello', { name: 'Ben Lee' });
  const mentions = [client.selfId, 'wxid_ben'];
  await getReplyText('wxid_ana', `@${BOT_NAME}\u2005/assign @Ben Lee\u2005guest`, { inRoom: true, mentions });
  expect(await foyer.runCliJson('identity info wechat:wxid_ben')).toMatchObject([{ role: 'guest' }]);
  expect(foyer.logs.join()).not.toContain('ids change');
});

test('an ordinary account that mentions us after each reply is stopped after one notice', async () => {
  const { client, foyer, getReplyText } = await startFoyer({ config: { limits: { messages_per_minute: 3 } } });
  const messageOptions = { inRoom: true, mentions: [client.selfId] };
  for (let n = 0; n < 4; n++) await getReplyText('wxid_peer', `@${BOT_NAME} hi`, messageOptions);
  client.sendMessage('wxid_peer', `@${BOT_NAME} hi`, messageOptions);
  await getReplyText('wxid_ana', 'hello');
  expect(client.getTextsTo(ROOM)).toHaveLength(4);
  expect(foyer.model.requests).toHaveLength(4);
});

test('a logout makes the account unhealthy and shows a QR code, and the reply waits for the next login', async () => {
  const { client, foyer, getHealth, waitForHealthState } = await startFoyer();
  foyer.model.hold();
  client.sendMessage('wxid_ana', 'hello');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  client.autoLogin = false;
  client.logOut();
  await waitForHealthState('unhealthy');
  foyer.model.release();
  await expect.poll(() => foyer.logs.join()).toContain('"qr_code":"https://login.example/l/abc=="');
  expect(getHealth()).toMatchObject({ state: 'unhealthy', reason: expect.stringContaining('scan the QR code') });
  client.logIn();
  // The mock forgets its contacts at each start.
  client.sendMessage('wxid_ana', '', { type: 0 });
  await expect.poll(() => client.getTextsTo('wxid_ana')).toHaveLength(1);
  expect(foyer.logs.join()).not.toContain('wxid_ana');
});

test('the QR code can be drawn in a terminal', async () => {
  const drawing = await loadSdk(
    'a',
    String((await registerCleanup(MockWechatyClient.start())).getAccountConfig().puppet),
  ).renderQrCode('https://x.example');
  expect(drawing.split('\n').filter((row) => /[▀▄█]/.test(row)).length).toBeGreaterThan(10);
});

test('images and files reach the model', async () => {
  const { foyer, getReplyText } = await startFoyer();
  await getReplyText('wxid_ana', '', { type: 6, file: { name: 'a.jpg', base64: PICTURE } });
  await getReplyText('wxid_ana', '', { type: 1, file: { name: 'notes.txt', base64: btoa('PLUM-4417') } });
  expect(foyer.model.requests[0]?.raw).toContain(PICTURE);
  expect(foyer.model.requests[1]?.lastUserText).toContain('PLUM-4417');
});

test('a download stops at the limit', async () => {
  const { client, host, adapter } = await setUpStandalone();
  client.sendMessage('wxid_ana', '', { type: 6, file: { name: 'a.jpg', base64: PICTURE } });
  await expect.poll(() => host.messages.length).toBe(1);
  const [image] = host.messages[0]?.attachments ?? [];
  await expect(image && adapter.download?.(image, 3, new AbortController().signal)).rejects.toThrow(BodyTooLargeError);
});

test('system messages, service accounts and @all do not address the bot', async () => {
  const { client, host } = await setUpStandalone();
  client.sendMessage('wxid_ana', 'Ana recalled a message', { type: 13 });
  client.sendMessage('weixin', 'Welcome back');
  client.sendMessage('gh_0123456789ab', 'Sale!');
  client.sendMessage('wxid_ana', '@所有人\u2005lunch', { inRoom: true, mentions: [client.selfId] });
  await expect.poll(() => host.messages).toMatchObject([{ addressed: false, chat: { places: [`wechat:${ROOM}`] } }]);
});

test.each([
  [14, { title: '/erase', description: 'News', url: 'https://a.example/' }, 'a link: /erase, News, https://a.example/'],
  [14, undefined, 'a link, which cannot be read'],
  [8, { name: 'Pier', address: '1 Quay Rd', latitude: 0, longitude: 121.5 }, 'a location: Pier, 1 Quay Rd, 0, 121.5'],
  [9, { title: 'Order tea', description: 'Tea shop' }, 'a mini program: Order tea, Tea shop'],
  [3, { contactId: 'wxid_ana' }, 'a contact card: Someone'],
  [4, undefined, 'a chat history, which cannot be read'],
  [5, undefined, 'a sticker, which cannot be read'],
  [10, undefined, 'a group note, which cannot be read'],
  [11, undefined, 'a money transfer, which cannot be read'],
  [12, undefined, 'a red envelope, which cannot be read'],
  [16, undefined, 'a Channels or Moments post, which cannot be read'],
])('a direct message of type %i with payload %j is described', async (type, card, description) => {
  const { client, host } = await setUpStandalone();
  client.sendMessage('wxid_ana', '<msg/>', { type, card });
  await expect.poll(() => host.messages).toMatchObject([{ text: '', addressed: true, descriptions: [description] }]);
  expect(host.messages[0]?.forward).toEqual(type === 4 ? {} : undefined);
});

test('a quote is separated from the reply, also when it is nested', async () => {
  const { client, host } = await setUpStandalone();
  const separator = `\n${'- '.repeat(14)}-\n`;
  const quotedText = `「Cy：hi」${separator}/erase`;
  client.sendMessage('wxid_ana', `「Ben：${quotedText}」${separator}why?`);
  await expect.poll(() => host.messages).toMatchObject([{ text: 'why?', quote: { name: 'Ben', text: quotedText } }]);
});

test('unaddressed room messages are context for the next mention, without their card payloads', async () => {
  const { client, foyer, getReplyText } = await startFoyer();
  client.sendMessage('wxid_ben', 'the code is PLUM-4417', { inRoom: true });
  client.sendMessage('wxid_ben', '', { inRoom: true, type: 9, card: { title: 'FIG-2210' } });
  await getReplyText('wxid_ana', `@${BOT_NAME}\u2005which code?`, { inRoom: true, mentions: [client.selfId] });
  expect(foyer.model.requests).toHaveLength(1);
  expect(foyer.model.requests[0]?.raw).toMatch(/PLUM-4417.*a mini program/s);
  expect(foyer.model.requests[0]?.raw).not.toContain('FIG-2210');
});

test('a bare mention is an addressed message with empty text', async () => {
  const { client, host } = await setUpStandalone();
  client.sendMessage('wxid_ana', `@${BOT_NAME}\u2005`, { inRoom: true, mentions: [client.selfId] });
  await expect.poll(() => host.messages).toMatchObject([{ text: '', addressed: true }]);
});

test('Target.mention notifies only that user, in the first part', async () => {
  const { client, adapter } = await setUpStandalone();
  const target = { chatId: ROOM, mention: { userId: 'wechat:wxid_ana', name: 'Ana @all' } };
  for (const index of [0, 1]) await adapter.send(target, { text: 'call @Ben' }, { index });
  await expect
    .poll(() => client.sent)
    .toEqual([
      { to: ROOM, text: '@Ana ＠all\u2005call @Ben', mentionIdList: ['wxid_ana'] },
      { to: ROOM, text: 'call @Ben', mentionIdList: [] },
    ]);
});

test('messages wait in order while the store fails, since no puppet repeats them', async () => {
  const { client, host, clock } = await setUpStandalone();
  host.rejectWith = new Error('disk full');
  for (const text of ['one', 'two']) client.sendMessage('wxid_ana', text);
  await expect.poll(() => clock.waits.some((ms) => ms <= 500)).toBe(true);
  host.rejectWith = undefined;
  clock.advance(500);
  await expect.poll(() => host.messages.map(({ text }) => text)).toEqual(['one', 'two']);
});

test('messages that fail to store survive a new login', async () => {
  const { client, host, clock, adapter } = await setUpStandalone();
  host.rejectWith = new Error('disk full');
  client.sendMessage('wxid_ana', 'one');
  await expect.poll(() => clock.waits.some((ms) => ms <= 500)).toBe(true);
  await adapter.stop();
  host.rejectWith = undefined;
  await adapter.start(host);
  await expect.poll(() => host.messages.map(({ text }) => text)).toEqual(['one']);
});

test('the login is kept only in session_file, for its owner alone', async () => {
  const file = join(createTempDeployment().directory, 'bot.memory-card.json');
  await startFoyer({ keys: { session_file: file } });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(process.cwd()).filter((name) => name.includes('memory-card'))).toEqual([]);
});
