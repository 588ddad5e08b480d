import { crc32 } from 'node:zlib';
import { type Api, InputFile } from 'grammy';
import type { InlineKeyboardMarkup, Message, ReplyParameters } from 'grammy/types';
import type { Button, OutboundFile, SendOptions, Target } from '../../core/contracts/outbound.ts';
import { toGrammySignal } from './api-client.ts';
import { isBadRequest, TelegramApiError } from './errors.ts';
import { parseThreadId } from './ids.ts';
import { prependMention, removeEntities, renderContent, type TelegramPart } from './render.ts';
import type { TelegramConnection } from './update-handler.ts';

/** Telegram fetches URLs to preview them, so a prompt injection could exfiltrate chat content through a link. */
const NO_LINK_PREVIEW = { is_disabled: true };
const NOT_MODIFIED = /not modified/;

type RichMessage = { html: string; skip_entity_detection: true };
type PostOptions = ReturnType<typeof parseThreadId> & {
  reply_parameters?: ReplyParameters;
  reply_markup?: InlineKeyboardMarkup;
};

/** Sends messages, files, previews and typing indicators. */
export class TelegramSender {
  readonly #api: Api;
  #supportsDrafts = true;
  #supportsRichMessages = true;

  constructor(api: Api) {
    this.#api = api;
  }

