import { expect, test } from 'vitest';
import { runCrashTest } from '../helpers/crash-recovery.ts';
import { createTelegramDeployment, STREAMING_CONFIG } from '../helpers/telegram-deployment.ts';

/**
 * The test is CPU-bound: 11 cold starts and about 650 messages, each of which runs over 50 statements on Postgres.
 * A stall still fails earlier, at the `expect.poll` timeout of its round.
 */
const CRASH_TEST_TIMEOUT_MS = 300_000;

test('ten kills with 50 messages in flight lose none, keep order and duplicate only in-flight sends', {
  timeout: CRASH_TEST_TIMEOUT_MS,
}, async () => {
  const { bot, model, start } = await createTelegramDeployment();
  const { doubled } = await runCrashTest({
    model,
    start,
    say: (user, text) => bot.say(1000 + user, text),
    onReply(listener) {
      bot.onMessage = ({ chatId, text }) => listener(chatId - 1000, text);
    },
  });
  // Telegram has no idempotent send, so this shows that the kills did land inside sends.
  expect(doubled).toBeGreaterThan(0);
});

test('a backlog is answered in order, and so is a message acknowledged just before a crash', async () => {
  const { bot, model, start, acknowledged } = await createTelegramDeployment();
  bot.say(501, 'first');
  bot.say(501, 'second');
  const foyer = await start();
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: first', 'You said: second']);

  model.hold();
  bot.say(501, 'third');
  await acknowledged();
  await expect.poll(() => model.requests.length).toBe(3);
  await foyer.sendSignal('SIGKILL');
  model.release();
  await start();
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: first', 'You said: second', 'You said: third']);
});

test('after a crash in the middle of a preview, the reply replaces the preview', async () => {
  const { bot, model, start, acknowledged } = await createTelegramDeployment(STREAMING_CONFIG);
  // Without drafts, a preview is a message that stays in the chat.
  bot.fail('sendMessageDraft', { status: 404 });
  model.queue({ text: 'Half of it, and the rest', hang: 3 }, 'The whole answer');
  const foyer = await start();
  bot.say(501, 'go');
  await expect.poll(() => bot.textsIn(501)).toEqual(['Half of it,']);
  // A later write is durable, so the stored preview handle is too.
  bot.say(502, '/whoami');
  await acknowledged();
  await expect.poll(() => bot.textsIn(502)).toHaveLength(1);
  await foyer.sendSignal('SIGKILL');

  await start();
  await expect.poll(() => bot.textsIn(501)).toEqual(['The whole answer']);
});
