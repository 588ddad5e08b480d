import TelegramTestApi from 'telegram-test-api';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../core/common/clock.ts';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { createAdapter, TOKEN } from './setup.ts';

test('converses through telegram-test-api, which has no long polling and no drafts', async () => {
  const emulator = new TelegramTestApi();
  // Its own `start` cannot pick a free port.
  const loopback = await listenOnLoopback(emulator.webServer);
  onTestFinished(() => loopback.close());
  const user = emulator.getClient(TOKEN, { userId: 501, chatId: 501 });
  const { adapter, host } = await createAdapter(loopback.url, {}, { clock: systemClock });
  await adapter.start(host);

  await emulator.addUserMessage(user.makeMessage('hello'));
  await expect.poll(() => host.messages).toMatchObject([{ text: 'hello', sender: { id: 'telegram:501' } }]);

  const target = { chatId: '501', direct: true };
  const replaces = await adapter.preview.update(target, 'Are', { key: 'k' });
  const buttons = [{ label: 'Yes', command: '/confirm a' }];
  await adapter.send(target, { text: 'Are you sure?' }, { key: 'k', index: 0, replaces, buttons });
  expect(emulator.storage.botMessages).toMatchObject([{ message: { text: 'Are you sure?' } }]);

  await emulator.addUserCallback(user.makeCallbackQuery('/confirm a'));
  await expect.poll(() => host.messages[1]?.text).toBe('/confirm a');
  expect(host.failures).toEqual([]);
});
