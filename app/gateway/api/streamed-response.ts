import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { Clock } from '../../../core/common/clock.ts';
import type { ChunkSink } from '../../../core/common/json-writer.ts';
import type { Log } from '../../../core/common/log.ts';
import { raceAbortSignal, TimeoutController } from '../../../core/common/timeout.ts';

/** How long the client may take to accept one chunk. */
export const CHUNK_TIMEOUT_MS = 60_000;
/** How long the client may take to accept the whole body. */
export const BODY_TIMEOUT_MS = 3_600_000;

const createDisconnectError = (): Error => new Error('The client closed the connection');
const createTimeoutError = (part: string, timeoutMs: number): Error =>
  new Error(`The client did not read the ${part} within ${timeoutMs} ms`);

export interface ResponseDependencies {
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * Responds with what `produce` writes, at the client's pace. A failure before the first chunk rejects. A later one
 * closes the connection without the final chunk, so that the client cannot take the body for a complete one.
 */
export async function createStreamedResponse(
  { clock, log }: ResponseDependencies,
  request: Request,
  headers: Record<string, string>,
  produce: (sink: ChunkSink) => Promise<void>,
): Promise<Response> {
  const transfer = new TimeoutController(clock, BODY_TIMEOUT_MS, () => createTimeoutError('body', BODY_TIMEOUT_MS));
  const firstChunk = Promise.withResolvers<void>();
  let hasStarted = false;
  let demand = Promise.withResolvers<void>();
  let controller!: ReadableStreamDefaultController<Uint8Array>;
  const body = new ReadableStream<Uint8Array>(
    {
      start(streamController) {
        controller = streamController;
      },
      pull: () => demand.resolve(),
      cancel: () => transfer.abort(createDisconnectError()),
    },
    { highWaterMark: 0 },
  );
  const sink: ChunkSink = async (chunk) => {
    if (request.signal.aborted) throw createDisconnectError();
    hasStarted = true;
    firstChunk.resolve();
    const cancelTimer = clock.after(CHUNK_TIMEOUT_MS, () =>
      transfer.abort(createTimeoutError('chunk', CHUNK_TIMEOUT_MS)),
    );
    await raceAbortSignal(demand.promise, transfer.signal).finally(cancelTimer);
    demand = Promise.withResolvers();
    controller.enqueue(Buffer.from(chunk));
    // A fast client would otherwise keep this in the microtask queue.
    await yieldToEventLoop();
  };
  const production = produce(sink)
    .then(() => controller.close())
    .catch((error: unknown) => {
      if (!hasStarted) throw error;
      log.warn({ error }, 'a streamed response ended early');
      controller.error(new Error('The response is incomplete'));
    })
    .finally(() => transfer[Symbol.dispose]());
  await Promise.race([firstChunk.promise, production]);
  // Without this header, the server reads ahead and may give a failed body a Content-Length.
  return new Response(body, { headers: { ...headers, 'transfer-encoding': 'chunked' } });
}