  async send(target: Target, part: TelegramPart, { index, buttons, replaces }: SendOptions): Promise<void> {
    const { mention } = target;
    const addMention = (source: TelegramPart) => (mention && index === 0 ? prependMention(source, mention) : source);
    const message = addMention(part);
    if (replaces && (await this.#editMessage(target, replaces, message, buttons))) return;
    const options = buildPostOptions(target, index, buttons);
    const sendRichMessage = (richMessage: RichMessage) =>
      this.#api.sendRichMessage(target.chatId, richMessage, options);
    if (await this.#tryRichMessage(message, sendRichMessage)) return;
    await this.#postMessage(target, message, options, addMention(removeEntities(part)));
  }

  async sendFile(target: Target, file: OutboundFile, { index, buttons }: SendOptions): Promise<void> {
    // grammy writes the name into a header unquoted.
    const document = new InputFile(Buffer.from(file.content), file.name.replace(/[^\p{L}\p{N}._-]/gu, '_'));
    await this.#api.sendDocument(target.chatId, document, buildPostOptions(target, index, buttons));
  }

  async showTyping(target: Target): Promise<void> {
    const topic = parseThreadId(target.threadId);
    // `sendChatAction` does not support a channel's direct messages.
    if (topic.direct_messages_topic_id === undefined) await this.#api.sendChatAction(target.chatId, 'typing', topic);
  }

  /** A draft shows the last part. A preview message shows the first part, which later replaces it. */
  async updatePreview(target: Target, markdown: string, key: string, handle?: string): Promise<string | undefined> {
    const parts = await renderContent({ text: markdown, format: 'markdown' });
    const [firstPart] = parts;
    if (!firstPart) return handle;
    if (handle) {
      // A preview is never rich, because its last table or formula is incomplete.
      await this.#editMessage(target, handle, { ...firstPart, html: undefined });
      return handle;
    }
    if (target.direct && (await this.#sendDraft(target, parts.at(-1) ?? firstPart, key))) return undefined;
    const message = await this.#postMessage(target, firstPart, buildPostOptions(target, 0));
    return `${target.chatId}:${message.message_id}`;
  }

  async removePreview(target: Target, handle: string): Promise<void> {
    const messageId = getPreviewMessageId(target, handle);
    if (messageId !== undefined) await this.#api.deleteMessage(target.chatId, messageId);
  }

  /** `fallback` is sent if Telegram rejects the entities of `part`. */
  #postMessage(target: Target, part: TelegramPart, options: PostOptions, fallback?: TelegramPart): Promise<Message> {
    const post = ({ text, entities }: TelegramPart) =>
      this.#api.sendMessage(target.chatId, text, { ...options, entities, link_preview_options: NO_LINK_PREVIEW });
    return sendWithPlainFallback(part, post, fallback);
  }

  /** Returns false if the message was deleted or can no longer be edited. */
  async #editMessage(target: Target, handle: string, part: TelegramPart, buttons?: Button[]): Promise<boolean> {
    const messageId = getPreviewMessageId(target, handle);
    if (messageId === undefined) return false;
    const options = { chat_id: target.chatId, message_id: messageId, reply_markup: buildKeyboard(buttons) };
    const { raw } = this.#api;
    try {
      if (await this.#tryRichMessage(part, (rich_message) => raw.editMessageText({ ...options, rich_message })))
        return true;
      await sendWithPlainFallback(part, ({ text, entities }) =>
        raw.editMessageText({ ...options, text, entities, link_preview_options: NO_LINK_PREVIEW }),
      );
      return true;
    } catch (error) {
      if (!isBadRequest(error)) throw error;
      return isBadRequest(error, NOT_MODIFIED);
    }
  }

  /** Returns false if `part` is not rich, or if the server refuses it: servers without support return various errors. */
  async #tryRichMessage({ html }: TelegramPart, call: (message: RichMessage) => Promise<unknown>): Promise<boolean> {
    if (!html || !this.#supportsRichMessages) return false;
    try {
      await call({ html, skip_entity_detection: true });
      return true;
    } catch (error) {
      if (!(error instanceof TelegramApiError) || error.status === 429 || isBadRequest(error, NOT_MODIFIED))
        throw error;
      // Only an unknown method is remembered, so that one reply's content cannot affect another chat.
      if (error.status === 404) this.#supportsRichMessages = false;
      return false;
    }
  }

  /** Returns false on failure: servers without draft support return a variety of errors. */
  async #sendDraft(target: Target, part: TelegramPart, key: string): Promise<boolean> {
    if (!this.#supportsDrafts) return false;
    const draft = {
      chat_id: Number(target.chatId),
      ...parseThreadId(target.threadId),
      draft_id: crc32(key) >>> 1 || 1,
    };
    try {
      return await sendWithPlainFallback(part, ({ text, entities }) =>
        this.#api.raw.sendMessageDraft({ ...draft, text, entities }),
      );
    } catch (error) {
      const status = error instanceof TelegramApiError ? error.status : undefined;
      // A fallback message would fail with the same status.
      if (status === 403 || status === 429) throw error;
      if (status === 404) this.#supportsDrafts = false;
      return false;
    }
  }
}

/** If Telegram rejects the entities of `part`, sends `fallback`, and then the text without any entity. */
async function sendWithPlainFallback<T>(
  part: TelegramPart,
  call: (part: TelegramPart) => Promise<T>,
  fallback?: TelegramPart,
): Promise<T> {
  try {
    return await call(part);
  } catch (error) {
    if (!part.entities || !isBadRequest(error, /entit|url|user/i)) throw error;
    return sendWithPlainFallback(fallback ?? removeEntities(part), call);
  }
}

/** Message ids are per chat: after a group migration, the id in `handle` identifies another message. */
function getPreviewMessageId(target: Target, handle: string): number | undefined {
  const [chatId, messageId] = handle.split(':');
  return chatId === target.chatId ? Number(messageId) : undefined;
}

function buildPostOptions(target: Target, index: number, buttons?: Button[]): PostOptions {
  return {
    ...parseThreadId(target.threadId),
    reply_parameters: buildReplyParameters(target, index),
    reply_markup: buildKeyboard(buttons),
  };
}

/** In a group, the first part references the original message. */
function buildReplyParameters(target: Target, index: number): ReplyParameters | undefined {
  if (target.direct || !target.replyTo || index > 0) return undefined;
  return { message_id: Number(target.replyTo), allow_sending_without_reply: true };
}

function buildKeyboard(buttons: Button[] | undefined): InlineKeyboardMarkup | undefined {
  if (!buttons?.length) return undefined;
  return { inline_keyboard: [buttons.map(({ label, command }) => ({ text: label, callback_data: command }))] };
}

/** `undefined` sets the default menu, which is in English. */
const MENU_LANGUAGES = [undefined, 'ko', 'zh'] as const;
const MAX_DESCRIPTION_LENGTH = 256;

/** All users see the same menu, so it omits Admin and Owner commands. */
export async function publishCommandMenu({ api, host, signal }: TelegramConnection): Promise<void> {
  const publicCommands = host.commands.filter(({ leastRole }) => leastRole === 'guest' || leastRole === 'member');
  if (publicCommands.length === 0) return;
  for (const language of MENU_LANGUAGES) {
    const commands = publicCommands.map(({ name, description }) => ({
      command: name,
      description: (description[language ?? 'en'] ?? description.en).slice(0, MAX_DESCRIPTION_LENGTH),
    }));
    await api.setMyCommands(commands, { language_code: language }, toGrammySignal(signal));
  }
}
