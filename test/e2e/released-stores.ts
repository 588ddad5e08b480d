import { hash } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { describeDatabaseUrl } from '../../core/memory/tenant-databases.ts';
import { eventually } from '../../testing/eventually.ts';
import { ManualClock } from '../../testing/manual-clock.ts';
import { SlackServer } from '../../testing/slack/server.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { WechatServer } from '../../testing/wechat/server.ts';
import { executeSql } from '../app/backup/fixture.ts';
import { createConfig, MASTER_KEY, PINNED_BOT_TOKEN, SHARED_BOT_TOKEN } from '../fixtures/released-0.1.0/config.js';
import manifests from '../fixtures/released-0.1.0/manifest.json';
import { ProjectHarness } from '../helpers/harness.ts';
import { createDatabase, dropDatabase, runPsql } from '../helpers/postgres.ts';

export const getFixturePath = (name) => join(import.meta.dirname, '../fixtures/released-0.1.0', name);

export const ON_POSTGRES = process.env.FOYER_TEST_STORE === 'postgres';
/** The ways in which a released store reaches the database of this run. */
export const SOURCES = ON_POSTGRES ? ['dump', 'backup', 'store copy'] : ['file', 'backup'];

/** Creates a database, loads the fixture `dumpName` into it if given, and returns its URL. `resources` drops it. */
export function createFixtureDatabase(resources, dumpName?) {
  const url = resources.adopt(createDatabase(process.env.FOYER_TEST_POSTGRES), dropDatabase);
  if (dumpName) runPsql(url, readFileSync(getFixturePath(dumpName), 'utf8'));
  return url;
}

/** Returns the store's location, unless it is the deployment's default. */
async function installStore(foyer, source, resources) {
  const useStore = (profiles) => {
    foyer.deployment.configure({ identity: { profiles } });
    return { ...foyer.server.services.config.identity.profiles, ...profiles };
  };
  if (source === 'backup') return void (await foyer.runCliJson(['restore', getFixturePath('backup.db')]));
  if (source === 'dump') return useStore({ url: createFixtureDatabase(resources, 'postgres.sql') });
  const path = join(foyer.deployment.directory, 'released.db');
  copyFileSync(getFixturePath('sqlite.db'), path);
  useStore({ backend: 'sqlite', path });
  if (source === 'file') return;
  const url = createFixtureDatabase(resources);
  await foyer.runCliJson(['store', 'copy', url]);
  return useStore({ backend: 'postgres', url });
}

/**
 * Starts the current code on a released store, a minute after its server was killed, and waits until the queues are
 * drained. `resources` is an AsyncDisposableStack that stops everything.
 */
export async function openReleasedStore(source, resources) {
  const adopt = async (starting) => resources.adopt(await starting, (started) => started.close());
  const manifest = source === 'dump' ? manifests.postgres : manifests.sqlite;
  const clock = new ManualClock(Date.parse(manifest.killedAt) + 60_000);
  const telegram = await adopt(TelegramServer.start());
  const slackServer = await adopt(SlackServer.start());
  const wechat = (await adopt(WechatServer.start(clock))).account();
  const slack = slackServer.app();
  const bot = telegram.bot(SHARED_BOT_TOKEN);
  const pinnedBot = telegram.bot(PINNED_BOT_TOKEN, { username: 'gamma_bot' });
  for (const name of ['a', 'b']) bot.files.set(name, Buffer.from(`contents of ${name}`));
  // Creates on the mock server the reply quota that the store recorded.
  wechat.compose('oAllotted', 'allotted reply');

  const databases = resources.use(new DisposableStack());
  const foyer = await adopt(ProjectHarness.start({ clock, listen: true }));
  await foyer.pause();
  foyer.deployment.env.FOYER_MASTER_KEY = MASTER_KEY;
  const location = await installStore(foyer, source, databases);
  const memoryUrl = ON_POSTGRES ? createFixtureDatabase(databases, 'own-memory.sql') : undefined;
  if (memoryUrl) {
    // The store names that database by a hash of its URL, which differs on each run.
    await executeSql(
      foyer,
      `update memory_holders set home = '${hash('sha256', describeDatabaseUrl(memoryUrl)).slice(0, 16)}'`,
      location,
    );
  }
  const accounts = { slack: slackServer.account(slack), wechat: wechat.config };
  foyer.deployment.configure(
    createConfig({ modelUrl: foyer.model.url, telegramUrl: telegram.url, memoryUrl, ...accounts }),
  );
  foyer.model.respond = ({ messages }) => `Re: ${messages.at(-1).content}`;
  await foyer.resume();
  wechat.callback = `${foyer.server.url}/channels/wechat`;
  await eventually(() =>
    expect(Object.values(foyer.server.runtime.getHealth()).filter(({ state }) => state !== 'healthy')).toEqual([]),
  );
  await foyer.idle();

  let lastMessageId = 1000;
  /** Sends a Telegram message, and returns the replies in its chat as one text. */
  async function ask(user, text, { via = bot, chat = user } = {}) {
    const count = via.messagesIn(chat).length;
    via.say(user, chat === user ? text : `@${via.user.username} ${text}`, {
      chat,
      // Message ids continue after those that the store has receipts for.
      fields: { message_id: ++lastMessageId, date: Math.floor(clock.now() / 1000) },
    });
    await expect.poll(() => via.updates.pending).toEqual([]);
    await foyer.idle();
    return via.textsIn(chat).slice(count).join('\n');
  }
  return { foyer, clock, manifest, bot, pinnedBot, slack, wechat, ask };
}
