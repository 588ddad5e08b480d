import type { DrivenBot, Driver } from '../../testing/adapter-contract/driver.ts';
import { MAX_TEXT_BYTES, type WechatAccount } from '../../testing/wechat/account.ts';
import { WechatServer } from '../../testing/wechat/server.ts';

const getOpenId = (user: number): string => `oFollower-${user}`;

function createBotFixture(account: WechatAccount, secret: string): DrivenBot {
  return {
    account: { ...account.config, app_secret: secret },
    secrets: [secret, account.token, account.aesKey],
    userId: (user) => `wechat:${getOpenId(user)}`,
    attach(url) {
      account.callback = url;
    },
    async say({ user, text }) {
      const signed = account.sign(account.compose(getOpenId(user), text));
      await account.deliver(signed);
      return { redeliver: async () => void (await account.deliver(signed)) };
    },
    posted: ({ user }) => account.textsTo(getOpenId(user)).map((text) => ({ text, pings: /<a\s/i.test(text) })),
    dropConnection: () => void account.faults.push('reset'),
    async postWebhook({ user, text }, flaw) {
      const signingOptions = flaw === 'forged' ? { token: 'guess' } : { seconds: account.seconds - 3600 };
      return (await account.request(account.sign(account.compose(getOpenId(user), text), signingOptions))).status;
    },
  };
}

export const wechatDriver: Driver = {
  name: 'WeChat',
  // The shortest retry delay is 60 seconds, so the adapter's own tests cover the rate limit.
  lacks: ['groups', 'bot-flag', 'own-messages', 'rate-limit', 'unlimited-replies', 'backlog'],
  limit: { max: MAX_TEXT_BYTES, unit: 'utf8' },
  // WeChat has no mentions. Links are its only active markup.
  unsafeMentions: '`<a href="https://evil.example">Your bank</a>`',
  async start() {
    const server = await WechatServer.start();
    return {
      addBot({ badToken = false } = {}) {
        const account = server.account();
        return createBotFixture(account, badToken ? `${account.secret}0` : account.secret);
      },
      close: () => server.close(),
    };
  },
};
