// Runs the adapter contract on custom-adapter.ts. The driver simulates the gateway and its users.
import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { adapterContract, type DrivenBot, type Driver, type Loopback, listenOnLoopback } from 'foyer/testing';
import { smsAdapter } from './custom-adapter.ts';

async function addBot(servers: Loopback[], badToken = false): Promise<DrivenBot> {
  const token = randomUUID();
  const sent: { to: string; text: string }[] = [];
  const faults: ('reset' | 'rate-limit')[] = [];
  let webhookUrl = '';
  const server = await listenOnLoopback(async (request, response) => {
    if (badToken || request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(401).end();
    if (request.url === '/messages') {
      const fault = faults.shift();
      if (fault === 'reset') return void response.destroy();
      if (fault === 'rate-limit') return void response.writeHead(429).end();
      sent.push((await json(request)) as (typeof sent)[number]);
    }
    response.end();
  });
  servers.push(server);
  const postMessage = async (message: object, bearer: string = token): Promise<number> => {
    const headers = { authorization: `Bearer ${bearer}` };
    return (await fetch(webhookUrl, { method: 'POST', headers, body: JSON.stringify(message) })).status;
  };
  return {
    account: { adapter: smsAdapter(server.url, token), channel: 'x-sms' },
    secrets: [token],
    userId: (user) => `x-sms:+${user}`,
    attach(url) {
      webhookUrl = url;
    },
    async say({ user, text }) {
      const message = { id: randomUUID(), from: `+${user}`, text };
      await postMessage(message);
      return { redeliver: async () => void (await postMessage(message)) };
    },
    posted: ({ user }) => sent.filter(({ to }) => to === `+${user}`).map(({ text }) => ({ text, pings: false })),
    dropConnection: () => void faults.push('reset'),
    rateLimitNextSend() {
      faults.push('rate-limit');
      return () => faults.length === 0;
    },
    postWebhook: ({ user, text }) => postMessage({ id: randomUUID(), from: `+${user}`, text }, 'guess'),
  };
}

const driver: Driver = {
  name: 'SMS',
  lacks: ['groups', 'bot-flag', 'own-messages', 'webhook-timestamp', 'backlog'],
  limit: { max: 1600, unit: 'utf16' },
  unsafeMentions: '@everyone',
  async start() {
    const servers: Loopback[] = [];
    return {
      addBot: (options) => addBot(servers, options?.badToken),
      close: async () => void (await Promise.all(servers.map((server) => server.close()))),
    };
  },
};

adapterContract(driver, test);
