import { existsSync, writeFileSync } from 'node:fs';
import { FoyerError } from '../../core/common/errors.ts';
import type { Adapter } from '../../core/contracts/adapter.ts';
import type { AdapterEnvironment, DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { InboundBuffer } from '../shared/inbound-buffer.ts';
import { escapeActiveMarkup } from '../wechat/render.ts';
import { WechatyIdMapper } from './ids.ts';
import type { WechatyConfig } from './platform.ts';
import { loadSdk } from './sdk-loader.ts';
import { type SessionDependencies, WechatySession } from './session.ts';

export function createWechatyAdapter(config: WechatyConfig, environment: AdapterEnvironment): Adapter {
  const { account, apiUrl, clock, log } = environment;
  if (apiUrl) {
    const advice = 'only the puppet knows its hosts, so set its address in puppet_options';
    throw new FoyerError('wechaty_api_url', `channels.${account}.api_url cannot be honoured: ${advice}`);
  }
  const sdk = loadSdk(account, config.puppet);
  const dependencies: SessionDependencies = {
    clock,
    log,
    sdk,
    config,
    idMapper: new WechatyIdMapper(config.puppet, log),
    buffer: new InboundBuffer(environment),
  };
  let session: WechatySession | undefined;

  function requireSession(): WechatySession {
    if (session?.self) return session;
    throw new FoyerError('wechaty_logged_out', 'The account is not logged in to WeChat');
  }

  return {
    async start(host) {
      const file = config.session_file;
      // The file contains login credentials, and Wechaty would create it world-readable.
      if (file && !existsSync(file)) writeFileSync(file, '{}', { mode: 0o600 });
      session = new WechatySession(dependencies, host);
      await session.start();
    },
    async stop() {
      const previousSession = session;
      session = undefined;
      await previousSession?.close();
    },
    maxLength: 2000,
    // WeChat publishes no rate limit for personal accounts, and bans those with automated traffic patterns.
    rates: ({ chatId }) => [{ key: `chat:${chatId}`, count: 1, perMs: 1000 }],
    async send({ chatId, mention }, { text }, { index }) {
      const contactId = mention && index === 0 ? dependencies.idMapper.toContactId(mention.userId) : undefined;
      if (!mention || !contactId) return requireSession().send(chatId, escapeActiveMarkup(text));
      // The id list determines who is notified. An `@` in the name would display as a second mention.
      const label = `@${mention.name.replaceAll('@', '＠')}\u2005`;
      return requireSession().send(chatId, escapeActiveMarkup(label + text), [contactId]);
    },
    download: async ({ ref }, maxBytes, signal) => requireSession().download(ref, maxBytes, signal),
    spell: (command, direct) => (direct || !session?.self ? `/${command}` : `@${session.self.name()} /${command}`),
  };
}

export async function* diagnoseAccount(
  config: WechatyConfig,
  environment: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  // The adapter is not started: a second login would end the running one.
  createWechatyAdapter(config, environment);
  yield { status: 'ok', detail: `Wechaty and ${config.puppet} load. Only foyer start tries the login` };
}
