import type { DrivenBot, Driver } from '../../testing/adapter-contract/driver.ts';
import { BOT_NAME, MockWechatyClient, ROOM } from '../wechaty/mock-client.ts';

const getUserId = (user: number): string => `wxid_user${user}`;

function createBotFixture(client: MockWechatyClient, token: string): DrivenBot {
  return {
    account: client.getAccountConfig(token),
    secrets: [token],
    userId: (user) => `wechat:${getUserId(user)}`,
    say({ user, group, text, addressed, author }) {
      const from = author === 'self' ? client.selfId : author ? 'news_desk' : getUserId(user);
      const mentions = group && addressed !== false ? [client.selfId] : [];
      const content = mentions.length > 0 ? `@${BOT_NAME}\u2005${text}` : text;
      return {
        redeliver: client.sendMessage(from, content, { inRoom: group, mentions, official: author === 'other-bot' }),
      };
    },
    posted: ({ user, group }) =>
      client.sent
        .filter(({ to }) => to === (group ? ROOM : getUserId(user)))
        .map(({ text, mentionIdList }) => ({ text, pings: mentionIdList.length > 0 })),
    dropConnection: () => client.logOut(),
  };
}

export const wechatyDriver: Driver = {
  name: 'Wechaty (mock puppet)',
  lacks: ['webhook', 'rate-limit', 'backlog'],
  limit: { max: 2000, unit: 'utf16' },
  unsafeMentions: '@所有人 @Someone\u2005',
  async start() {
    const clients: MockWechatyClient[] = [];
    return {
      async addBot({ badToken = false } = {}) {
        const client = await MockWechatyClient.start();
        clients.push(client);
        return createBotFixture(client, badToken ? 'TEST_puppet_revoked' : 'TEST_puppet_token');
      },
      close: async () => void (await Promise.all(clients.map((client) => client.close()))),
    };
  },
};
