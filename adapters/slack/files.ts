import { BodyTooLargeError } from '../../core/common/bounded-body.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { OutboundFile } from '../../core/contracts/outbound.ts';
import { DownloadStatusError, type HttpResponse } from '../shared/http-client.ts';
import { TRANSFER_TIMEOUT_MS } from '../shared/timeouts.ts';
import type { SlackApiClient, SlackTransport } from './api-client.ts';

export const FILE_ORIGIN_PATTERN = /^https:\/\/files(-origin)?\.slack(-gov)?\.com$/;
const MAX_REDIRECT_COUNT = 3;
const MAX_TRANSCRIPT_BYTES = 256 * 1024;
const TRANSCRIPT_TIMEOUT_MS = 5000;

/** Downloads and uploads files. */
export class SlackFileTransfer {
  readonly #transport: SlackTransport;
  readonly #api: SlackApiClient;

  constructor(transport: SlackTransport, api: SlackApiClient) {
    this.#transport = transport;
    this.#api = api;
  }

  /** The URL comes from `files.info`, never from an event. */
  async download(id: string, maxBytes: number, signal: AbortSignal): Promise<Uint8Array> {
    const { file } = await this.#api.files.info({ file: id });
    if ((file?.size ?? 0) > maxBytes) throw new BodyTooLargeError(maxBytes);
    const { headers, body } = await this.#downloadUrl(
      file?.url_private_download ?? file?.url_private,
      maxBytes,
      signal,
    );
    const isSignInPage = String(headers['content-type']).startsWith('text/html') && file?.mimetype !== 'text/html';
    if (isSignInPage) throw createDownloadError('it returned a sign-in page');
    return body;
  }

  /** Returns the text of a clip's WebVTT file, or `undefined` if it has no cue. */
  async downloadTranscript(url: string): Promise<string | undefined> {
    const { body } = await this.#downloadUrl(url, MAX_TRANSCRIPT_BYTES, AbortSignal.timeout(TRANSCRIPT_TIMEOUT_MS));
    const cues = body.toString().split(/\r?\n\s*\n/);
    const texts = cues.flatMap((cue) => /^[\d:.]+ --> .*\r?\n([\s\S]*)/m.exec(cue)?.[1] ?? []);
    return (
      texts
        .join(' ')
        .replace(/<[^<>]*>/g, '')
        .replace(/\s+/g, ' ')
        .trim() || undefined
    );
  }

  /**
   * The file is invisible until `files.completeUploadExternal`, so a retry after an earlier step creates no duplicate.
   */
  async upload(file: OutboundFile, channel: string, threadTs: string | undefined): Promise<void> {
    const content = Buffer.from(file.content);
    const uploadTarget = await this.#api.files.getUploadURLExternal({ filename: file.name, length: content.length });
    const { statusCode, body } = await this.#transport.http.request(this.#parseSlackFileUrl(uploadTarget.upload_url), {
      method: 'POST',
      headers: { 'content-type': 'application/octet-stream' },
      body: content,
      signal: AbortSignal.timeout(TRANSFER_TIMEOUT_MS),
    });
    await body.dump();
    if (statusCode !== 200) throw new FoyerError('slack_upload', `Slack rejected the file upload (HTTP ${statusCode})`);
    const files = [{ id: uploadTarget.file_id, title: file.name }];
    await this.#api.apiCall('files.completeUploadExternal', { files, channel_id: channel, thread_ts: threadTs });
  }

  /** Checks the origin of each redirect, since every request carries the bot token. */
  async #downloadUrl(rawUrl: string | undefined, maxBytes: number, signal: AbortSignal): Promise<HttpResponse<Buffer>> {
    let url = this.#parseSlackFileUrl(rawUrl);
    for (let redirectCount = 0; ; redirectCount++) {
      try {
        return await this.#transport.http.download(url.href, maxBytes, signal, {
          authorization: `Bearer ${this.#api.token}`,
        });
      } catch (error) {
        if (!(error instanceof DownloadStatusError)) throw error;
        const nextUrl = error.location && URL.parse(error.location, url.href)?.href;
        const allowedUrl = this.#transport.parseSlackUrl(nextUrl, FILE_ORIGIN_PATTERN);
        if (!allowedUrl || redirectCount === MAX_REDIRECT_COUNT) throw createDownloadError(`HTTP ${error.status}`);
        url = allowedUrl;
      }
    }
  }

  /** Allows Slack's origins only: the URL of an external file, such as one on Google Drive, is user-controlled. */
  #parseSlackFileUrl(rawUrl: string | undefined): URL {
    const url = this.#transport.parseSlackUrl(rawUrl, FILE_ORIGIN_PATTERN);
    if (url) return url;
    throw new FoyerError('slack_foreign_file', 'The file is not stored at Slack');
  }
}

function createDownloadError(reason: string): FoyerError {
  return new FoyerError(
    'slack_download',
    `Slack did not return the file (${reason}). Check that the app has files:read`,
  );
}
