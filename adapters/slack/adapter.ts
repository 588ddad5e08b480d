import { sleep } from '../../core/common/clock.ts';
import type { Rate } from '../../core/common/rate-limiter.ts';
import type { Adapter, AdapterHost } from '../../core/contracts/adapter.ts';
import type { Target } from '../../core/contracts/outbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { getNativeId } from '../shared/translation.ts';
import { SlackApiClient, SlackTransport } from './api-client.ts';
import { SlackBackfill } from './backfill.ts';
import { SlackContextFetcher } from './context-fetcher.ts';
import { SlackDirectory } from './directory.ts';
import { ignoreApiError, SlackApiError, throwSendError } from './errors.ts';
import { SlackFileTransfer } from './files.ts';
import { SlackHistory } from './history.ts';
import { isEphemeral, toFoyerId } from './ids.ts';
import { fetchInstallation, type Installation } from './installation.ts';
import { SlackMessageReceiver } from './message-receiver.ts';
import type { SlackConfig } from './platform.ts';
import { SlackPreviewer } from './previewer.ts';
import { renderContent, type SlackPart } from './render.ts';
import { SlackSender } from './sender.ts';
import { SlackSocketMode } from './socket-mode.ts';
import { SlackStatusIndicator } from './status.ts';
import { SlackTranslator } from './translator.ts';
import { SlackUpdateHandler } from './update-handler.ts';
import { SlackWebhook } from './webhook.ts';

const HEALTH_CHECK_INTERVAL_MS = 30_000;
/** Longer than three health check intervals. */
const STALL_TIMEOUT_MS = 100_000;
const PREVIEW_INTERVAL_MS = 1000;
/** Slack removes a status after two minutes, and when any earlier reply arrives in the thread. */
const STATUS_INTERVAL_MS = 30_000;

export function createSlackAdapter(config: SlackConfig, environment: AdapterEnvironment): Adapter<SlackPart> {
  const { proxy, clock, log } = environment;
  const transport = new SlackTransport(proxy, environment.apiUrl);
  const api = new SlackApiClient(config.bot_token, transport.createClientOptions(), clock);
  const directory = new SlackDirectory(api, clock);
  const files = new SlackFileTransfer(transport, api);
  const previewer = new SlackPreviewer(api, clock);
  const history = new SlackHistory(api, clock);
  const status = new SlackStatusIndicator(api, directory, clock);
  const sender = new SlackSender({ api, directory, files, previewer, status });
  const lookups = { api, directory, files, history, clock };
  const webhook =
    config.signing_secret === undefined ? undefined : new SlackWebhook(config.signing_secret, environment);
  let connectionController: AbortController | undefined;
  /** Set by `start` and `getInstallation`. */
  let installation: Installation | undefined;

  async function start(host: AdapterHost): Promise<void> {
    connectionController?.abort();
    connectionController = new AbortController();
    const { signal } = connectionController;
    const onFailure = (error: unknown): void => void (signal.aborted || host.failed(error));
    const abortableApi = new SlackApiClient(config.bot_token, transport.createClientOptions(signal), clock);
    const pendingHandlers = createHandlers(abortableApi, host, signal);
    if (webhook)
      webhook.updateHandler = pendingHandlers.then(({ updateHandler }) => updateHandler).catch(() => undefined);
    const handlers = await pendingHandlers;
    if (config.app_token !== undefined) {
      const appApi = new SlackApiClient(config.app_token, transport.createClientOptions(signal), clock);
      await new SlackSocketMode({ ...handlers, appApi, proxy, clock, signal, onFailure }).connect();
    }
    void handlers.backfill.fillGaps();
    host.alive();
    monitorToken(abortableApi, host, signal).catch(onFailure);
  }

  async function createHandlers(
    abortableApi: SlackApiClient,
    host: AdapterHost,
    signal: AbortSignal,
  ): Promise<{ updateHandler: SlackUpdateHandler; backfill: SlackBackfill }> {
    const fetched = await fetchInstallation(abortableApi);
    signal.throwIfAborted();
    installation = fetched;
    log.info({ place: toFoyerId(fetched.team) }, 'Slack accepted the bot token');
    const translator = new SlackTranslator(fetched, lookups);
    const connection = { receiver: new SlackMessageReceiver(translator, host), host, clock, log, signal };
    const backfill = new SlackBackfill({ ...connection, api, history });
    await backfill.markGaps();
    signal.throwIfAborted();
    return {
      backfill,
      updateHandler: new SlackUpdateHandler({ ...connection, translator, backfill, directory, transport }),
    };
  }

  /** A turn can run on a node that has not started the account. */
  async function getInstallation(): Promise<Installation> {
    installation ??= await fetchInstallation(api);
    return installation;
  }

  /**
   * Polls `auth.test`: a socket stays open after the bot token is revoked, and the HTTP transport has no connection.
   */
  async function monitorToken(abortableApi: SlackApiClient, host: AdapterHost, signal: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(clock, HEALTH_CHECK_INTERVAL_MS, signal);
      if (signal.aborted) return;
      try {
        await abortableApi.auth.test();
        host.alive();
      } catch (error) {
        if (error instanceof SlackApiError || signal.aborted) throw error;
        log.warn({ error }, 'Slack did not answer a health check');
      }
    }
  }

  return {
    start,
    async stop() {
      connectionController?.abort();
      previewer.cancelRetries();
      if (webhook) webhook.updateHandler = undefined;
    },
    stalledAfterMs: STALL_TIMEOUT_MS,
    backfills: true,
    webhook: webhook && ((request) => webhook.handle(request)),

    render: renderContent,
    rates: getRateLimits,
    send: (target, part, options) => sender.send(target, part, options).catch(throwSendError),
    sendFile: (target, file) => sender.sendFile(target, file).catch(throwSendError),
    typing: { everyMs: STATUS_INTERVAL_MS, show: async (target) => status.showStatus(target) },
    preview: {
      intervalMs: () => PREVIEW_INTERVAL_MS,
      update: (target, markdown, { handle }) => previewer.update(target, markdown, handle),
      remove: (_target, handle) => previewer.remove(handle),
    },
    privately: (target) => (target.userId ? { ...target, ephemeral: true } : undefined),

    download: (attachment, maxBytes, signal) => files.download(attachment.ref, maxBytes, signal),
    fetchContext: async (chat, range, signal) =>
      new SlackContextFetcher(await getInstallation(), lookups).fetchContext(chat, range, signal),
    async administers(userId) {
      const current = await getInstallation();
      return (await directory.isAdmin(getNativeId(userId), current).catch(ignoreApiError(/^user_not_/))) ?? false;
    },
    // Replies in a channel are posted in a thread, where Slack does not support slash commands.
    spell: (command, direct) =>
      direct || !installation ? `/foyer ${command}` : `@${installation.botName} /${command}`,
  };
}

function getRateLimits(target: Target): Rate[] {
  if (isEphemeral(target)) return [{ key: 'ephemeral', count: 100, perMs: 60_000 }];
  return [{ key: `chat:${target.chatId}`, count: 1, perMs: 1000, allowsBursts: true }];
}
