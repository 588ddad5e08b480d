import { expect } from 'vitest';
import type { HarnessOptions } from '../../testing/harness.ts';
import { ModelServer } from '../../testing/model/server.ts';
import type { SayOptions, Sender } from '../../testing/telegram/bot.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { createModelConfig, mergeToml, TEST_DEFAULTS, type Toml } from '../../testing/temp-deployment.ts';
import { type FoyerProcess, runBuiltCli } from './built-cli.ts';
import { openDatabaseInspector } from './database-inspector.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess, startHarness } from './fixtures.ts';

/** A loopback Telegram with one bot, and the config that points at it. */
export async function startTelegramFixture(token?: string) {
  const telegram = await registerCleanup(TelegramServer.start());
  const bot = telegram.bot(token);
  const config = {
    channels: { telegram: { api_url: telegram.url, bot_token: bot.token, streaming: false } },
    delivery: { pace: false },
    ...TEST_DEFAULTS,
  };
  /** Sends `text`, and returns the next message in that chat. */
  async function ask(from: Sender, text: string, sayOptions: SayOptions = {}) {
    const chat = sayOptions.chat ?? (typeof from === 'number' ? from : from.id);
    const messageCount = bot.messagesIn(chat).length;
    bot.say(from, text, sayOptions);
    await expect.poll(() => bot.messagesIn(chat).length).toBeGreaterThan(messageCount);
    return bot.textsIn(chat)[messageCount];
  }
  /** Waits until Foyer has acknowledged every update. */
  const acknowledged = () => expect.poll(() => bot.updates.pending).toEqual([]);
  return { telegram, bot, config, ask, acknowledged };
}

/** A deployment for the built command, with real grammy on a loopback Telegram and model. Nothing runs until `start`. */
export async function createTelegramDeployment(changes: Toml = {}, token?: string) {
  const telegramFixture = await startTelegramFixture(token);
  const model = await registerCleanup(ModelServer.start());
  const at = createTempDeployment();
  at.configure(mergeToml({ ...createModelConfig(model), ...telegramFixture.config }, changes));
  const started: FoyerProcess[] = [];
  async function start(nodeOptions?: string[]) {
    // On Postgres a killed node's rows stay claimed until its lease expires. Only the fault-injection test waits for that.
    const killed = started.filter(({ child }) => child.signalCode === 'SIGKILL').map(({ child }) => child.pid);
    if (at.postgres && killed.length > 0)
      openDatabaseInspector(at).exec(`update nodes set expires_at = 0 where pid in (${killed})`);
    const foyer = startFoyerProcess(at, nodeOptions);
    started.push(foyer);
    await foyer.waitForLog('started');
    return foyer;
  }
  async function runCliJson(command: string) {
    const { code, stdout, stderr } = await runBuiltCli(at, `${command} --json`);
    if (code !== 0) throw new Error(`foyer ${command} failed: ${stderr}`);
    return JSON.parse(stdout);
  }
  return { ...telegramFixture, model, at, start, runCliJson };
}

/** Like `createTelegramDeployment`, but in the test's process, which starts ten times sooner and can take a manual clock. */
export async function startTelegramHarness(options: HarnessOptions = {}) {
  const telegramFixture = await startTelegramFixture();
  const foyer = await startHarness({ ...options, config: mergeToml(telegramFixture.config, options.config ?? {}) });
  async function settled() {
    await telegramFixture.acknowledged();
    await foyer.idle();
  }
  return { ...telegramFixture, foyer, model: foyer.model, settled };
}

export const STREAMING_CONFIG = { channels: { telegram: { streaming: true } } };
