import { createEmulator } from 'emulate';
import { expect, test } from 'vitest';
import { slack } from '../../../adapters/slack/platform.ts';
import { Deliveries } from '../../../testing/slack/deliveries.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

const TOKEN = 'xoxb-emulated';
const GENERAL = 'C000000001';

test("the Web API calls work against emulate, which was written without Foyer's kit", async () => {
  const seed = { tokens: { [TOKEN]: { login: 'U000000001' } }, slack: { users: [{ name: 'ana' }] } };
  const emulator = await registerCleanup(createEmulator({ service: 'slack', hostname: '127.0.0.1', port: 0, seed }));
  const apiUrl = `${emulator.url}/api`;
  expect(apiUrl).toMatch(/^http:\/\/(localhost|127\.0\.0\.1):/);
  async function call(method, params = {}) {
    const init = { method: 'POST', headers: { authorization: `Bearer ${TOKEN}` }, body: new URLSearchParams(params) };
    return (await fetch(`${apiUrl}/${method}`, init)).json();
  }
  const ana = (await call('users.list')).members.find(({ name }) => name === 'ana');
  await call('conversations.invite', { channel: GENERAL, users: ana.id });
  const { ts } = await call('chat.postMessage', { channel: GENERAL, text: 'the parent' });

  const { adapter, host } = await createStandaloneAdapter(slack, {
    api_url: apiUrl,
    bot_token: TOKEN,
    signing_secret: 's',
  });
  await adapter.start(host);
  const event = {
    type: 'app_mention',
    user: ana.id,
    channel: GENERAL,
    ts: '9.9',
    thread_ts: ts,
    text: '<@U000000001> hi',
  };
  await adapter.webhook(
    new Request(apiUrl, new Deliveries('s').signed('events_api', { type: 'event_callback', event })),
  );
  const [{ sender, chat, quote }] = host.messages;
  expect(sender.id).toBe(`slack:${ana.team_id}:${ana.id}`);
  expect(quote?.text).toBe('the parent');
  expect(chat.shared).toBe(false);
  expect(await adapter.administers(sender.id, chat)).toBe(false);

  const target = { chatId: GENERAL, threadId: ts, direct: false, userId: sender.id };
  const options = { key: 'k', index: 0 };
  const [part] = await adapter.render({ text: '**done** <!here>', format: 'markdown' });
  // It has no streams, so this takes the fallback.
  const replaces = await adapter.preview.update(target, 'do', { key: 'k' });
  await adapter.send(target, part, { ...options, replaces, buttons: [{ label: 'Yes', command: '/confirm a' }] });
  await adapter.send(adapter.privately(target), part, options);
  const { messages } = await call('conversations.replies', { channel: GENERAL, ts });
  expect(messages.map(({ text }) => text)).toEqual(['the parent', '*done* &lt;!here&gt;']);
  expect(messages[1].blocks[1].elements[0].value).toBe('/confirm a');

  await adapter.sendFile(target, { name: 'me.json', mimeType: 'application/json', content: '{"이름":1}' }, options);
  const [file] = (await call('files.list')).files;
  expect(file.channels).not.toContain(GENERAL);
  const content = await adapter.download({ kind: 'document', ref: file.id }, 100, new AbortController().signal);
  expect(String(content)).toBe('{"이름":1}');
});
