import type { IncomingHttpHeaders } from 'node:http';
import type { ScriptedAnswer } from './answers.ts';

/** A valid request to `/v1/audio/transcriptions`. */
export interface SeenTranscription {
  headers: IncomingHttpHeaders;
  model: string;
  fileName: string;
  bytes: Buffer;
}

/** The body of a successful response, or an error. */
export interface TranscriptionAnswer extends Pick<ScriptedAnswer, 'error'> {
  text?: string;
  usage?:
    | { type: 'duration'; seconds: number }
    | { type: 'tokens'; input_tokens: number; output_tokens: number; total_tokens: number };
}

export const MAX_AUDIO_UPLOAD_BYTES = 25 * 2 ** 20;

const MP3_SIGNATURE = /^(?:ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb])/;
const MP4_SIGNATURE = /^.{4}ftyp/s;
/** The formats that OpenAI documents, by file extension. */
const AUDIO_SIGNATURES = new Map(
  Object.entries({
    flac: /^fLaC/,
    mp3: MP3_SIGNATURE,
    mpeg: MP3_SIGNATURE,
    mpga: MP3_SIGNATURE,
    mp4: MP4_SIGNATURE,
    m4a: MP4_SIGNATURE,
    ogg: /^OggS/,
    wav: /^RIFF.{4}WAVE/s,
    webm: /^.E\xdf\xa3/s,
  }),
);

/** Throws unless `body` is a multipart form with a model, and a file whose content matches a supported extension. */
export async function parseTranscriptionRequest(
  headers: IncomingHttpHeaders,
  body: Buffer,
): Promise<SeenTranscription> {
  const contentType = headers['content-type'] ?? '';
  const form = await new Response(new Uint8Array(body), { headers: { 'content-type': contentType } }).formData();
  const { model, file, response_format = 'json' } = Object.fromEntries(form);
  if (typeof model !== 'string' || model === '') throw new Error('model is required');
  if (!(file instanceof File)) throw new Error('file must be an uploaded file');
  if (response_format !== 'json') throw new Error('response_format must be json');
  const bytes = Buffer.from(await file.arrayBuffer());
  if (!AUDIO_SIGNATURES.get(file.name.split('.').at(-1) ?? '')?.test(bytes.toString('latin1', 0, 12)))
    throw new Error(`file must have one of the formats ${[...AUDIO_SIGNATURES.keys()].join(', ')}`);
  return { headers, model, fileName: file.name, bytes };
}
