import type { DrivenBot, Driver, Where } from '../../testing/adapter-contract/driver.ts';
import type { DiscordBot } from '../../testing/discord/bot.ts';
import { createRateLimitError } from '../../testing/discord/limits.ts';
import { DiscordServer } from '../../testing/discord/server.ts';

/** Consecutive ids are equal when converted to doubles. */
const getUserId = (user: number): string => String(1290000000001000122n + BigInt(user));

function createBotFixture(bot: DiscordBot, apiUrl: string, token: string): DrivenBot {
  const getChannelId = ({ user, group }: Where): string => (group ? bot.channelId : bot.directChat(getUserId(user)));
  return {
    account: { type: 'discord', api_url: apiUrl, bot_token: token },
    secrets: [token],
    userId: (user) => `discord:${getUserId(user)}`,
    say({ text, addressed, author, ...where }) {
      const mention = where.group && addressed !== false ? `${bot.mention} ` : '';
      const fields = author === 'other-bot' ? { author: { id: '1290000000000000900', bot: true } } : undefined;
      const from = author === 'self' ? bot.user.id : getUserId(where.user);
      const message = bot.say(from, mention + text, { channel: getChannelId(where), fields });
      return { redeliver: () => bot.announce(message) };
    },
    posted: (where) =>
      bot.messagesIn(getChannelId(where)).map(({ text, pings }) => ({ text: text.replace(/\\(.)/g, '$1'), pings })),
    dropConnection: () => bot.dropConnection(),
    rateLimitNextSend() {
      const failure = bot.fail('POST /channels/:id/messages', createRateLimitError(1));
      return () => failure.times === 0;
    },
  };
}

export const discordDriver: Driver = {
  name: 'Discord',
  lacks: ['webhook'],
  limit: { max: 2000, unit: 'utf16' },
  unsafeMentions: `@everyone @here <@&1290000000000000777> <@${getUserId(2)}>`,
  async start() {
    const server = await DiscordServer.start();
    let botCount = 0;
    return {
      addBot({ badToken = false } = {}) {
        const bot = server.bot(`discord.TEST${botCount++}.token`);
        // Delivers messages that do not address the bot, too.
        bot.messageContent = true;
        return createBotFixture(bot, server.url, badToken ? `${bot.token}_reset` : bot.token);
      },
      close: () => server.close(),
    };
  },
};
