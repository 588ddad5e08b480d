import { MockWechatyClient } from '../../test/wechaty/mock-client.ts';
import type { Channel } from '../row.ts';
import { createFoyerRow } from '../rows/foyer.ts';

const USER_ID_PREFIX = 'wxid_';

async function startWechatyChannel(): Promise<Channel> {
  const client = await MockWechatyClient.start();
  return {
    account: client.getAccountConfig(),
    sendMessage: (user, text) => void client.sendMessage(USER_ID_PREFIX + user, text),
    onText(listener) {
      client.onSent = ({ to, text }) => listener(Number(to.slice(USER_ID_PREFIX.length)), text);
    },
    close: () => client.close(),
  };
}

/** On the mock puppet, which speaks no WeChat protocol: a real puppet adds its own cost. */
export const foyerWechaty = createFoyerRow('foyer-wechaty', startWechatyChannel);
