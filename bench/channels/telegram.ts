import { TelegramServer } from '../../testing/telegram/server.ts';
import type { Channel } from '../row.ts';
import { bufferUntilConnected } from './buffer-until-connected.ts';

export const FIRST_USER_ID = 1000;

export async function startTelegramChannel(token?: string): Promise<Channel> {
  const server = await TelegramServer.start();
  const bot = server.bot(token);
  return {
    account: { type: 'telegram', api_url: server.url, bot_token: bot.token },
    sendMessage: bufferUntilConnected(
      () => bot.updates.polling,
      (user, text) => void bot.say(FIRST_USER_ID + user, text),
    ),
    onText(listener) {
      bot.onMessage = ({ chatId, text }) => {
        // The server's records would grow for the whole of a long run.
        for (const record of [bot.calls, bot.sent, bot.messagesIn(chatId)]) record.splice(0, record.length - 4);
        listener(chatId - FIRST_USER_ID, text);
      };
    },
    close: () => server.close(),
  };
}
