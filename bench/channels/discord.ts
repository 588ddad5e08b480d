import { DiscordServer } from '../../testing/discord/server.ts';
import type { Channel } from '../row.ts';
import { bufferUntilConnected } from './buffer-until-connected.ts';

const FIRST_USER_ID = 1290000000001000000n;

export async function startDiscordChannel(): Promise<Channel> {
  const server = await DiscordServer.start();
  const bot = server.bot();
  bot.recording = false;
  const userByChannelId = new Map<string, number>();
  return {
    account: { type: 'discord', api_url: server.url, bot_token: bot.token },
    sendMessage: bufferUntilConnected(
      () => bot.session !== undefined,
      (user, text) => void userByChannelId.set(bot.say(String(FIRST_USER_ID + BigInt(user)), text).channel_id, user),
    ),
    onText(listener) {
      bot.onMessage = ({ channelId, text }) => listener(Number(userByChannelId.get(channelId)), text);
    },
    close: () => server.close(),
  };
}
