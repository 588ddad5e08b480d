import { expect, test } from 'vitest';
import { ModelServer } from '../../../testing/model/server.ts';
import { SlackServer } from '../../../testing/slack/server.ts';
import { createModelConfig, TEST_DEFAULTS } from '../../../testing/temp-deployment.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../../helpers/fixtures.ts';

const USERS = ['U0A', 'U0B', 'U0C', 'U0D'];
const PER_ROUND = 5;
/** Each round is killed at another stage: as the first reply arrives, or well into them. */
const KILL_AFTER_REPLIES = [1, 7, 15];

test('SIGKILL neither loses nor reorders messages, and duplicates only a send that was in flight', async () => {
  const [server, model] = [await registerCleanup(SlackServer.start()), await registerCleanup(ModelServer.start())];
  const app = server.app();
  const deployment = createTempDeployment();
  deployment.configure({
    ...createModelConfig(model),
    channels: { slack: server.account(app) },
    ...TEST_DEFAULTS,
    delivery: { pace: false },
    agent: { batch_messages: false },
  });
  model.respond = ({ lastUserText }) => `re ${lastUserText.match(/word\d+/)}`;
  const repliesTo = (user) => app.textsIn(app.directChat(user));
  const expected: string[] = [];
  /** For each user, the last reply that Slack had at each kill. */
  const inFlight = new Map(USERS.map((user) => [user, [] as (string | undefined)[]]));

  for (const replies of KILL_AFTER_REPLIES) {
    const foyer = startFoyerProcess(deployment);
    await expect.poll(() => app.deliveries.connected).toBe(true);
    let remainingReplyCount = replies;
    app.onMessage = () => void (--remainingReplyCount === 0 && foyer.sendSignal('SIGKILL'));
    for (let n = 0; n < PER_ROUND; n++) {
      const word = `word${expected.length}`;
      expected.push(`re ${word}`);
      for (const user of USERS) await app.say(user, word);
    }
    await foyer.ended;
    await expect.poll(() => app.deliveries.connected).toBe(false);
    for (const user of USERS) inFlight.get(user).push(repliesTo(user).at(-1));
  }

  app.onMessage = undefined;
  startFoyerProcess(deployment);
  await expect.poll(() => USERS.every((user) => repliesTo(user).includes(expected.at(-1)))).toBe(true);
  for (const user of USERS) {
    const replies = repliesTo(user);
    expect(replies.filter((reply, index) => reply !== replies[index - 1])).toEqual(expected);
    const doubled = replies.filter((reply, index) => reply === replies[index - 1]);
    expect(inFlight.get(user)).toEqual(expect.arrayContaining(doubled));
  }
});
