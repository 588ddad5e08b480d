import type { WebhookInfo } from 'grammy/types';
import type { DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { TelegramApiClient, toGrammySignal } from './api-client.ts';

function checkWebhook(info: WebhookInfo, expectedUrl: string | undefined): DiagnosticResult {
  if (info.url && info.url !== expectedUrl) {
    // The path of another program's webhook is often its secret.
    const problem = `Telegram delivers to a webhook at ${URL.parse(info.url)?.host}`;
    const fix = expectedUrl
      ? 'not to webhook_url. Stop the program that set it; foyer start then takes over'
      : 'so the bot cannot be polled. Set webhook_url or, if nothing else uses this bot, open https://api.telegram.org/bot<token>/deleteWebhook';
    return { status: 'failed', detail: `${problem}, ${fix}` };
  }
  if (!expectedUrl) return { status: 'ok', detail: 'No webhook is in the way of polling' };
  if (!info.url) return { status: 'ok', detail: 'The webhook is not set yet: foyer start sets it' };
  if (info.pending_update_count === 0 || !info.last_error_date) return { status: 'ok', detail: 'The webhook is set' };
  return {
    status: 'failed',
    detail:
      `Telegram cannot deliver to webhook_url (${info.last_error_message}; ${info.pending_update_count} waiting). ` +
      'Check that Foyer runs, and that the address reaches its gateway over HTTPS',
  };
}

export async function* diagnoseAccount(
  token: string,
  webhookUrl: string | undefined,
  { apiUrl, proxy, mentionOnly, groupContextMessages, signal }: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  const { api } = new TelegramApiClient(token, { apiUrl, proxy });
  const bot = await api.getMe(toGrammySignal(signal));
  yield { status: 'ok', detail: `The token is that of @${bot.username}` };
  if (!bot.can_read_all_group_messages) {
    const consequence = groupContextMessages > 0 ? ', so the model gets no group context' : '';
    yield {
      status: mentionOnly && groupContextMessages === 0 ? 'ok' : 'warning',
      detail:
        `Privacy mode is on: in groups, only commands and replies are sure to arrive${consequence}. ` +
        'For more, make the bot an admin, or send /setprivacy to @BotFather',
    };
  }
  yield checkWebhook(await api.getWebhookInfo(toGrammySignal(signal)), webhookUrl);
}
