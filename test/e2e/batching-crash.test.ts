import { expect, test } from 'vitest';
import { createTelegramDeployment } from '../helpers/telegram-deployment.ts';

test('kills while a batch waits and while it is answered lose and repeat none of its messages', async () => {
  const { bot, model, start, acknowledged } = await createTelegramDeployment({ agent: { batch_messages: true } });
  const firstProcess = await start();
  model.hold();
  bot.say(501, 'running');
  await expect.poll(() => model.requests.length).toBe(1);
  for (const text of ['a', 'b']) bot.say(501, text);
  await acknowledged();
  await firstProcess.sendSignal('SIGKILL');

  const secondProcess = await start();
  bot.say(501, 'c');
  await acknowledged();
  await expect.poll(() => model.requests.length).toBe(2);
  model.release();
  model.hold();
  await expect.poll(() => model.requests.at(-1).lastUserText).toBe('a\nb\nc');
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: running']);
  // A later write is durable, so the record of that send is too.
  bot.say(502, '/whoami');
  await expect.poll(() => bot.textsIn(502)).toHaveLength(1);
  await secondProcess.sendSignal('SIGKILL');

  model.release();
  await start();
  bot.say(501, 'd');
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: running', 'You said: a\nb\nc', 'You said: d']);
});
