import { BodyTooLargeError } from '../common/bounded-body.ts';
import { SemaphoreQueueFullError } from '../common/fair-semaphore.ts';
import type { Log } from '../common/log.ts';
import type { Config } from '../config/config.ts';
import type { Attachment } from '../contracts/inbound.ts';
import type { Image } from '../contracts/model.ts';
import {
  AUDIO_UNSUPPORTED_TEXT,
  describeAttachmentMemoryLimit,
  describeDownloadFailure,
  describeEmptyTranscript,
  describeFileTooLarge,
  describeTooManyFiles,
  describeTruncatedFile,
  describeUnreadableAudio,
  describeUnreadableFile,
  describeUnreadableImage,
  VIDEO_UNSUPPORTED_TEXT,
} from '../i18n/attachments.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import { Refusal } from '../i18n/refusal.ts';
import { sanitizeDisplayName } from '../identity/profile.ts';
import { IMAGE_SIGNATURES, MAX_INPUT_MEGAPIXELS, prepareImage, UnreadableImageError } from '../models/images.ts';
import { extractText, mayBeReadable, truncateText, UnreadableDocumentError } from '../text/documents/extract.ts';
import { parseInSubprocess } from '../text/documents/subprocess.ts';
import {
  type AttachmentReservation,
  estimateAttachmentBytes,
  isAudioFile,
  ReservationExceededError,
} from './attachment-memory.ts';
import { AudioReader } from './audio-reader.ts';
import type { Task } from './task.ts';
import type { Transcribe } from './transcriber.ts';

export interface AttachmentDependencies {
  readonly config: Config;
  readonly log: Log;
}

const MAX_FILES_PER_MESSAGE = 100;

const isImageFile = (file: Attachment): boolean =>
  file.kind === 'image' || IMAGE_SIGNATURES.some(([type]) => type === file.mimeType);

const isReadableFile = (file: Attachment): boolean =>
  isImageFile(file) || (file.kind === 'document' && mayBeReadable(file));

/** Reads one message's files, within one shared limit of bytes and characters. */
class AttachmentReader {
  readonly images: Image[] = [];
  /** The file of each of `images`, with its exact `size`. */
  readonly imageFiles: Attachment[] = [];
  readonly texts: string[] = [];
  /** Lists the omitted files for the model, so that it does not invent their content. */
  readonly unreadableFileNotes: string[] = [];
  readonly warnings = new Set<LocalizedText>();
  readonly #audioReader: AudioReader | undefined;
  readonly #dependencies: AttachmentDependencies;
  readonly #task: Task;
  readonly #reservation: AttachmentReservation;
  readonly #isLastAttempt: boolean;
  #byteCount = 0;
  #characterCount = 0;

  /** Unless `isLastAttempt`, a file that exceeds `reservation` throws `ReservationExceededError`. */
  constructor(
    dependencies: AttachmentDependencies,
    task: Task,
    { reservation, audioReader }: { reservation: AttachmentReservation; audioReader: AudioReader | undefined },
    isLastAttempt: boolean,
  ) {
    this.#audioReader = audioReader;
    this.#reservation = reservation;
    this.#isLastAttempt = isLastAttempt;
    this.#dependencies = dependencies;
    this.#task = task;
  }

  async addAttachment(file: Attachment): Promise<void> {
    const name = JSON.stringify(sanitizeDisplayName(file.name ?? file.kind));
    const result = await (isAudioFile(file) ? this.#readAudio(file, name) : this.#readFile(file, name)).catch(
      (error: unknown) => this.#describeReadError(error, file, name),
    );
    if (typeof result === 'string') {
      this.texts.push(result);
      return;
    }
    this.warnings.add(result);
    this.unreadableFileNotes.push(`[They attached ${name}, which you cannot read.]`);
  }

