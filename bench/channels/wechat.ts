import { Agent } from 'undici';
import { WechatServer } from '../../testing/wechat/server.ts';
import type { Channel, Row } from '../row.ts';
import { createFoyerRow } from '../rows/foyer.ts';

/** The gateway of the run in progress. Its port is known only once Foyer has started. */
let gateway: Promise<unknown> | undefined;

/** Keep-alive connections, as behind a proxy: accepting 300 new ones under load can exceed WeChat's callback timeout. */
const MAX_CONNECTIONS = 64;

async function startWechatChannel(): Promise<Channel> {
  const server = await WechatServer.start();
  server.recording = false;
  const account = server.account();
  const proxy = new Agent({ connections: MAX_CONNECTIONS });
  let notifyListener: Parameters<Channel['onText']>[0] = () => {};
  account.onShown = ({ openId, text }) => notifyListener(Number(openId.slice(1)), text);
  account.callback = async (request) => {
    const target = { origin: String(await gateway), path: `/channels/bench${new URL(request.url).search}` };
    const response = await proxy.request({ ...target, method: 'POST', body: await request.text() });
    return new Response(await response.body.text(), { status: response.statusCode });
  };
  async function sendMessage(user: number, text: string): Promise<void> {
    await gateway;
    await account.say(`o${user}`, text);
  }
  return {
    account: account.config,
    // The load ends on any text that is not the reply.
    sendMessage: (user, text) =>
      void sendMessage(user, text).catch((error: unknown) => notifyListener(user, String(error))),
    onText(listener) {
      notifyListener = listener;
    },
    close: async () => void (await Promise.all([proxy.destroy(), server.close()])),
  };
}

const row = createFoyerRow('foyer-wechat', startWechatChannel);

/** Safe-mode callbacks in, the customer-service API out. */
export const foyerWechat: Row = {
  ...row,
  start(context) {
    const child = row.start(context);
    gateway = context.gateway;
    return child;
  },
};
