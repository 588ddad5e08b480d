import type { DrivenBot, Driver, Utterance } from '../../testing/adapter-contract/driver.ts';
import type { SlackApp } from '../../testing/slack/app.ts';
import { SlackServer, type Transport } from '../../testing/slack/server.ts';
import { getDisplayedText, type Json } from '../../testing/slack/wire.ts';

const CHANNEL = 'C0GROUP';
const getUserId = (user: number): string => `U0USER${user}`;

function createBotFixture(server: SlackServer, app: SlackApp, transport: Transport, token: string): DrivenBot {
  // In a channel, a conversation is a thread.
  const thread = app.nextTs();
  let webhookUrl = '';

  function buildMessageArguments({ user, group, text, addressed, author }: Utterance): Parameters<SlackApp['say']> {
    const destination = group ? { channel: CHANNEL, thread: addressed === false ? undefined : thread } : {};
    const event: Json = author ? { bot_id: 'B0ANY', user: author === 'self' ? app.botId : getUserId(user) } : {};
    return [getUserId(user), text, { ...destination, mention: group && addressed !== false, event }];
  }

  const webhookOverrides: Partial<DrivenBot> = {
    attach(url) {
      webhookUrl = url;
      return app.deliveries.deliverTo(url);
    },
    detach: () => app.deliveries.deliverTo(undefined),
    dropConnection: () => void app.fail('chat.postMessage', 'reset'),
    async postWebhook(testMessage, flaw) {
      const signing = flaw === 'forged' ? { secret: 'another secret' } : { at: Date.now() - 3_600_000 };
      const payload = app.callback(app.message(...buildMessageArguments(testMessage)));
      return (await fetch(webhookUrl, app.deliveries.signed('events_api', payload, signing))).status;
    },
  };

  return {
    account: { ...server.account(app, transport), bot_token: token },
    secrets: [token, transport === 'socket' ? app.appToken : app.signingSecret],
    userId: (user) => `slack:${app.team}:${getUserId(user)}`,
    async say(testMessage) {
      const message = await app.say(...buildMessageArguments(testMessage));
      return { redeliver: async () => void (await app.emit(message)) };
    },
    posted: ({ user, group }) =>
      app
        .messagesIn(group ? CHANNEL : app.directChat(getUserId(user)))
        .map((message) => ({ text: getDisplayedText(message), pings: message.pinged })),
    dropConnection: () => app.deliveries.disconnect(),
    rateLimitNextSend: () => app.fail('chat.postMessage', { retryAfter: 1 }),
    ...(transport === 'http' && webhookOverrides),
  };
}

export function createSlackDriver(transport: Transport): Driver {
  return {
    name: `Slack (${transport})`,
    lacks: transport === 'http' ? [] : ['webhook'],
    limit: { max: 3000, unit: 'utf16' },
    unsafeMentions: '@everyone <!channel> <!subteam^S0OPS> <@U0USER2> `<!here>` [x](<@U0USER2>)',
    async start() {
      const server = await SlackServer.start();
      return {
        addBot({ badToken = false } = {}) {
          const app = server.app();
          return createBotFixture(server, app, transport, badToken ? `${app.botToken}-revoked` : app.botToken);
        },
        close: () => server.close(),
      };
    },
  };
}
