import { extname } from 'node:path';
import { Routes } from 'discord.js';
import { FoyerError } from '../../core/common/errors.ts';
import type { Attachment } from '../../core/contracts/inbound.ts';
import { DownloadStatusError } from '../shared/http-client.ts';
import { getAttachmentKind } from '../shared/translation.ts';
import type { DiscordApiClient } from './api-client.ts';
import { type MessageContent, messageSchema, type PostedMessage } from './payloads.ts';

const CDN_ORIGINS = ['https://cdn.discordapp.com', 'https://media.discordapp.net'];
/** The CDN's statuses for a URL whose signature has expired. */
const EXPIRED_URL_STATUSES = [403, 404];

function listFiles(message: PostedMessage): MessageContent['attachments'] {
  return [message, ...message.message_snapshots.map((snapshot) => snapshot.message)].flatMap(
    ({ attachments }) => attachments,
  );
}

/** Each `ref` includes the message id, so that an expired URL can be refreshed. */
export function getAttachments(message: PostedMessage): Attachment[] | undefined {
  const attachments = listFiles(message).map(
    ({ id, url, filename, title, content_type, size, duration_secs }): Attachment => ({
      kind: getAttachmentKind(content_type),
      ref: [message.channel_id, message.id, id, encodeURIComponent(url.toWellFormed())].join(' '),
      name: title ? title + extname(filename ?? '') : filename,
      mimeType: content_type?.split(';', 1)[0],
      size,
      durationSeconds: duration_secs ?? undefined,
    }),
  );
  return attachments.length > 0 ? attachments : undefined;
}

/** Downloads attachments from Discord's hosts only, without sending the bot token. */
export class DiscordDownloader {
  readonly #api: DiscordApiClient;

  constructor(api: DiscordApiClient) {
    this.#api = api;
  }

  async download({ ref }: Attachment, maxBytes: number, signal: AbortSignal): Promise<Uint8Array> {
    const [channelId = '', messageId = '', fileId, encodedUrl = ''] = ref.split(' ');
    const file = await this.#downloadUnlessExpired(decodeURIComponent(encodedUrl), maxBytes, signal);
    if (file) return file;
    const message = await this.#api.call(
      'refresh an attachment URL',
      'get',
      Routes.channelMessage(channelId, messageId),
      {
        signal,
      },
    );
    const renewed = listFiles(messageSchema.parse(message)).find(({ id }) => id === fileId);
    const retriedFile = renewed && (await this.#downloadUnlessExpired(renewed.url, maxBytes, signal));
    if (!retriedFile) throw createDownloadError('it was removed');
    return retriedFile;
  }

  async #downloadUnlessExpired(url: string, maxBytes: number, signal: AbortSignal): Promise<Uint8Array | undefined> {
    const origin = URL.parse(url)?.origin ?? '';
    if (![this.#api.origin, ...CDN_ORIGINS].includes(origin)) throw createDownloadError("it is not on Discord's hosts");
    try {
      return (await this.#api.http.download(url, maxBytes, signal)).body;
    } catch (error) {
      if (error instanceof DownloadStatusError && EXPIRED_URL_STATUSES.includes(error.status)) return undefined;
      throw error;
    }
  }
}

function createDownloadError(reason: string): FoyerError {
  return new FoyerError('discord_download_failed', `Could not download an attachment: ${reason}`);
}
