import { describe, expect, test } from 'vitest';
import { wechat } from '../../../adapters/wechat/platform.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import type { SignedCallback, WechatAccount } from '../../../testing/wechat/account.ts';
import { WechatServer } from '../../../testing/wechat/server.ts';
import { computeSignature, encrypt, toXml } from '../../../testing/wechat/wire.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { SMALL_JPEG } from '../../helpers/images.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';
import { LAN, startFoyer } from './setup.ts';

const PICTURE = SMALL_JPEG;

function createHandshake(account: WechatAccount, token = account.token) {
  const [timestamp, nonce] = [String(account.seconds), '77'];
  return { query: { signature: computeSignature(token, timestamp, nonce), timestamp, nonce, echostr: '<b>4417' } };
}

test('the handshake is echoed, as plain text, only when it is signed', async () => {
  const { account } = await startFoyer();
  const right = await account.request(createHandshake(account));
  expect(await right.text()).toBe('<b>4417');
  expect(right.headers.get('content-type')).toBe('text/plain; charset=utf-8');
  const wrong = await account.request(createHandshake(account, 'guess'));
  expect(wrong.status).toBe(401);
  expect(await wrong.text()).toBe('');
});

test('an unauthenticated callback registers no user, and the cause is logged once', async () => {
  const { account, foyer, clock, expectNothingHappened } = await startFoyer();
  const old = account.compose(LAN, 'hello');
  clock.advance(6 * 60_000);
  const xml = account.compose(LAN, 'hello');
  const good = account.sign(xml);
  const { timestamp = '', nonce = '' } = good.query;
  const signCiphertext = (Encrypt: string): SignedCallback => ({
    query: { timestamp, nonce, msg_signature: computeSignature(account.token, timestamp, nonce, Encrypt) },
    body: toXml({ Encrypt }),
  });
  const flawed: Record<string, SignedCallback> = {
    unsigned: { query: {}, body: good.body },
    'wrong token': account.sign(xml, { token: 'guess' }),
    stale: account.sign(xml, { seconds: account.seconds - 301 }),
    'from the future': account.sign(xml, { seconds: account.seconds + 302 }),
    'an old message under a new signature': account.sign(old),
    'another AppID': account.sign(xml, { appId: 'wxother' }),
    'plaintext under a right signature': { query: good.query, body: xml },
    "another body's signature": { query: good.query, body: account.sign(xml).body },
    'another key': signCiphertext(encrypt('A'.repeat(43), xml, account.appId)),
    'not ciphertext': signCiphertext('abc'),
  };
  for (const [flaw, signed] of Object.entries(flawed)) {
    expect((await account.request(signed)).status, flaw).toBe(401);
  }
  await expectNothingHappened();
  expect(foyer.logs.filter((line) => line.includes('callback was refused'))).toEqual([
    expect.stringContaining('check token'),
  ]);
  expect(await (await account.request(good)).text()).toBe('success');
});

test('a replayed callback starts no second turn, and does not register an erased person again', async () => {
  const { account, foyer } = await startFoyer();
  const signed = account.sign(account.compose(LAN, 'hello'));
  await account.deliver(signed);
  await foyer.idle();
  await foyer.runCliJson(`identity erase wechat:${LAN} --confirm`);
  await account.deliver(signed);
  await foyer.idle();
  expect(foyer.model.requests).toHaveLength(1);
  expect(await foyer.runCliJson('identity list')).toEqual([]);
});

test('a DOCTYPE is refused and entities stay as written, while a follower may write about both', async () => {
  const { account, foyer, getReplies, expectNothingHappened } = await startFoyer();
  const withEntity = () => account.compose(LAN, 'X').replace('<![CDATA[X]]>', '&who; &lt; &#65;');
  const doctype = '<!DOCTYPE xml [<!ENTITY who "expanded">]>';
  expect((await account.request(account.sign(doctype + withEntity()))).status).toBe(400);
  const good = account.sign(withEntity());
  expect((await account.request({ ...good, body: doctype + good.body })).status).toBe(401);
  expect((await account.request({ ...good, body: '<![CDATA['.repeat(20_000) })).status).toBe(401);
  expect((await account.request({ ...good, body: ' '.repeat(300_000) })).status).toBe(413);
  await expectNothingHappened();

  await account.deliver(good);
  const texts = [`${doctype} ]]> &amp; </Content>`, '007', 'true'];
  for (const text of texts) await getReplies(text);
  expect(foyer.model.requests.map(({ lastUserText }) => lastUserText)).toEqual(['&who; &lt; &#65;', ...texts]);
});

