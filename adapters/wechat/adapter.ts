import { sleep } from '../../core/common/clock.ts';
import type { Adapter, AdapterHost, ReplyQuota } from '../../core/contracts/adapter.ts';
import { type Part, SendError, type Target } from '../../core/contracts/outbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { WechatApiClient } from './api-client.ts';
import { CallbackVerifier } from './callback-verifier.ts';
import { hasErrorCode, NOT_PERMITTED_CODE, toSendError } from './errors.ts';
import { CALLBACK_TIMEOUT_MS, MAX_CALLBACK_ATTEMPTS, PendingCallbackRegistry } from './pending-callbacks.ts';
import type { WechatConfig } from './platform.ts';
import { escapeActiveMarkup } from './render.ts';
import { getMessageKey } from './translator.ts';
import { WechatWebhook } from './webhook.ts';

/** An account's secret can be reset, and its verification granted or lapse, while Foyer runs. */
const HEALTH_CHECK_INTERVAL_MS = 3_600_000;

export function createWechatAdapter(config: WechatConfig, environment: AdapterEnvironment): Adapter {
  const { clock, log } = environment;
  const api = new WechatApiClient(config, environment);
  const pendingCallbacks = new PendingCallbackRegistry(clock);
  const webhook = new WechatWebhook(new CallbackVerifier(config, clock), pendingCallbacks, environment);
  const size = { max: config.reply_bytes, unit: 'bytes' } as const;
  const apiQuota: ReplyQuota = {
    replies: config.replies_per_message,
    windowMs: config.reply_window_minutes * 60_000,
    replacesEarlier: true,
    size,
  };
  const passiveReplyQuota: ReplyQuota = { replies: 1, windowMs: MAX_CALLBACK_ATTEMPTS * CALLBACK_TIMEOUT_MS, size };
  let connectionController: AbortController | undefined;

  if (config.plaintext)
    log.warn('plaintext = true: WeChat does not sign the messages, so use it for test accounts only');

  function updateReplyMode(canUseSendApi: boolean): void {
    if (!canUseSendApi && !webhook.usesPassiveReplies) {
      log.warn('the account may not use the customer-service API (48001): each message gets one reply, within 14 s');
    }
    webhook.usesPassiveReplies = !canUseSendApi;
  }

  async function monitorPermission(host: AdapterHost, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const canUseSendApi = await api.probeSendPermission();
      if (canUseSendApi !== undefined) updateReplyMode(canUseSendApi);
      host.alive();
      await sleep(clock, HEALTH_CHECK_INTERVAL_MS, signal);
    }
  }

  async function send({ chatId, replyTo }: Target, part: Part): Promise<void> {
    const text = escapeActiveMarkup(part.text, size.max);
    if (webhook.usesPassiveReplies) {
      if (replyTo !== undefined && (await pendingCallbacks.offerReply(getMessageKey(chatId, replyTo), text))) return;
      throw new SendError('No WeChat callback is open to carry the reply', { kind: 'allowance-over' });
    }
    await api.sendText(chatId, text).catch((error: unknown) => {
      if (hasErrorCode(error, NOT_PERMITTED_CODE)) updateReplyMode(false);
      throw toSendError(error);
    });
  }

  return {
    async start(host) {
      connectionController?.abort();
      connectionController = new AbortController();
      webhook.host = host;
      monitorPermission(host, connectionController.signal).catch((error: unknown) => host.failed(error));
    },
    async stop() {
      connectionController?.abort();
      pendingCallbacks.endAll();
    },
    send,
    allowance: () => (webhook.usesPassiveReplies ? passiveReplyQuota : apiQuota),
    webhook: (request) => webhook.handle(request),
    download: (attachment, maxBytes, signal) => api.downloadImage(attachment.ref, maxBytes, signal),
  };
}
