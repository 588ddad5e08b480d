import type { DrivenBot, Driver, Utterance } from '../../testing/adapter-contract/driver.ts';
import { createErrorResponse, type QqBot, type QqEvent } from '../../testing/qq/bot.ts';
import { QqServer } from '../../testing/qq/server.ts';
import type { Toml } from '../../testing/temp-deployment.ts';

type Mode = 'websocket' | 'webhook';

const GROUP = '9F3A77D0';
const getOpenId = (user: number): string => `A41DCC9${user}`;

function createBotFixture(bot: QqBot, account: Toml, mode: Mode): DrivenBot {
  let webhookUrl = '';

  function createEvent({ user, group, text, addressed, author }: Utterance): QqEvent {
    const event = bot.message(getOpenId(user), text, { group: group ? GROUP : undefined });
    event.d.author.bot = author === 'other-bot';
    return group && addressed === false ? { ...event, t: 'GROUP_MESSAGE_CREATE' } : event;
  }

  async function deliver(event: QqEvent): Promise<void> {
    if (mode === 'websocket') return bot.dispatch(event);
    const acknowledgement = await (await fetch(webhookUrl, bot.callback(event))).text();
    if (JSON.parse(acknowledgement).op !== 12) throw new Error('The event was not acknowledged');
  }

  const webhookOverrides: Partial<DrivenBot> = {
    attach(url) {
      webhookUrl = url;
    },
    dropConnection: () => void bot.faults.push('lose-answer'),
    async postWebhook(testMessage, flaw) {
      const request = bot.callback(createEvent(testMessage), flaw === 'stale' ? Date.now() - 3_600_000 : undefined);
      if (flaw === 'forged') request.headers['x-signature-ed25519'] = '0'.repeat(128);
      return (await fetch(webhookUrl, request)).status;
    },
  };

  return {
    account: { ...account, webhook: mode === 'webhook' },
    secrets: [String(account.app_secret), 'CANARY-access'],
    userId: (user) => `qq:${getOpenId(user)}`,
    async say(testMessage) {
      const event = createEvent(testMessage);
      await deliver(event);
      return { redeliver: () => deliver(event) };
    },
    posted: ({ user, group }) =>
      bot
        .textsTo(group ? GROUP : getOpenId(user))
        .map((text) => ({ text, pings: /<@|<qqbot-at|@everyone/.test(text) })),
    dropConnection: () => bot.gateway.drop(),
    rateLimitNextSend() {
      bot.faults.push({ ...createErrorResponse(0, 'too fast', 429), headers: { 'retry-after': '1' } });
      return () => bot.faults.length === 0;
    },
    ...(mode === 'webhook' && webhookOverrides),
  };
}

export function createQqDriver(mode: Mode): Driver {
  return {
    name: `QQ (${mode})`,
    lacks: ['own-messages', 'unlimited-replies', 'backlog', ...(mode === 'websocket' ? (['webhook'] as const) : [])],
    limit: { max: 2000, unit: 'utf16' },
    unsafeMentions: '`<@A41DCC92>` `<@!A41DCC92>` `<qqbot-at-user id="A41DCC92" />` `<qqbot-at-everyone />` @everyone',
    async start() {
      const server = await QqServer.start();
      return {
        addBot({ badToken = false } = {}) {
          const bot = server.bot();
          return createBotFixture(
            bot,
            { ...server.account(bot), ...(badToken && { app_secret: `${bot.secret}old` }) },
            mode,
          );
        },
        close: () => server.close(),
      };
    },
  };
}
