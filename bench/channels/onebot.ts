import { type OneBotEvent, OneBotServer } from '../../testing/onebot/server.ts';
import type { Channel } from '../row.ts';

const FIRST_USER_ID = 20_000;

export async function startOneBotChannel(): Promise<Channel> {
  const server = await OneBotServer.start();
  server.recording = false;
  // The load starts before the bot has connected, and OneBot does not queue events.
  const buffered: OneBotEvent[] = [];
  server.onConnection = () => {
    for (const event of buffered.splice(0)) server.push(event);
  };
  return {
    account: server.account,
    sendMessage(user, text) {
      const event = server.message(FIRST_USER_ID + user, text);
      if (server.connections > 0) server.push(event);
      else buffered.push(event);
    },
    onText(listener) {
      server.onMessage = ({ to, text }) => listener(to - FIRST_USER_ID, text);
    },
    close: () => server.close(),
  };
}
