import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { type Clock, getMonotonicTime } from '../common/clock.ts';
import type { CallOptions, ModelError, ModelReply, ProviderSettings } from '../contracts/model.ts';
import {
  assertEventSize,
  assertToolCallSizes,
  createEventTooLongError,
  MAX_EVENT_LENGTH,
  OutputLimitError,
} from './output-limits.ts';
import { createTruncatedReply, InBandError, type ReplyReader } from './protocol.ts';
import { classifyErrorResponse, createProviderError, parseRetryAfterMs } from './provider-errors.ts';
import { getVisiblePartialText, stripReasoning } from './reasoning-tags.ts';

/** A streamed token takes about 300 bytes, so this leaves room for 100,000 of them. */
const MAX_RESPONSE_MIB = 32;
const MAX_ERROR_BYTES = 16 * 1024;
/** Ends a call that a provider keeps alive with pings and never finishes. */
const MAX_CALL_DURATION_MS = 15 * 60_000;

interface HttpCallInput {
  settings: ProviderSettings;
  options: CallOptions;
  reader: ReplyReader;
  clock: Clock;
  resolve(reply: ModelReply): void;
  reject(reason: unknown): void;
}

/** Handles one response through undici's callbacks, which avoids a stream object and a promise per chunk. */
export class HttpCall implements Dispatcher.DispatchHandler {
  readonly #input: HttpCallInput;
  readonly #decoder = new StringDecoder();
  readonly #deadline: number;
  #lastActivityAt: number;
  #cancelTimer: () => void;
  #controller: Dispatcher.DispatchController | undefined;
  #eventParser: EventSourceParser | undefined;
  #status = 0;
  #retryAfterMs: number | undefined;
  #body = '';
  #byteCount = 0;
  #settled = false;