describe('plaintext mode', () => {
  test('must be asked for, and cannot be mixed with a key', async () => {
    const account = { app_id: 'wx1', app_secret: 'secret', token: 'token', api_url: 'http://127.0.0.1:1' };
    const start = (keys: object) => startHarness({ config: { channels: { wechat: { ...account, ...keys } } } });
    await expect(start({})).rejects.toThrow(/encoding_aes_key: is required.*does not cover.*plaintext = true/);
    await expect(start({ plaintext: true, encoding_aes_key: 'A'.repeat(43) })).rejects.toThrow(/remove one/);
    await expect(start({ encoding_aes_key: 'short' })).rejects.toThrow(/43 characters/);
  });

  test("a message's or a handshake's signature is useless for another body, even after a restart", async () => {
    const { account, foyer, clock, waitUntilHealthy } = await startFoyer({ plaintext: true });
    const signed = account.sign(account.compose(LAN, 'hello'));
    await account.deliver(signed);
    await account.deliver(signed);
    await account.request(createHandshake(account));
    const body = account.compose('oForged', 'hello');
    const forge = () =>
      Promise.all([signed, createHandshake(account)].map(({ query }) => account.request({ query, body })));
    expect((await forge()).map(({ status }) => status)).toEqual([401, 401]);
    await foyer.idle();
    clock.advance(1000);
    await foyer.restart();
    await waitUntilHealthy();
    expect((await account.request({ query: signed.query, body })).status).toBe(401);
    expect(await foyer.runCliJson('identity list')).toMatchObject([{ user_id: `wechat:${LAN}` }]);
    expect(account.textsTo(LAN)).toEqual(['re hello']);
  });
});

describe('storing', () => {
  async function setUpStandalone() {
    const clock = new ManualClock();
    const account = (await registerCleanup(WechatServer.start(clock))).account();
    const { adapter, host } = await createStandaloneAdapter(wechat, account.config, { clock });
    await adapter.start(host);
    account.callback = async (request) => adapter.webhook?.(request) ?? Response.error();
    return { clock, account, adapter, host, post: () => account.request(account.sign(account.compose(LAN, 'hi'))) };
  }

  test('ids that are equal as numbers stay apart', async () => {
    const { host, post } = await setUpStandalone();
    await post();
    await post();
    expect(host.messages.map(({ messageId }) => messageId)).toEqual(['7000000000000000001', '7000000000000000002']);
  });

  test('a callback gets 503 if storing fails or times out', async () => {
    const { clock, host, post } = await setUpStandalone();
    host.rejectWith = new Error('disk full');
    expect((await post()).status).toBe(503);
    host.beforeStoring = () => new Promise(() => {});
    const response = post();
    await expect.poll(() => clock.waits).toContain(4000);
    clock.advance(4000);
    expect((await response).status).toBe(503);
  });

  test('messages are still stored while the account waits to reconnect', async () => {
    const { adapter, host, post } = await setUpStandalone();
    await adapter.stop();
    expect(await (await post()).text()).toBe('success');
    expect(host.messages).toHaveLength(1);
  });
});

describe('what followers send', () => {
  test('following is /start, and other events are only acknowledged', async () => {
    const { foyer, getReplies, expectNothingHappened } = await startFoyer();
    expect(await getReplies({ MsgType: 'event', Event: 'unsubscribe' })).toEqual([]);
    await expectNothingHappened();
    expect((await getReplies({ MsgType: 'event', Event: 'subscribe' })).join()).toContain('/help');
    expect(foyer.model.requests).toEqual([]);
  });

  test('Recognition is a transcript, never a command', async () => {
    const { foyer, getReplies } = await startFoyer();
    await getReplies({ MsgType: 'voice', MediaId: 'v1', Recognition: '/whoami' });
    expect(foyer.model.requests[0]?.lastUserText).toContain('/whoami');
    expect((await getReplies({ MsgType: 'voice', MediaId: 'v2', Recognition: '' })).join()).toMatch(
      /voice|audio|listen/i,
    );
  });

  test.each([
    [
      { MsgType: 'link', Title: '/erase', Description: 'News', Url: 'https://a.example/' },
      'a link: /erase, News, https://a.example/',
    ],
    [{ MsgType: 'location', Location_X: '31.2', Location_Y: '121.5', Label: '外滩' }, 'a location: 外滩, 31.2, 121.5'],
    [{ MsgType: 'miniprogrampage', Title: 'Order tea' }, 'a mini program: Order tea'],
    [
      { MsgType: 'text', Content: '【收到不支持的消息类型，暂无法显示】' },
      'a sticker or other message, which cannot be read',
    ],
    [{ MsgType: 'hologram' }, 'a message of type hologram, which cannot be read'],
  ])('%j is described to the model', async (fields, description) => {
    const { getReplies } = await startFoyer();
    expect(await getReplies(fields)).toEqual([expect.stringContaining(description)]);
  });

  test.each([true, false])('an image reaches the model (media API allowed: %s)', async (verified) => {
    const { account, foyer, getReplies } = await startFoyer({ verified });
    account.media.set('p1', PICTURE);
    await getReplies({ MsgType: 'image', MediaId: 'p1', PicUrl: 'http://mmbiz.qpic.cn/mmbiz_jpg/p1/0' });
    expect(foyer.model.requests[0]?.raw).toContain(PICTURE.toString('base64'));
  });

  test("a picture address on any other host than WeChat's is not fetched", async () => {
    const { account, server, getReplies } = await startFoyer({ verified: false });
    account.media.set('p1', PICTURE);
    const shown = await getReplies({
      MsgType: 'image',
      MediaId: 'p1',
      PicUrl: `${account.config.api_url}/mmbiz_jpg/p1/0`,
    });
    expect(shown.join()).toContain('"image"');
    expect(server.calls.filter((path) => path.includes('mmbiz'))).toEqual([]);
  });
});
