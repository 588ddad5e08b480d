import { expect } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import type { Toml } from '../../../testing/temp-deployment.ts';
import type { AccountOptions } from '../../../testing/wechat/account.ts';
import { WechatServer } from '../../../testing/wechat/server.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';

export const LAN = 'oLan_-123';

/** Starts Foyer with one Official Account. Foyer and the mock server share a manual clock. */
export async function startFoyer({ config, ...options }: AccountOptions & { config?: Toml } = {}) {
  const clock = new ManualClock();
  const server = await registerCleanup(WechatServer.start(clock));
  const account = server.account(options);
  const foyer = await startHarness({ clock, config: { ...config, channels: { wechat: account.config } } });
  foyer.model.respond = ({ lastUserText }) => `re ${lastUserText}`;
  account.callback = async (request) =>
    foyer.server.runtime.findAdapter('wechat')?.webhook?.(request) ?? Response.error();
  const waitUntilHealthy = () => expect.poll(() => foyer.server.runtime.getHealth().wechat?.state).toBe('healthy');
  await waitUntilHealthy();

  /** Sends a message as `LAN`, and returns the replies. */
  async function getReplies(content: Parameters<typeof account.say>[1]) {
    const before = account.textsTo(LAN).length;
    await account.say(LAN, content);
    await foyer.idle();
    return account.textsTo(LAN).slice(before);
  }
  async function expectNothingHappened() {
    await foyer.idle();
    expect(await foyer.runCliJson('identity list')).toEqual([]);
    expect(foyer.model.requests).toEqual([]);
  }
  return { clock, server, account, foyer, waitUntilHealthy, getReplies, expectNothingHappened };
}