  constructor(input: HttpCallInput) {
    this.#input = input;
    this.#lastActivityAt = getMonotonicTime(input.clock);
    this.#deadline = this.#lastActivityAt + Math.max(MAX_CALL_DURATION_MS, input.settings.timeoutMs);
    this.#cancelTimer = input.clock.after(input.settings.timeoutMs, this.#checkDeadlines);
    input.options.signal.addEventListener('abort', this.#onAbort);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#settled) this.#abortRequest();
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    if (status < 200) return;
    this.#status = status;
    this.#lastActivityAt = getMonotonicTime(this.#input.clock);
    if (status >= 300) this.#retryAfterMs = parseRetryAfterMs(headers, this.#input.clock.now());
    else if (headers['content-type']?.includes('text/event-stream')) {
      this.#eventParser = createParser({
        maxBufferSize: MAX_EVENT_LENGTH,
        onEvent: ({ data }) => this.#onEvent(data),
        onError: ({ type }) => {
          if (type === 'max-buffer-size-exceeded') this.#fail(this.#toResponseError(createEventTooLongError()));
        },
      });
    }
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (this.#settled) return;
    this.#lastActivityAt = getMonotonicTime(this.#input.clock);
    this.#byteCount += chunk.length;
    const text = this.#decoder.write(chunk);
    if (this.#eventParser) this.#eventParser.feed(text);
    else this.#body += text;

    if (this.#status >= 300 && this.#byteCount > MAX_ERROR_BYTES) this.#fail(this.#classifyError());
    else if (this.#body.length > MAX_EVENT_LENGTH) this.#fail(this.#toResponseError(createEventTooLongError()));
    else if (this.#byteCount > MAX_RESPONSE_MIB * 2 ** 20) {
      const description = `sent more than ${MAX_RESPONSE_MIB} MiB in one answer: check api_url and agent.max_output_tokens`;
      this.#fail(createProviderError(this.#input.settings, 'rejected', description, { accepted: true }));
    }
  }

  onResponseEnd(): void {
    this.#controller = undefined;
    this.#cancelTimer();
    if (this.#settled) return;
    // Some servers leave the last event unterminated.
    if (this.#eventParser) this.#eventParser.feed('\n\n');
    else if (this.#status < 300) this.#readBody();
    this.#finalize('ended its answer early: try again');
  }

  onResponseError(_: unknown, error: NodeJS.ErrnoException): void {
    this.#controller = undefined;
    this.#cancelTimer();
    if (error.code === 'UND_ERR_INVALID_ARG') {
      const description = 'cannot be called: check api_url, and api_key for line breaks and stray characters';
      this.#fail(createProviderError(this.#input.settings, 'rejected', description));
    }
    // Only the code is reported: the error's other fields can contain request or response bytes.
    const code = error.code ?? error.name;
    this.#finalize(
      this.#status
        ? `was cut off (${code}): try again`
        : `could not be reached (${code}): check api_url and the network`,
    );
  }

  readonly #getPartialText = (): string => getVisiblePartialText(this.#input.reader.text, this.#input.options);

  readonly #onAbort = (): void => this.#fail(this.#input.options.signal.reason);

  /** Checking the time when one timer fires is cheaper than resetting a timer on every chunk. */
  readonly #checkDeadlines = (): void => {
    const { clock, settings } = this.#input;
    const idleDeadline = this.#lastActivityAt + settings.timeoutMs;
    const remainingMs = Math.min(idleDeadline, this.#deadline) - getMonotonicTime(clock);
    if (remainingMs > 0) {
      this.#cancelTimer = clock.after(remainingMs, this.#checkDeadlines);
      return;
    }
    const description =
      idleDeadline <= this.#deadline
        ? `was silent for ${settings.timeoutMs / 1000} s: try again, or raise the provider's timeout`
        : 'did not finish its answer in time: try again';
    // A provider that received the request may be processing it, and charge for it.
    this.#finalize(description, this.#controller !== undefined);
    this.#abortRequest();
  };

  #onEvent(data: string): void {
    if (this.#settled || data === '') return;
    const { reader, options } = this.#input;
    const previousLength = reader.text.length;
    try {
      assertEventSize(data);
      const isLastEvent = reader.readEvent(data);
      this.#countOutput();
      if (isLastEvent) this.#succeed();
      else if (options.outputCounter?.exceedsLimit) this.#truncateStream();
      else if (reader.text.length > previousLength) options.onText?.(this.#getPartialText);
    } catch (error) {
      this.#fail(this.#toResponseError(error));
    }
  }

  #countOutput(): void {
    const { reader, options } = this.#input;
    options.outputCounter?.addChunk(reader.uncountedOutput);
    reader.uncountedOutput = '';
  }

  #truncateStream(): void {
    this.#succeed(createTruncatedReply(this.#input.reader.text));
    this.#cancelTimer();
    this.#abortRequest();
  }

  #readBody(): void {
    try {
      assertEventSize(this.#body);
      this.#input.reader.readBody(this.#body);
      this.#countOutput();
      this.#succeed();
    } catch (error) {
      this.#fail(this.#toResponseError(error));
    }
  }

  /** Settles the call with the data received so far, once no more can arrive. */
  #finalize(failureDescription: string, accepted = this.#status !== 0): void {
    if (this.#settled) return;
    if (this.#status >= 300) this.#fail(this.#classifyError());
    else if (this.#input.reader.isComplete) this.#succeed();
    else this.#fail(createProviderError(this.#input.settings, 'unavailable', failureDescription, { accepted }));
  }

  #classifyError(): ModelError {
    return classifyErrorResponse(
      this.#input.settings,
      this.#status,
      this.#body.slice(0, MAX_ERROR_BYTES),
      this.#retryAfterMs,
    );
  }

  /** Discards the message of `error`, because `JSON.parse` quotes its input. */
  #toResponseError(error: unknown): ModelError {
    const { settings } = this.#input;
    if (error instanceof OutputLimitError)
      return createProviderError(settings, 'rejected', error.message, { accepted: true });
    if (error instanceof InBandError) {
      return classifyErrorResponse(settings, this.#status, JSON.stringify(error.body).slice(0, MAX_ERROR_BYTES));
    }
    const description = "sent something that is not a model's answer: if it persists, check api_url and type";
    return createProviderError(settings, 'unavailable', description, { accepted: true });
  }

  /** The timer keeps running until the response ends, so that the connection is either reused or closed. */
  #succeed(truncatedReply?: ModelReply): void {
    try {
      const reply = truncatedReply ?? this.#input.reader.buildReply();
      assertToolCallSizes(reply.toolCalls);
      this.#settle();
      this.#input.resolve(stripReasoning(reply, this.#input.options));
    } catch (error) {
      this.#fail(this.#toResponseError(error));
    }
  }

  #fail(reason: unknown): void {
    this.#settle();
    this.#input.reject(reason);
    this.#cancelTimer();
    this.#abortRequest();
  }

  #settle(): void {
    this.#settled = true;
    this.#input.options.signal.removeEventListener('abort', this.#onAbort);
  }

  #abortRequest(): void {
    this.#controller?.abort(new Error('The model call has already settled'));
  }
}
