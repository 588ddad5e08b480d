import type { DrivenBot, Driver, Posted, Utterance } from '../../testing/adapter-contract/driver.ts';
import type { SentMessage, TelegramBot } from '../../testing/telegram/bot.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';

type Mode = 'polling' | 'webhook';

const GROUP = -1005550001;
const getUserId = (user: number): number => 500 + user;

/** Telegram finds `@name` in any text that is not code. */
function toContractMessage({ text, entities }: SentMessage): Posted {
  const isInCode = (index: number): boolean =>
    entities.some(({ type, offset, length }) => /code|pre/.test(type) && index >= offset && index < offset + length);
  const linksUser = entities.some(
    (entity) => entity.type === 'text_mention' || ('url' in entity && /^tg:/.test(entity.url)),
  );
  return { text, pings: linksUser || [...text.matchAll(/(?<!\w)@\w/g)].some(({ index }) => !isInCode(index)) };
}

function createBotFixture(bot: TelegramBot, apiUrl: string, token: string, mode: Mode): DrivenBot {
  let webhookUrl: string | undefined;

  function enqueueMessage({ user, group, text, addressed, author }: Utterance): object {
    const from = author === 'self' ? bot.user : { id: getUserId(user), is_bot: author === 'other-bot' };
    const mention = group && addressed !== false ? `@${bot.user.username} ` : '';
    return bot.say(from, mention + text, { chat: group ? GROUP : getUserId(user) });
  }

  /** The gateway's port is not known when the config is written, so posts are redirected to it. */
  async function deliver(): Promise<void> {
    const url = webhookUrl;
    if (!url || !bot.updates.webhook) return;
    await bot.deliver(async (request) =>
      fetch(url, { method: 'POST', headers: request.headers, body: await request.text() }),
    );
  }

  const webhookOverrides: Partial<DrivenBot> = {
    attach(url) {
      webhookUrl = url;
    },
    detach() {
      webhookUrl = undefined;
    },
    dropConnection: () => void bot.fail('sendMessage', 'reset'),
    async postWebhook(testMessage) {
      enqueueMessage(testMessage);
      const headers = { 'x-telegram-bot-api-secret-token': '0'.repeat(64) };
      const body = JSON.stringify(bot.updates.pending.pop());
      return (await fetch(String(webhookUrl), { method: 'POST', headers, body })).status;
    },
  };

  return {
    account: {
      type: 'telegram',
      api_url: apiUrl,
      bot_token: token,
      webhook_url: mode === 'webhook' ? apiUrl : undefined,
    },
    secrets: [token],
    userId: (user) => `telegram:${getUserId(user)}`,
    async say(testMessage) {
      const message = enqueueMessage(testMessage);
      await deliver();
      return {
        async redeliver() {
          bot.push({ message });
          await deliver();
        },
      };
    },
    posted: ({ user, group }) => bot.messagesIn(group ? GROUP : getUserId(user)).map(toContractMessage),
    dropConnection: () => void bot.fail('getUpdates', 'reset'),
    rateLimitNextSend() {
      let wasRateLimited = false;
      bot.fail('sendMessage', { status: 429, retryAfter: 1 }, { when: () => (wasRateLimited = true) });
      return () => wasRateLimited;
    },
    ...(mode === 'webhook' && webhookOverrides),
  };
}

export function createTelegramDriver(mode: Mode): Driver {
  return {
    name: `Telegram (${mode})`,
    lacks: mode === 'webhook' ? ['webhook-timestamp'] : ['webhook'],
    limit: { max: 4096, unit: 'utf16' },
    unsafeMentions: '@ben_smith and [Ben](tg://user?id=502)',
    async start() {
      const server = await TelegramServer.start();
      let botCount = 0;
      return {
        addBot({ badToken = false } = {}) {
          const bot = server.bot(`${42 + botCount++}:TEST_token`);
          return createBotFixture(bot, server.url, badToken ? `${bot.token}_revoked` : bot.token, mode);
        },
        close: () => server.close(),
      };
    },
  };
}
