import { z } from 'zod';
import type { Adapter, AdapterHost } from '../../core/contracts/adapter.ts';
import type { AdapterEnvironment, DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { QqApiClient } from './api-client.ts';
import { createDownloader } from './files.ts';
import { QqGateway } from './gateway.ts';
import { formatCommand } from './mentions.ts';
import type { QqConfig } from './platform.ts';
import { sendText } from './sender.ts';
import { QqTranslator } from './translator.ts';
import { QqWebhook } from './webhook.ts';

/** Tencent publishes no limit. This is the lowest one that other clients use. */
const MAX_TEXT_LENGTH = 2000;
/** Three heartbeat intervals. */
const STALL_TIMEOUT_MS = 135_000;

const botUserSchema = z.object({ username: z.string() });

export function createQqAdapter(config: QqConfig, environment: AdapterEnvironment): Adapter {
  const api = new QqApiClient(config, environment);
  const translator = new QqTranslator(environment);
  const webhook = config.webhook ? new QqWebhook(config.app_secret, translator, environment) : undefined;
  const gateway = config.webhook ? undefined : new QqGateway(api, translator, environment);
  let connectionController: AbortController | undefined;
  let botName: string | undefined;

  async function start(host: AdapterHost): Promise<void> {
    connectionController = new AbortController();
    const { signal } = connectionController;
    if (webhook) webhook.host = host;
    await api.tokenProvider.getToken();
    botName ??= await fetchBotName(signal);
    signal.throwIfAborted();
    if (gateway) await gateway.start(host, signal);
    else host.alive();
  }

  /** The name is used only to format commands, so a failure does not stop the account. */
  async function fetchBotName(signal: AbortSignal): Promise<string | undefined> {
    try {
      return botUserSchema.safeParse(await api.call('/users/@me', { purpose: 'fetch the bot user', signal })).data
        ?.username;
    } catch (error) {
      if (!signal.aborted) environment.log.warn({ error }, "could not fetch the bot's name");
      return undefined;
    }
  }

  return {
    start,
    async stop() {
      connectionController?.abort();
      if (webhook) webhook.host = undefined;
      await gateway?.stop();
    },
    stalledAfterMs: gateway && STALL_TIMEOUT_MS,
    webhook: webhook && ((request) => webhook.handle(request)),

    maxLength: MAX_TEXT_LENGTH,
    allowance: (direct) => ({
      replies: direct ? config.direct_replies : config.group_replies,
      windowMs: (direct ? config.direct_window_minutes : config.group_window_minutes) * 60_000,
      size: { max: MAX_TEXT_LENGTH, unit: 'utf16' },
    }),
    send: (target, { text }, { sequence }) => sendText(api, target, text, sequence),
    download: createDownloader(api.http, new URL(api.url).origin),
    administers: async (userId, chat) => translator.isGroupAdmin(userId, chat.id),
    spell: (command, direct) => formatCommand(command, direct, botName),
  };
}

export async function* diagnoseAccount(
  config: QqConfig,
  environment: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  const api = new QqApiClient(config, environment);
  await api.tokenProvider.getToken();
  yield { status: 'ok', detail: 'app_id and app_secret are accepted' };
  await api.call('/users/@me', { purpose: 'fetch the bot user', signal: environment.signal });
  yield { status: 'ok', detail: 'This machine may call the API' };
}
