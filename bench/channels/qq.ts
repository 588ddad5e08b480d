import type { QqEvent } from '../../testing/qq/bot.ts';
import { QqServer } from '../../testing/qq/server.ts';
import type { Channel } from '../row.ts';

export async function startQqChannel(): Promise<Channel> {
  const server = await QqServer.start();
  const bot = server.bot();
  // The load starts before the bot has a session, and QQ does not queue events without one.
  const buffered: QqEvent[] = [];
  bot.gateway.onReady = () => {
    for (const event of buffered.splice(0)) bot.dispatch(event);
  };
  return {
    account: server.account(bot),
    sendMessage(user, text) {
      const event = bot.message(`U${user}`, text);
      if (bot.gateway.connected) bot.dispatch(event);
      else buffered.push(event);
    },
    onText(listener) {
      bot.onMessage = ({ to, content }) => listener(Number(to.slice(1)), content);
    },
    close: () => server.close(),
  };
}
