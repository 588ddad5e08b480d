import type { ServerResponse } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import type { SentMessage, TelegramBot } from './bot.ts';
import { checkMessage, checkRichHtml, FloodLimits, removeTags } from './limits.ts';
import { createBadRequestError, type Params } from './wire.ts';

export interface BotOptions {
  /** What `getMe` reports; on, unless given. Messages are passed on either way. */
  privacyMode?: boolean;
  /** By default `foyer_bot`. */
  username?: string;
  /** Answers 429 to messages that pass the published rates. */
  floodLimits?: boolean;
  /** False answers `sendMessageDraft` with 404, as an older Bot API server does. */
  drafts?: boolean;
  /** False answers `sendRichMessage` with 404 and ignores `rich_message` in an edit, as an older server does. */
  richMessages?: boolean;
}

export type Methods = Record<string, ((params: Params, response: ServerResponse) => unknown) | undefined>;

const MAX_DOWNLOAD_BYTES = 20 * 1024 * 1024;

/** The Bot API methods of one bot. Each returns its result or throws a `Refusal`. */
export function createMethods(bot: TelegramBot, options: BotOptions): Methods {
  const flood = options.floodLimits ? new FloodLimits() : undefined;
  const { updates } = bot;

  function postMessage(params: Params): object {
    const chatId = getChatId(params);
    flood?.recordCall('message', chatId, Date.now());
    const destination = { chatId, threadId: params.message_thread_id, replyTo: params.reply_parameters?.message_id };
    return bot.wireForm(bot.post({ ...destination, ...parseContent(params), file: params.document }));
  }

  function postRichMessage(params: Params): object {
    checkRichHtml(params.rich_message?.html);
    return postMessage(params);
  }

  function findMessage(params: Params, action: string): SentMessage {
    const message = bot.messagesIn(getChatId(params)).findLast((sent) => sent.messageId === params.message_id);
    if (!message) throw createBadRequestError(`message to ${action} not found`);
    return message;
  }

  return {
    getMe: () => ({ ...bot.user, can_read_all_group_messages: options.privacyMode === false }),
    getUpdates: (params, response) => updates.poll(params, response),
    setWebhook({ url, secret_token: secret, drop_pending_updates }) {
      if (secret !== undefined && !/^[\w-]{1,256}$/.test(secret)) {
        throw createBadRequestError('secret token contains unallowed characters');
      }
      updates.webhook = url ? { url, secret } : undefined;
      if (drop_pending_updates) updates.pending.length = 0;
      return true;
    },
    deleteWebhook({ drop_pending_updates }) {
      updates.webhook = undefined;
      if (drop_pending_updates) updates.pending.length = 0;
      return true;
    },
    getWebhookInfo: () => ({
      url: updates.webhook?.url ?? '',
      has_custom_certificate: false,
      pending_update_count: updates.pending.length,
      last_error_date: updates.webhook?.lastError?.date,
      last_error_message: updates.webhook?.lastError?.message,
    }),
    sendMessage(params) {
      checkMessage(params);
      return postMessage(params);
    },
    sendRichMessage: options.richMessages === false ? undefined : postRichMessage,
    sendDocument(params) {
      if (!params.document?.content) throw createBadRequestError('file must be non-empty');
      return postMessage(params);
    },
    editMessageText(params) {
      if (params.rich_message && options.richMessages !== false) checkRichHtml(params.rich_message.html);
      else checkMessage(params);
      const message = findMessage(params, 'edit');
      flood?.recordCall('edit', message.chatId, Date.now());
      const content = parseContent(params);
      if (isDeepStrictEqual(message, { ...message, ...content }))
        throw createBadRequestError('message is not modified');
      Object.assign(message, content, { edits: message.edits + 1 });
      bot.onMessage?.(message);
      return bot.wireForm(message);
    },
    deleteMessage(params) {
      bot.delete(findMessage(params, 'delete'));
      return true;
    },
    sendMessageDraft: options.drafts === false ? undefined : sendMessageDraft,
    sendChatAction: (params) => Boolean(getChatId(params)),
    answerCallbackQuery: () => true,
    setMyCommands({ commands = [] }) {
      for (const { command, description } of commands) {
        if (!/^[a-z0-9_]{1,32}$/.test(command)) throw createBadRequestError('BOT_COMMAND_INVALID');
        if (description === '' || description.length > 256)
          throw createBadRequestError('BOT_COMMAND_DESCRIPTION_INVALID');
      }
      return true;
    },
    getChatMember(params) {
      const id = Number(params.user_id);
      const status = bot.admins.get(getChatId(params))?.includes(id) ? 'administrator' : 'member';
      return { status, user: { id, is_bot: false, first_name: `User ${id}` } };
    },
    getFile({ file_id = '' }) {
      const file = bot.files.get(file_id);
      if (!file) throw createBadRequestError('invalid file_id');
      if (file.length > MAX_DOWNLOAD_BYTES) throw createBadRequestError('file is too big');
      return { file_id, file_unique_id: file_id, file_size: file.length, file_path: `files/${file_id}` };
    },
  };
}

function sendMessageDraft(params: Params): true {
  if (getChatId(params) < 0) throw createBadRequestError('TEXTDRAFT_PEER_INVALID');
  if (!params.draft_id) throw createBadRequestError('RANDOM_ID_INVALID');
  if (params.text) checkMessage(params);
  return true;
}

function getChatId({ chat_id }: Params): number {
  const id = Number(chat_id);
  if (!id) throw createBadRequestError('chat not found');
  return id;
}

function parseContent(params: Params): Pick<SentMessage, 'text' | 'html' | 'entities' | 'buttons'> {
  const keys = params.reply_markup?.inline_keyboard.flat() ?? [];
  return {
    text: params.text ?? removeTags(params.rich_message?.html ?? ''),
    html: params.rich_message?.html,
    entities: params.entities ?? [],
    buttons: keys.map((key) => ({ label: key.text, data: 'callback_data' in key ? key.callback_data : '' })),
  };
}
