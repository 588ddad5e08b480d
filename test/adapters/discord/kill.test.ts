import { expect, test } from 'vitest';
import { DiscordServer } from '../../../testing/discord/server.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import { createModelConfig, TEST_DEFAULTS } from '../../../testing/temp-deployment.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../../helpers/fixtures.ts';
import { ANA, BEN } from './setup.ts';

test('SIGKILL neither loses nor reorders messages of known chats, and duplicates no reply', async () => {
  const server = await registerCleanup(DiscordServer.start());
  const model = await registerCleanup(ModelServer.start());
  model.respond = ({ lastUserText }) => `re ${lastUserText.match(/word\d+/g).at(-1)}`;
  const bot = server.bot();
  const deployment = createTempDeployment();
  deployment.configure({
    ...createModelConfig(model),
    channels: { discord: { api_url: server.url, bot_token: bot.token, streaming: false } },
    ...TEST_DEFAULTS,
    delivery: { pace: false },
  });
  const chats = [bot.directChat(ANA), bot.channelId, bot.addChannel(bot.channelId)];
  const expected = [];
  function sendMessages(count) {
    for (let n = 0; n < count; n++) {
      const word = `word${expected.length}`;
      for (const channel of chats) bot.say(channel === chats[0] ? ANA : BEN, `${bot.mention} ${word}`, { channel });
      expected.push(`re ${word}`);
    }
  }
  const waitForAllReplies = () =>
    expect.poll(() => chats.map((chat) => bot.textsIn(chat))).toEqual(chats.map(() => expected));

  let foyer = startFoyerProcess(deployment);
  await foyer.waitForLog('the account is healthy');
  sendMessages(1);
  await waitForAllReplies();

  for (const repliesBeforeKill of [1, 8, 20]) {
    // Killed during a send: Discord has the reply but Foyer has not recorded it, while newer messages are arriving.
    const running = foyer;
    let replies = 0;
    bot.onMessage = () => {
      if (++replies !== repliesBeforeKill) return;
      sendMessages(1);
      running.child.kill('SIGKILL');
    };
    sendMessages(8);
    expect((await running.ended).code).toBe(-1);
    sendMessages(2);
    bot.onMessage = undefined;
    foyer = startFoyerProcess(deployment);
    await foyer.waitForLog('the account is healthy');
  }
  sendMessages(1);
  await waitForAllReplies();
  expect((await foyer.sendSignal('SIGTERM')).code).toBe(0);
  await waitForAllReplies();
});
