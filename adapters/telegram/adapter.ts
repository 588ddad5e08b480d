import type { Rate } from '../../core/common/rate-limiter.ts';
import type { Adapter, AdapterHost } from '../../core/contracts/adapter.ts';
import type { Target } from '../../core/contracts/outbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { ignoreErrorIf } from '../shared/api-errors.ts';
import { getNativeId } from '../shared/translation.ts';
import { TelegramApiClient, toGrammySignal } from './api-client.ts';
import { isBadRequest, toSendError } from './errors.ts';
import { pollUpdates } from './polling.ts';
import { renderContent, type TelegramPart } from './render.ts';
import { publishCommandMenu, TelegramSender } from './sender.ts';
import { type TelegramConnection, TelegramUpdateHandler } from './update-handler.ts';
import { TelegramWebhook } from './webhook.ts';

/** Three long polls, or three webhook health checks. */
const STALL_TIMEOUT_MS = 90_000;
/** Telegram shows the typing indicator for 5 seconds. */
const TYPING_INTERVAL_MS = 4500;
/** A draft expires after 30 seconds. */
const DRAFT_REFRESH_INTERVAL_MS = 15_000;
const DEEP_LINK_PAYLOAD = /^[\w-]{1,64}$/;

export function createTelegramAdapter(
  token: string,
  webhookUrl: string | undefined,
  { apiUrl, proxy, clock, log }: AdapterEnvironment,
): Adapter<TelegramPart> {
  const client = new TelegramApiClient(token, { apiUrl, proxy });
  const { api } = client;
  const sender = new TelegramSender(api);
  const webhook = webhookUrl === undefined ? undefined : new TelegramWebhook(webhookUrl, token);
  let connectionController: AbortController | undefined;
  /** Set by the first successful `start`. */
  let username: string | undefined;
  let menuPublished = false;

  async function start(host: AdapterHost): Promise<void> {
    connectionController?.abort();
    connectionController = new AbortController();
    const { signal } = connectionController;
    const connection: TelegramConnection = { api, host, clock, log, signal };
    const bot = await api.getMe(toGrammySignal(signal));
    username = bot.username;
    if (!username) throw new Error('Telegram getMe returned a bot without a username');
    const updateHandler = new TelegramUpdateHandler(connection, { id: bot.id, username });
    await webhook?.register(connection, updateHandler);
    (webhook ? webhook.monitorDelivery(connection) : pollUpdates(connection, updateHandler)).catch((error: unknown) => {
      if (!signal.aborted) host.failed(error);
    });
    if (!menuPublished) void tryPublishCommandMenu(connection);
  }

  async function tryPublishCommandMenu(connection: TelegramConnection): Promise<void> {
    try {
      await publishCommandMenu(connection);
      menuPublished = true;
    } catch (error) {
      if (!connection.signal.aborted) log.warn({ error }, 'could not set the Telegram command menu');
    }
  }

  return {
    start,
    stop: async () => connectionController?.abort(),
    stalledAfterMs: STALL_TIMEOUT_MS,
    webhook: webhook && ((request) => webhook.handle(request)),

    render: renderContent,
    rates: getRateLimits,
    send: (target, part, options) => translateSendError(target, sender.send(target, part, options)),
    sendFile: (target, file, options) => translateSendError(target, sender.sendFile(target, file, options)),
    typing: { everyMs: TYPING_INTERVAL_MS, show: (target) => translateSendError(target, sender.showTyping(target)) },
    preview: {
      // A group allows 20 edits a minute.
      intervalMs: (target) => (target.direct ? 1000 : 3500),
      update: (target, markdown, { key, handle }) =>
        translateSendError(target, sender.updatePreview(target, markdown, key, handle)),
      refreshIntervalMs: DRAFT_REFRESH_INTERVAL_MS,
      remove: (target, handle) => sender.removePreview(target, handle),
    },
    // The id of a direct chat equals the user's id.
    privately: ({ userId }) => (userId ? { chatId: getNativeId(userId), direct: true, userId } : undefined),

    download: (attachment, maxBytes, signal) => client.download(attachment.ref, maxBytes, signal),
    async administers(userId, chat) {
      const member = await api.getChatMember(chat.id, Number(getNativeId(userId))).catch(ignoreErrorIf(isBadRequest));
      return member?.status === 'creator' || member?.status === 'administrator';
    },
    // Under privacy mode, a bare command may never reach the bot.
    spell: (command, direct) => `/${direct || !username ? command : command.replace(/^\w+/, `$&@${username}`)}`,
    inviteLink: (code) =>
      username && DEEP_LINK_PAYLOAD.test(code) ? `https://t.me/${username}?start=${code}` : undefined,
  };
}

function getRateLimits({ chatId, direct }: Target): Rate[] {
  const commonLimits = [
    { key: 'account', count: 30, perMs: 1000, wholeAccount: true },
    { key: `chat:${chatId}`, count: 1, perMs: 1000, allowsBursts: true },
  ];
  return direct ? commonLimits : [...commonLimits, { key: `group:${chatId}`, count: 20, perMs: 60_000 }];
}

function translateSendError<T>(target: Target, call: Promise<T>): Promise<T> {
  return call.catch((error: unknown) => {
    throw toSendError(error, target.chatId);
  });
}
