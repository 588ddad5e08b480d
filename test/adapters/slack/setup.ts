import { expect } from 'vitest';
import { slack } from '../../../adapters/slack/platform.ts';
import { MENTION_RESERVED_LENGTH } from '../../../core/contracts/outbound.ts';
import type { AppOptions, SayOptions } from '../../../testing/slack/app.ts';
import { SlackServer, type Transport } from '../../../testing/slack/server.ts';
import { getDisplayedText } from '../../../testing/slack/wire.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

export const ANA = 'U0ANA';
export const ANA_DM = 'D0ANA';
export const DEV = 'C0DEV';

/** Creates a standalone adapter with a manual clock and a `RecordingHost`. */
export async function setUp({ transport = 'socket' as Transport, options = {} as AppOptions, keys = {} } = {}) {
  const server = await registerCleanup(SlackServer.start());
  const app = server.app(options);
  const account = { ...server.account(app, transport), ...keys };
  const fixture = await createStandaloneAdapter(slack, account);
  /** The same account's adapter in another process. */
  const create = async () => (await createStandaloneAdapter(slack, account)).adapter;
  /** Sends content as core would. */
  async function send(
    target,
    text,
    { format = 'markdown', through = fixture.adapter, replaces, ...rest } = {} as never,
  ) {
    const parts = await through.render({ text, format, reservedLength: target.mention && MENTION_RESERVED_LENGTH });
    for (const [index, part] of parts.entries())
      await through.send(target, part, { key: 'k', index, replaces: index === 0 ? replaces : undefined, ...rest });
  }
  return { server, app, create, send, ...fixture };
}

export async function setUpConnected(settings?: Parameters<typeof setUp>[0]) {
  const fixture = await setUp(settings);
  await fixture.adapter.start(fixture.host);
  return fixture;
}

/** Waits until everything delivered so far is acknowledged. */
export async function waitForAcknowledgements(app) {
  await expect.poll(() => app.deliveries.pending.size).toBe(0);
}

/** Sends one message from Ana to a standalone adapter, and returns its translation. */
export async function receiveMessage(text, messageOptions = {}, prepare = (_app, _server) => {}) {
  const { app, host, server } = await setUpConnected();
  prepare(app, server);
  await app.say(ANA, text, messageOptions);
  await waitForAcknowledgements(app);
  return host.messages[0];
}

/** Starts Foyer with one Slack account. */
export async function startFoyer({ transport = 'socket' as Transport, options = {}, account = {}, config = {} } = {}) {
  const server = await registerCleanup(SlackServer.start());
  const app = server.app(options);
  const channels = { slack: { ...server.account(app, transport), ...account } };
  const foyer = await startHarness({
    config: { channels, delivery: { pace: false }, ...config },
    listen: transport === 'http',
  });
  if (transport === 'http') await app.deliveries.deliverTo(`${foyer.server.url}/channels/slack`);
  await expect.poll(() => foyer.server.runtime.getHealth().slack?.state).toBe('healthy');
  /** Runs `act`, and returns the messages that the bot then posted in `channel`. */
  async function collectReplies(channel: string, act: () => Promise<unknown>) {
    const before = app.messagesIn(channel).length;
    await act();
    await waitForAcknowledgements(app);
    await foyer.idle();
    return app.messagesIn(channel).slice(before);
  }
  /** Sends a message and returns the replies as one string. In a channel, the message mentions the bot. */
  async function getReplyText(user: string, text: string, messageOptions: SayOptions = {}) {
    const say = () => app.say(user, text, { mention: messageOptions.channel !== undefined, ...messageOptions });
    return (await collectReplies(messageOptions.channel ?? app.directChat(user), say)).map(getDisplayedText).join('\n');
  }
  return { app, foyer, collectReplies, getReplyText };
}
