import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { type Loopback, listenOnLoopback, readBody, sendJson } from '../shared/loopback.ts';
import { encodeAnswer, type ScriptedAnswer } from './answers.ts';
import { findValidationError, parseRequest, type SeenRequest } from './requests.ts';
import {
  MAX_AUDIO_UPLOAD_BYTES,
  parseTranscriptionRequest,
  type SeenTranscription,
  type TranscriptionAnswer,
} from './transcription.ts';

export type { ScriptedAnswer, SeenRequest };

/** A string is short for `{ text }`. */
export type Answer = ScriptedAnswer | string;

const PROTOCOLS: Record<string, SeenRequest['protocol']> = {
  'POST /v1/chat/completions': 'openai',
  'POST /v1/messages': 'anthropic',
};

/** A scripted model on 127.0.0.1. It implements OpenAI's and Anthropic's protocols, with their request validation. */
export class ModelServer {
  /** Every parsable request, rejected ones included, in order of arrival. */
  readonly requests: SeenRequest[] = [];
  /** Turn off for long runs, to keep `requests` from growing. */
  recording = true;
  /** Answers whenever the queue is empty. */
  respond: (request: SeenRequest) => Answer | Promise<Answer> = (request) => `You said: ${request.lastUserText}`;
  /** Every valid request to `/v1/audio/transcriptions`, in order of arrival. */
  readonly transcriptions: SeenTranscription[] = [];
  /** Answers each of them. */
  transcribe: (request: SeenTranscription) => TranscriptionAnswer | Promise<TranscriptionAnswer> = () => ({
    text: 'A scripted transcript.',
  });
  /** A larger body gets `context_length_exceeded`. */
  maxBodyBytes = Number.POSITIVE_INFINITY;
  /** When set, any other key gets a 401 that echoes it. */
  requiredKey: string | undefined;
  /** Requests that are neither answered in full nor abandoned by their caller. */
  open = 0;

  readonly #queue: Answer[] = [];
  #heldRequests: (() => void)[] | undefined;
  #answerCount = 0;
  #loopback!: Loopback;

  private constructor() {}

  static async start(): Promise<ModelServer> {
    const server = new ModelServer();
    server.#loopback = await listenOnLoopback((request, response) => server.#serve(request, response));
    return server;
  }

  /** A provider's `api_url`. Ends in `/v1`. */
  get url(): string {
    return `${this.#loopback.url}/v1`;
  }

  /** Each of these answers one valid request, in order, before `respond` is asked again. */
  queue(...answers: Answer[]): void {
    this.#queue.push(...answers);
  }

  /** Requests are still recorded, but wait for `release`. */
  hold(): void {
    this.#heldRequests ??= [];
  }

  release(): void {
    for (const resume of this.#heldRequests ?? []) resume();
    this.#heldRequests = undefined;
  }

  /** Drops open connections too. */
  close(): Promise<void> {
    return this.#loopback.close();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    this.open++;
    response.on('close', () => this.open--);
    const body = await readBody(incoming);
    if (`${incoming.method} ${incoming.url}` === 'POST /v1/audio/transcriptions')
      return this.#serveTranscription(incoming, body, response);
    const raw = body.toString();
    const protocol = PROTOCOLS[`${incoming.method} ${incoming.url}`];
    if (!protocol) return sendError(response, createApiError(404, 'unknown_url', 'no such route'));
    let request: SeenRequest;
    try {
      request = parseRequest(protocol, incoming.headers, raw);
    } catch (error) {
      return sendError(response, createApiError(400, 'invalid_body', String(error)));
    }
    if (this.recording) this.requests.push(request);
    const error = this.#validateRequest(request);
    if (error) return sendError(response, error);

    const queued = this.#queue.shift();
    if (this.#heldRequests) await new Promise<void>((resume) => this.#heldRequests?.push(resume));
    const answer = queued ?? (await this.respond(request));
    await this.#sendAnswer(request, typeof answer === 'string' ? { text: answer } : answer, response);
  }

  async #serveTranscription({ headers }: IncomingMessage, body: Buffer, response: ServerResponse): Promise<void> {
    const keyError = this.#validateKey(headers.authorization?.replace(/^Bearer /, ''));
    if (keyError) return sendError(response, keyError);
    if (body.length > MAX_AUDIO_UPLOAD_BYTES)
      return sendError(response, createApiError(413, 'request_too_large', 'The upload is larger than 25 MiB.'));
    const request = await parseTranscriptionRequest(headers, body).catch(String);
    if (typeof request === 'string') return sendError(response, createApiError(400, 'invalid_value', request));
    if (this.recording) this.transcriptions.push(request);
    const { error, text = '', usage } = await this.transcribe(request);
    return error ? sendError(response, error) : sendJson(response, 200, { text, usage });
  }

  #validateKey(key: unknown): HttpError | undefined {
    const isWrong = this.requiredKey && key !== this.requiredKey;
    return isWrong ? createApiError(401, 'invalid_api_key', `Wrong key: ${key}`) : undefined;
  }

  #validateRequest(request: SeenRequest): HttpError | undefined {
    const { protocol, headers } = request;
    const key = protocol === 'openai' ? headers.authorization?.replace(/^Bearer /, '') : headers['x-api-key'];
    const keyError = this.#validateKey(key);
    if (keyError) return keyError;
    if (Buffer.byteLength(request.raw) > this.maxBodyBytes) {
      return createApiError(400, 'context_length_exceeded', 'The prompt is too long for this model.');
    }
    const validationError = findValidationError(request);
    return validationError ? createApiError(400, 'invalid_messages', validationError) : undefined;
  }

  async #sendAnswer(request: SeenRequest, answer: ScriptedAnswer, response: ServerResponse): Promise<void> {
    if (answer.delayMs) await delay(answer.delayMs, undefined, { ref: false });
    if (answer.error) return sendError(response, answer.error);
    const encoded = encodeAnswer(request, answer, ++this.#answerCount);
    const streamed = request.stream && answer.stream !== false;
    const interruptAt = answer.cut ?? answer.hang;
    if (!streamed && interruptAt === undefined) return sendJson(response, 200, encoded.toBody());

    if (streamed && interruptAt !== true) {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (const event of encoded.toEvents().slice(0, interruptAt)) {
        if (response.destroyed) return;
        response.write(event);
        if (answer.chunkDelayMs) await delay(answer.chunkDelayMs, undefined, { ref: false });
      }
    }
    if (interruptAt === undefined) response.end();
    // Node flushes response writes on the next tick; ending the socket earlier would discard them.
    else if (answer.cut !== undefined) setImmediate(() => response.socket?.end());
  }
}

type HttpError = NonNullable<ScriptedAnswer['error']>;

function createApiError(status: number, code: string, message: string): HttpError {
  return { status, body: { type: 'error', error: { type: 'invalid_request_error', code, message } } };
}

function sendError(response: ServerResponse, { status, body, headers }: HttpError): void {
  const text = typeof body === 'string' ? body : JSON.stringify(body ?? { error: { message: 'scripted failure' } });
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(text);
}
