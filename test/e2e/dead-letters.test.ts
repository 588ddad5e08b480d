import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabaseInspector } from '../helpers/database-inspector.ts';
import { createTelegramDeployment } from '../helpers/telegram-deployment.ts';

const PROGRAM_PATH = fileURLToPath(new URL('../fixtures/crashing-bot.ts', import.meta.url));
/** Five cold starts. */
const TEST_TIMEOUT_MS = 180_000;

test('a message that kills the process three times is dead-lettered, and can be retried', {
  timeout: TEST_TIMEOUT_MS,
}, async () => {
  const { bot, model, at, start, acknowledged, runCliJson } = await createTelegramDeployment();
  function startCrashingProgram() {
    const env = { ...at.env, CRASH_TEXT: 'poison' };
    const child = spawn(process.execPath, [PROGRAM_PATH], { cwd: at.directory, env, stdio: 'ignore' });
    onTestFinished(() => void child.kill('SIGKILL'));
    const exited = once(child, 'exit').then(([, signal]) => {
      if (at.postgres) openDatabaseInspector(at).exec('update nodes set expires_at = 0');
      return signal;
    });
    return { child, exited };
  }

  // The bystander's turn is running at the first crash, and stays unanswered through the second.
  model.hold();
  bot.say(502, 'bystander');
  const first = startCrashingProgram();
  await expect.poll(() => model.requests).toHaveLength(1);
  bot.say(501, 'poison');
  bot.say(501, 'next');
  expect(await first.exited).toBe('SIGKILL');
  expect(await startCrashingProgram().exited).toBe('SIGKILL');
  model.release();
  expect(await startCrashingProgram().exited).toBe('SIGKILL');

  const survivor = startCrashingProgram();
  await expect
    .poll(() => bot.textsIn(501))
    .toEqual([expect.stringContaining('the server stopped unexpectedly'), 'You said: next']);
  await expect.poll(() => bot.textsIn(502)).toContain('You said: bystander');
  await acknowledged();
  await expect.poll(async () => (await runCliJson('queue')).counts).toMatchObject([{ state: 'dead', count: 1 }]);
  const [message] = (await runCliJson('queue')).messages;
  expect(message).toMatchObject({ crash_count: 3, account: 'telegram' });
  expect(bot.textsIn(501)[0]).toContain(message.request_id);

  survivor.child.kill('SIGKILL');
  await survivor.exited;
  await start();
  await runCliJson(`queue retry --message ${message.id}`);
  await expect.poll(() => bot.textsIn(501).slice(2)).toEqual(['You said: poison']);
});
