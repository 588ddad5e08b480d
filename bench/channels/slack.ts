import { SlackServer } from '../../testing/slack/server.ts';
import type { Channel } from '../row.ts';

/** In Socket Mode. */
export async function startSlackChannel(): Promise<Channel> {
  const server = await SlackServer.start();
  const app = server.app();
  app.recording = false;
  return {
    account: server.account(app),
    sendMessage: (user, text) => void app.say(`U${user}`, text),
    onText(listener) {
      app.onMessage = ({ channel, text }) => listener(Number(channel.slice(1)), text);
    },
    close: () => server.close(),
  };
}
