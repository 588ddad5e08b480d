import { expect } from 'vitest';
import { onebot } from '../../../adapters/onebot/platform.ts';
import { OneBotServer } from '../../../testing/onebot/server.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

export const ANA = 20001;
export const BEN = 20002;
export const GROUP = 70001;

export async function setUp(options = {}, keys = {}) {
  const server = await registerCleanup(OneBotServer.start(options));
  return { server, ...(await createStandaloneAdapter(onebot, { ...server.account, ...keys })) };
}

export async function setUpConnected(options = {}) {
  const fixture = await setUp(options);
  await fixture.adapter.start(fixture.host);
  /** Sends a message, and returns it as the host received it. */
  async function receiveMessage(...message) {
    const id = String(fixture.server.say(...message).message_id);
    const find = () => fixture.host.messages.find(({ messageId }) => messageId === id);
    await expect.poll(find).toBeDefined();
    return find();
  }
  return { ...fixture, receiveMessage };
}
