import type { DrivenBot, Driver } from '../../testing/adapter-contract/driver.ts';
import { createMentionSegment, createTextSegment } from '../../testing/onebot/cq.ts';
import { OneBotServer } from '../../testing/onebot/server.ts';

const getQqNumber = (user: number): number => 20_000 + user;
/** Groups and people are numbered apart, so this is also the first user's number. */
const GROUP = getQqNumber(1);

function createBotFixture(server: OneBotServer, token: string): DrivenBot {
  return {
    account: { ...server.account, access_token: token },
    secrets: [token],
    userId: (user) => `qq:${getQqNumber(user)}`,
    say({ user, group, text: content, addressed, author }) {
      const segments =
        group && addressed !== false
          ? [createMentionSegment(server.selfId), createTextSegment(` ${content}`)]
          : [createTextSegment(content)];
      const event = server.say(author === 'self' ? server.selfId : getQqNumber(user), segments, {
        group: group ? GROUP : undefined,
      });
      return { redeliver: () => server.push(event) };
    },
    posted: ({ user, group = false }) =>
      server.sent
        .filter((sent) => sent.group === group && sent.to === (group ? GROUP : getQqNumber(user)))
        .map((sent) => ({ text: sent.text, pings: sent.active })),
    // OneBot does not queue events for a disconnected client, so this waits for the reconnection.
    dropConnection: () =>
      new Promise((resolve) => {
        server.onConnection = resolve;
        server.dropConnections();
      }),
  };
}

export const onebotDriver: Driver = {
  name: 'OneBot',
  lacks: ['bot-flag', 'webhook', 'rate-limit', 'backlog'],
  limit: { max: 1500, unit: 'utf16' },
  unsafeMentions: '[CQ:at,qq=all] [CQ:at,qq=20002] [CQ:image,file=file:///notes.txt]',
  async start() {
    const servers: OneBotServer[] = [];
    return {
      async addBot({ badToken = false } = {}) {
        const server = await OneBotServer.start({ selfId: 900_001 + servers.length });
        servers.push(server);
        return createBotFixture(server, badToken ? `${server.token}-old` : server.token);
      },
      close: async () => void (await Promise.all(servers.map((server) => server.close()))),
    };
  },
};
