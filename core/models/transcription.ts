import type { Dispatcher } from 'undici';
import { z } from 'zod';
import { readBoundedBody } from '../common/bounded-body.ts';
import type { Clock } from '../common/clock.ts';
import { fetchThrough } from '../common/http-dispatcher.ts';
import { sanitizeForStorage, tryParseJson } from '../common/strings.ts';
import { runAbortable, TimeoutController } from '../common/timeout.ts';
import type { ProviderSettings } from '../contracts/model.ts';
import type { AudioFile } from '../text/documents/audio.ts';
import { classifyErrorResponse, createProviderError, parseRetryAfterMs } from './provider-errors.ts';

const MAX_RESPONSE_BYTES = 2 ** 20;
const MAX_ERROR_LENGTH = 16 * 1024;
/** The request was never sent, so the provider cannot charge for it. */
const CONNECT_ERROR_CODES = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT']);

const responseSchema = z.object({
  text: z.string().overwrite((text) => sanitizeForStorage(text).trim()),
  usage: z
    .union([
      z.object({ input_tokens: z.int().positive(), output_tokens: z.int().nonnegative() }),
      z.object({ seconds: z.number().positive().max(86_400) }),
    ])
    .optional()
    .catch(undefined),
});

export type Transcription = z.output<typeof responseSchema>;

export interface TranscriptionRequest {
  model: string;
  audio: AudioFile;
  signal: AbortSignal;
}

/** Calls OpenAI's `/audio/transcriptions` once. Rejects with a `ModelError`, or with `signal.reason`. */
export async function requestTranscription(
  { dispatcher, clock }: { dispatcher: Dispatcher; clock: Clock },
  settings: ProviderSettings,
  { model, audio, signal }: TranscriptionRequest,
): Promise<Transcription> {
  const url = new URL(settings.apiUrl);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/audio/transcriptions`;
  const body = new FormData();
  body.set('model', model);
  body.set('response_format', 'json');
  body.set('file', new File([audio.bytes], `audio${audio.extension}`, { type: audio.mimeType }));
  const headers = { 'user-agent': 'foyer', ...(settings.apiKey && { authorization: `Bearer ${settings.apiKey}` }) };

  using timeout = new TimeoutController(clock, settings.timeoutMs);
  const { response, text } = await runAbortable(timeout, signal, async () => {
    const init = { method: 'POST', headers, body, redirect: 'manual', signal: timeout.signal } as const;
    const response = await fetchThrough(dispatcher, url, init);
    return { response, text: response.body ? String(await readBoundedBody(response.body, MAX_RESPONSE_BYTES)) : '' };
  }).catch((error: Error) => {
    signal.throwIfAborted();
    // Only the code is reported: the error's other fields can contain the API key.
    const code = timeout.signal.aborted ? 'timeout' : ((error.cause as NodeJS.ErrnoException)?.code ?? error.name);
    const description = `returned no transcript (${code}): check api_url, timeout_seconds and the network`;
    throw createProviderError(settings, 'unavailable', description, { accepted: !CONNECT_ERROR_CODES.has(code) });
  });
  if (!response.ok) {
    const retryAfterMs = parseRetryAfterMs(Object.fromEntries(response.headers), clock.now());
    throw classifyErrorResponse(settings, response.status, text.slice(0, MAX_ERROR_LENGTH), retryAfterMs);
  }
  const { data } = responseSchema.safeParse(tryParseJson(text));
  if (data) return data;
  const description = 'sent a response without a transcript: check api_url and transcription_model';
  throw createProviderError(settings, 'rejected', description, { accepted: true });
}