  get #remainingCharacters(): number {
    return this.#dependencies.config.limits.attachment_characters - this.#characterCount;
  }

  get #parseOptions(): { tenant: string; signal: AbortSignal } {
    return { tenant: this.#task.row.tenant, signal: this.#task.abortController.signal };
  }

  #describeTruncation(name: string): LocalizedText {
    return describeTruncatedFile(name, this.#dependencies.config.limits.attachment_characters);
  }

  /** Returns undefined if the adapter cannot download files. */
  async #downloadFile(file: Attachment): Promise<Uint8Array | undefined> {
    const { account, abortController } = this.#task;
    const remainingBytes = this.#dependencies.config.limits.attachment_bytes - this.#byteCount;
    if ((file.size ?? 0) > remainingBytes) throw new BodyTooLargeError(remainingBytes);
    const maxBytes = Math.min(remainingBytes, this.#reservation.maxDownloadBytes);
    const bytes = await account.adapter.download?.(file, maxBytes, abortController.signal).catch((error: unknown) => {
      throw error instanceof BodyTooLargeError && maxBytes < remainingBytes ? new ReservationExceededError() : error;
    });
    abortController.signal.throwIfAborted();
    this.#byteCount += bytes?.length ?? 0;
    return bytes;
  }

  /** Returns the text for the model, or a warning for the sender. */
  async #readFile(file: Attachment, name: string): Promise<string | LocalizedText> {
    if (file.kind === 'video') return VIDEO_UNSUPPORTED_TEXT;
    if (!isReadableFile(file)) return describeUnreadableFile(name);
    const isImage = isImageFile(file);
    const maxChars = this.#remainingCharacters;
    if (!isImage && maxChars <= 0) return this.#describeTruncation(name);
    const bytes = await this.#downloadFile(file);
    if (!bytes) return describeUnreadableFile(name);
    const { tenant, signal } = this.#parseOptions;
    if (isImage) {
      const image = await prepareImage(bytes, tenant, signal);
      this.#reservation.retainImage(image.base64.length);
      this.images.push(image);
      this.imageFiles.push({ ...file, size: bytes.length });
      return '[They attached an image.]';
    }
    const { text, truncated } = await extractText({ ...file, bytes }, { maxChars, tenant, signal });
    this.#characterCount += text.length;
    if (truncated) this.warnings.add(this.#describeTruncation(name));
    return `[They attached the file ${name}${truncated ? ', of which this is the start' : ''}:]\n${text}`;
  }

  async #readAudio(file: Attachment, name: string): Promise<string | LocalizedText> {
    if (this.#remainingCharacters <= 0) return this.#describeTruncation(name);
    const transcript = file.transcript?.trim() || (await this.#transcribeAudio(file, name));
    if (typeof transcript !== 'string') return transcript;
    if (transcript === '') return describeEmptyTranscript(name);
    const { text, truncated } = truncateText(transcript, this.#remainingCharacters);
    this.#characterCount += text.length;
    if (truncated) this.warnings.add(this.#describeTruncation(name));
    return `[${truncated ? 'Start of the automatic' : 'Automatic'} transcript of the attached ${name}: ${JSON.stringify(text)}]`;
  }

  async #transcribeAudio(file: Attachment, name: string): Promise<string | LocalizedText> {
    if (!this.#audioReader) return AUDIO_UNSUPPORTED_TEXT;
    const previousResult = this.#audioReader.getResult(file);
    if (previousResult !== undefined) return previousResult;
    const bytes = await this.#downloadFile(file);
    if (!bytes) return describeDownloadFailure(name);
    const audio = await parseInSubprocess({ format: 'audio', bytes }, this.#parseOptions);
    this.#reservation.assertAudioFits(Math.max(bytes.length, audio.bytes.length));
    return this.#audioReader.transcribeFile(file, name, audio);
  }

  #describeReadError(error: unknown, file: Attachment, name: string): LocalizedText {
    const { abortController, caller } = this.#task;
    abortController.signal.throwIfAborted();
    if (error instanceof Refusal || (error instanceof ReservationExceededError && !this.#isLastAttempt)) throw error;
    if (error instanceof ReservationExceededError || error instanceof SemaphoreQueueFullError)
      return describeAttachmentMemoryLimit(name);
    if (error instanceof BodyTooLargeError)
      return describeFileTooLarge(name, this.#dependencies.config.limits.attachment_bytes);
    if (error instanceof UnreadableImageError) return describeUnreadableImage(name, MAX_INPUT_MEGAPIXELS);
    if (error instanceof UnreadableDocumentError)
      return isAudioFile(file) ? describeUnreadableAudio(name) : describeUnreadableFile(name);
    this.#dependencies.log.warn(
      { error, tenant: caller.tenant, request_id: caller.requestId },
      'a file could not be downloaded',
    );
    return describeDownloadFailure(name);
  }
}

export interface DownloadAdmission {
  reservation: AttachmentReservation;
  /** Runs before the first download, and throws if the files could not be used. */
  authorizeDownload(): Promise<void> | undefined;
  /** Undefined if the workspace has no transcription model. */
  transcribe: Transcribe | undefined;
  /** Receives the files of the images that were read. */
  onImagesRead(files: Attachment[]): void;
}

export async function readAttachments(
  dependencies: AttachmentDependencies,
  task: Task,
  { reservation, authorizeDownload, transcribe, onImagesRead }: DownloadAdmission,
): Promise<AttachmentReader> {
  const { attachments = [] } = task.envelope;
  const { signal } = task.abortController;
  const { attachment_bytes } = dependencies.config.limits;
  // The journal of a resumed turn already has its transcripts.
  const isTranscribed = (file: Attachment): boolean =>
    task.row.journal !== null && transcribe !== undefined && isAudioFile(file);
  const files = attachments.slice(0, MAX_FILES_PER_MESSAGE).filter((file) => !isTranscribed(file));
  const audioReader = transcribe && new AudioReader(dependencies.log, task, transcribe);
  const readFiles = async (isLastAttempt: boolean): Promise<AttachmentReader> => {
    const reader = new AttachmentReader(dependencies, task, { reservation, audioReader }, isLastAttempt);
    for (const file of files) await reader.addAttachment(file);
    if (attachments.length > MAX_FILES_PER_MESSAGE) reader.warnings.add(describeTooManyFiles(MAX_FILES_PER_MESSAGE));
    reservation.releaseDownloads();
    onImagesRead(reader.imageFiles);
    return reader;
  };
  const needsDownload = (file: Attachment): boolean =>
    isAudioFile(file) ? transcribe !== undefined && !file.transcript?.trim() : isReadableFile(file);
  const downloads = files.filter((file) => needsDownload(file) && (file.size ?? 0) <= attachment_bytes);
  if (downloads.length === 0) return readFiles(true);
  await authorizeDownload();
  await reservation.reserveBytes(estimateAttachmentBytes(downloads, attachment_bytes), signal);
  try {
    return await readFiles(false);
  } catch (error) {
    if (!(error instanceof ReservationExceededError)) throw error;
  }
  await reservation.reserveBytes(Infinity, signal);
  return readFiles(true);
}
