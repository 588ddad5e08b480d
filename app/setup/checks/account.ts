import { systemClock } from '../../../core/common/clock.ts';
import { createLog } from '../../../core/common/log.ts';
import type { ProxySettings } from '../../../core/common/proxy.ts';
import { Redactor } from '../../../core/common/redactor.ts';
import type { AccountConfig } from '../../../core/config/accounts.ts';
import type { Config } from '../../../core/config/config.ts';
import { DEFAULT_AGENT } from '../../../core/config/settings.ts';
import type { AdapterEnvironment } from '../../../core/contracts/platform.ts';
import { type Check, reportWarning } from '../check.ts';

export function createSilentEnvironment({ name, apiUrl }: AccountConfig, proxy?: ProxySettings): AdapterEnvironment {
  return { account: name, apiUrl, proxy, clock: systemClock, log: createLog('silent', new Redactor(), () => {}) };
}

export function createAccountCheck(account: AccountConfig, { proxy, agent }: Config): Check {
  const groupContextMessages = agent?.group_context_messages ?? DEFAULT_AGENT.group_context_messages;
  const { name, platform, keys, mentionOnly } = account;
  return {
    name: `channels.${name}`,
    fix: `Check the ${proxy ? 'proxy' : 'network'}, and ${'url' in platform.keys.shape ? 'url' : 'api_url if it is set'}`,
    async *run(signal) {
      if (platform.diagnose)
        yield* platform.diagnose(keys, {
          ...createSilentEnvironment(account, proxy),
          mentionOnly,
          groupContextMessages,
          signal,
        });
      else yield reportWarning('This platform has no diagnostic check. Read the log of foyer start');
    },
  };
}
