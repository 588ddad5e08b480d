import { expect, test } from 'vitest';
import { ANA, setUp, setUpConnected } from './setup.ts';

const postCallback = (adapter, init) =>
  adapter.webhook(new Request('http://127.0.0.1/channels/qq', { method: 'POST', ...init }));
const requestValidation = (adapter, event_ts, plain_token) =>
  postCallback(adapter, { body: JSON.stringify({ op: 13, d: { event_ts, plain_token } }) });

test("URL validation returns the signature from Tencent's published example", async () => {
  const { adapter } = await setUp({ webhook: true, app_secret: 'DG5g3B4j9X2KOErG' });
  expect(await (await requestValidation(adapter, '1725442341', 'Arq0D5A61EgUu4OxUvOp')).json()).toEqual({
    plain_token: 'Arq0D5A61EgUu4OxUvOp',
    signature:
      '87befc99c42c651b3aac0278e71ada338433ae26fcb24307bdc5ad38c1adc2d01bcfcadc0842edac85e85205028a1132afe09280305f13aa6909ffc2d652c706',
  });
});

test('URL validation cannot be used to sign an event', async () => {
  const { adapter, bot, host } = await setUpConnected({ webhook: true });
  const { headers, body } = bot.callback(bot.message(ANA, 'hello'));
  const time = headers['x-signature-timestamp'];
  const signed = time + body;
  for (let cut = 0; cut <= signed.length; cut++) {
    expect((await requestValidation(adapter, signed.slice(0, cut), signed.slice(cut))).status).toBe(400);
  }
  const { signature } = await (await requestValidation(adapter, time, 'abc')).json();
  expect(
    (await postCallback(adapter, { headers: { ...headers, 'x-signature-ed25519': signature }, body: 'abc' })).status,
  ).toBe(400);
  expect(host.events).toEqual([]);
});

test('a callback is acknowledged only once it is stored', async () => {
  const { adapter, bot, host, texts } = await setUp({ webhook: true });
  const callback = bot.callback(bot.message(ANA, '你好'));
  expect((await postCallback(adapter, callback)).status).toBe(503);
  await adapter.start(host);
  host.rejectWith = new Error('the disk is full');
  expect((await postCallback(adapter, callback)).status).toBe(503);
  host.rejectWith = undefined;
  expect(await (await postCallback(adapter, callback)).json()).toMatchObject({ op: 12 });
  expect(texts()).toEqual(['你好']);
});

test('invalid requests get an error status, and the warning is logged once', async () => {
  const { adapter, logged } = await setUpConnected({ webhook: true });
  const unsigned = { body: '{"op":0}' };
  const requests = [{ method: 'GET' }, {}, { body: '{' }, { body: ' '.repeat(1024 * 1024 + 1) }, unsigned, unsigned];
  const statuses = [];
  for (const request of requests) statuses.push((await postCallback(adapter, request)).status);
  expect(statuses).toEqual([405, 400, 400, 413, 401, 401]);
  expect(logged).toHaveLength(1);
});
