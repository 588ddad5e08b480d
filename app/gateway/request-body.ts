import type { z } from 'zod';
import { BodyTooLargeError, readBoundedBody } from '../../core/common/bounded-body.ts';
import { JsonScanner, JsonTooComplexError } from '../../core/common/json-limits.ts';
import { validateInput } from '../../core/common/schemas.ts';
import { createInvalidInputError } from '../../core/i18n/errors/general.ts';
import { createBodyTooLargeError, HttpError } from './http-error.ts';

/** A conversation of 3,000 messages fits. Validating this many invalid elements takes tens of milliseconds. */
const MAX_JSON_ELEMENTS = 10_000;
/** Up to this declared size, a body is read in one call, which is several times faster than a stream. */
const MAX_UNSTREAMED_BYTES = 64 * 1024;

/** `inspectChunk` may throw to reject the body before the rest is read. */
export async function readBody(
  request: Request,
  maxBytes: number,
  inspectChunk?: (chunk: Uint8Array) => void,
): Promise<Uint8Array> {
  const contentLength = request.headers.get('content-length');
  if (Number(contentLength) > maxBytes) throw createBodyTooLargeError(maxBytes);
  try {
    // Node enforces a declared Content-Length.
    const isSmall = contentLength !== null && Number(contentLength) <= MAX_UNSTREAMED_BYTES;
    if (!isSmall && request.body)
      return await readBoundedBody(request.body.values({ preventCancel: true }), maxBytes, inspectChunk);
    const bytes = new Uint8Array(await request.arrayBuffer());
    inspectChunk?.(bytes);
    return bytes;
  } catch (error) {
    // Cancelling the body would close the connection, and the client could miss the error response.
    request.body?.pipeTo(new WritableStream()).catch(() => {});
    if (error instanceof JsonTooComplexError) throw new HttpError(413, 'too_large', error.message);
    if (request.signal.aborted) throw new HttpError(400, 'invalid_input', 'The body ended before it was complete');
    throw error instanceof BodyTooLargeError ? createBodyTooLargeError(maxBytes) : error;
  }
}

/** An empty body is an empty object. */
export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  const scanner = new JsonScanner(MAX_JSON_ELEMENTS);
  const bytes = await readBody(request, maxBytes, (chunk) => scanner.scanChunk(chunk));
  try {
    return bytes.length === 0 ? {} : JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw createInvalidInputError(['The body must be JSON, in UTF-8']);
  }
}

export function parseRequestInput<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = validateInput(schema, input);
  if (!result.ok) throw createInvalidInputError(result.problems);
  return result.value;
}
