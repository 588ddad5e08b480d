import type { FairSemaphore, Permit } from '../common/fair-semaphore.ts';
import type { Attachment } from '../contracts/inbound.ts';
import { MAX_IMAGE_BYTES } from '../models/images.ts';

/** A download's chunks, and their concatenation. */
const DOWNLOAD_COPY_COUNT = 2;
/** An image's Base64 string, the provider's request body, and the socket's buffer. */
const IMAGE_COPY_COUNT = 3;
/** The download, its remuxed copy, and the provider's request body. */
const AUDIO_COPY_COUNT = 3;
/** Covers the copies of a typical photo after resizing. */
const ESTIMATED_IMAGE_BYTES = 2 * 2 ** 20;
/** Covers a platform that rounds sizes. */
const SIZE_MARGIN_BYTES = 64 * 1024;

/** The files need more memory than their declared sizes suggested. */
export class ReservationExceededError extends Error {}

/**
 * One turn's part of `limits.inflight_attachment_bytes`. The turn never waits while it holds any, so waiting cannot
 * deadlock: to get more, it discards its files and reserves again.
 */
export class AttachmentReservation implements Disposable {
  readonly #semaphore: FairSemaphore;
  readonly #tenant: string;
  #permit: Permit | undefined;
  /** Covers the images that were retained before `reserveAdditionalBytes`. */
  #previousPermit: Permit | undefined;
  #retainedBytes = 0;

  constructor(semaphore: FairSemaphore, tenant: string) {
    this.#semaphore = semaphore;
    this.#tenant = tenant;
  }

  /** The size of the largest file that fits beside the images so far. */
  get maxDownloadBytes(): number {
    return Math.floor(((this.#permit?.weight ?? 0) - this.#retainedBytes) / DOWNLOAD_COPY_COUNT);
  }

  /** Replaces the reservation. `Infinity` reserves the most that a workspace may hold. */
  async reserveBytes(byteCount: number, signal: AbortSignal): Promise<void> {
    this[Symbol.dispose]();
    this.#retainedBytes = 0;
    this.#permit = await this.#semaphore.acquire(this.#tenant, byteCount, signal);
  }

  /** Adds to the reservation, once and after `releaseDownloads`. If it holds images, it rejects instead of waiting. */
  async reserveAdditionalBytes(byteCount: number, signal: AbortSignal): Promise<void> {
    if (this.#retainedBytes === 0) return this.reserveBytes(byteCount, signal);
    const controller = new AbortController();
    const pendingPermit = this.#semaphore.acquire(this.#tenant, byteCount, controller.signal);
    controller.abort(new ReservationExceededError('limits.inflight_attachment_bytes is in use'));
    const permit = await pendingPermit;
    this.#previousPermit = this.#permit;
    this.#permit = permit;
    this.#retainedBytes = 0;
  }

  /** Throws `ReservationExceededError` unless the copies of an audio file fit beside the images so far. */
  assertAudioFits(byteCount: number): void {
    if (this.#retainedBytes + AUDIO_COPY_COUNT * byteCount > (this.#permit?.weight ?? 0))
      throw new ReservationExceededError();
  }

  /** Counts an image that the turn keeps until it ends. Throws `ReservationExceededError`. */
  retainImage(base64Length: number): void {
    const retainedBytes = this.#retainedBytes + IMAGE_COPY_COUNT * base64Length;
    if (retainedBytes > (this.#permit?.weight ?? 0)) throw new ReservationExceededError();
    this.#retainedBytes = retainedBytes;
  }

  /** Releases the memory for downloads, and keeps that of the retained images. */
  releaseDownloads(): void {
    this.#permit?.shrink(this.#retainedBytes);
  }

  [Symbol.dispose](): void {
    this.#permit?.[Symbol.dispose]();
    this.#previousPermit?.[Symbol.dispose]();
  }
}

/** Includes audio that was sent as a document. */
export const isAudioFile = ({ kind, mimeType }: Attachment): boolean =>
  kind === 'audio' || (kind === 'document' && mimeType?.startsWith('audio/') === true);

/** Files are downloaded one at a time, so only the largest counts. One without a size may have `maxFileBytes`. */
export function estimateAttachmentBytes(files: readonly Attachment[], maxFileBytes: number): number {
  const sizes = files.map(({ size }) => (size && size > 0 ? Math.min(Math.ceil(size), maxFileBytes) : maxFileBytes));
  const copyCount = files.some(isAudioFile) ? AUDIO_COPY_COUNT : DOWNLOAD_COPY_COUNT;
  return copyCount * (Math.max(...sizes) + SIZE_MARGIN_BYTES) + files.length * ESTIMATED_IMAGE_BYTES;
}

/** For images that were read before, whose `size` is exact. One within `MAX_IMAGE_BYTES` may be sent without resizing. */
export function estimateHistoryImageBytes(files: readonly Attachment[]): number {
  const base64Length = files.reduce(
    (sum, { size = 0 }) => sum + Math.ceil((Math.min(size, MAX_IMAGE_BYTES) * 4) / 3),
    0,
  );
  return estimateAttachmentBytes(files, Infinity) + IMAGE_COPY_COUNT * base64Length;
}
