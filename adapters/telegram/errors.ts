import type { ResponseParameters } from 'grammy/types';
import { FoyerError } from '../../core/common/errors.ts';
import { SendError } from '../../core/contracts/outbound.ts';
import { DEFAULT_RETRY_AFTER_SECONDS } from '../shared/api-errors.ts';
import { createChatMovedEvent } from './ids.ts';

/** An error response from the Bot API. Unlike grammy's error, it does not contain the request. */
export class TelegramApiError extends FoyerError {
  readonly status: number;
  readonly description: string;
  readonly parameters: ResponseParameters;

  constructor(method: string, status: number, description: string, parameters: ResponseParameters = {}) {
    // Some descriptions end with a quotation from the message.
    const reason = description.replace(/ ["'].*/s, '').slice(0, 200);
    super('telegram_refused', `Telegram refused ${method} (${status} ${reason})${getAdvice(method, status, reason)}`);
    this.status = status;
    this.description = reason;
    this.parameters = parameters;
  }

  /** Defined for status 429 only. */
  get retryAfterMs(): number | undefined {
    return this.status === 429 ? (this.parameters.retry_after ?? DEFAULT_RETRY_AFTER_SECONDS) * 1000 : undefined;
  }
}

function getAdvice(method: string, status: number, reason: string): string {
  if (status === 401) return ': the bot token is wrong or was revoked. Get the current one from @BotFather';
  if (status === 404 && method === 'getMe') return ': bot_token is not a bot token, or api_url is wrong';
  if (status !== 409) return '';
  if (/webhook/i.test(reason)) {
    return (
      ': a webhook is set for this bot, so it cannot be polled. Set webhook_url to receive by webhook or, ' +
      'if nothing else uses this bot, open https://api.telegram.org/bot<token>/deleteWebhook'
    );
  }
  return ': another program is polling with this bot token. Stop the other instance, or give each its own bot';
}

/** Whether `error` is a 400 that matches `description`, other than a chat migration. */
export function isBadRequest(error: unknown, description?: RegExp): boolean {
  if (!(error instanceof TelegramApiError) || error.status !== 400 || error.parameters.migrate_to_chat_id) return false;
  return description?.test(error.description) ?? true;
}

/** Maps an API error to a `SendError`. Any other error, including a revoked token, is returned as is and retried. */
export function toSendError(error: unknown, chatId: string): unknown {
  if (!(error instanceof TelegramApiError)) return error;
  const { message, status, retryAfterMs } = error;
  const newId = error.parameters.migrate_to_chat_id;
  if (retryAfterMs !== undefined) return new SendError(message, { kind: 'rate-limited', retryAfterMs });
  if (newId) return new SendError(message, { kind: 'moved', move: createChatMovedEvent(chatId, newId) });
  return status === 400 || status === 403 || status === 413 ? new SendError(message, { kind: 'refused' }) : error;
}
