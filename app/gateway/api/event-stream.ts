import { type Clock, getMonotonicTime } from '../../../core/common/clock.ts';
import type { Log } from '../../../core/common/log.ts';
import { type HttpError, toHttpError } from '../http-error.ts';

const HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-store',
  'x-accel-buffering': 'no',
};
/** Proxies drop a connection that stays idle for long. */
const KEEP_ALIVE_INTERVAL_MS = 15_000;

export const formatServerSentEvent = (data: unknown, name?: string): string =>
  `${name ? `event: ${name}\n` : ''}data: ${JSON.stringify(data)}\n\n`;

export interface EventWriter {
  send(events: string): void;
  keepAlive(): void;
}

/**
 * Server-sent events. `produce` resolves to the final events. The response starts with the
 * first event, so that a failure before then still gets its own status.
 */
export function createEventStreamResponse(
  { clock, log }: { clock: Clock; log: Log },
  produce: (writer: EventWriter) => Promise<string>,
  formatErrorEvent: (error: HttpError) => string,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    let body: ReadableStreamDefaultController<Uint8Array> | undefined;
    let isClosed = false;
    let lastSentAt = getMonotonicTime(clock);
    const send = (events: string): void => {
      if (isClosed || !events) return;
      if (!body) {
        const stream = new ReadableStream<Uint8Array>({
          start(controller) {
            body = controller;
          },
          cancel() {
            isClosed = true;
          },
        });
        resolve(new Response(stream, { headers: HEADERS }));
      }
      body?.enqueue(Buffer.from(events));
      lastSentAt = getMonotonicTime(clock);
    };
    const end = (events: string): void => {
      if (body) send(events);
      else resolve(new Response(events, { headers: HEADERS }));
      if (!isClosed) body?.close();
      isClosed = true;
    };
    const keepAlive = (): void =>
      send(getMonotonicTime(clock) - lastSentAt >= KEEP_ALIVE_INTERVAL_MS ? ': waiting\n\n' : '');
    produce({ send, keepAlive }).then(end, (error: unknown) =>
      body ? end(formatErrorEvent(toHttpError(error, log))) : reject(error),
    );
  });
}

/** Converts successive snapshots of a reply into deltas. */
export class DeltaTracker {
  #sentText = '';

  /** `isRestart` is true if `partialText` does not extend the previous snapshot. */
  getDelta(partialText: string): { text: string; isRestart: boolean } {
    const isRestart = !partialText.startsWith(this.#sentText);
    const text = isRestart ? partialText : partialText.slice(this.#sentText.length);
    this.#sentText = partialText;
    return { text, isRestart };
  }
}
