import { z } from 'zod';
import { createIntegerSchema } from '../../../core/common/schemas.ts';
import { toStoredAttachment, toStoredModelMessage } from '../../../core/contracts/codecs.ts';
import type { Attachment } from '../../../core/contracts/inbound.ts';
import type { ModelMessage } from '../../../core/contracts/model.ts';
import { createInvalidInputError } from '../../../core/i18n/errors/general.ts';
import type { StoredTranscript } from '../../../store/formats/schemas.ts';

const DATA_URL_PATTERN = /^data:(image\/[\w.+-]+);base64,/i;
const CLIENT_TOOLS_UNSUPPORTED = "are not supported: the agent runs its workspace's own tools";

const textPartSchema = z.object({ type: z.literal('text'), text: z.string() });
const imagePartSchema = z.object({
  type: z.literal('image_url'),
  image_url: z.object({
    url: z.string().regex(DATA_URL_PATTERN, 'must be a base64 data: URL of an image; no other URL is fetched'),
  }),
});
const partSchema = z.discriminatedUnion('type', [textPartSchema, imagePartSchema], 'must be text or image_url');

/** Clients send these empty whether or not they use them. */
const createUnsupportedFieldSchema = (reason: string): z.ZodType =>
  z
    .unknown()
    .refine((value) => !value || (Array.isArray(value) && value.length === 0), reason)
    .optional();

const messageSchema = z.object({
  role: z.enum(['system', 'developer', 'user', 'assistant'], 'must be system, developer, user or assistant'),
  content: z
    .union([z.string(), z.array(z.unknown())], 'must be text or a list of parts')
    .nullish()
    .transform((content): unknown[] =>
      typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []),
    )
    .pipe(z.array(partSchema)),
  tool_calls: createUnsupportedFieldSchema(CLIENT_TOOLS_UNSUPPORTED),
});

/** Fields that only tune a model, and `user`, are ignored. Those that require a response format are rejected. */
export const completionSchema = z.object({
  model: z.string().nullish(),
  messages: z.array(messageSchema).min(1, 'must not be empty'),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  max_tokens: createIntegerSchema(1).nullish(),
  max_completion_tokens: createIntegerSchema(1).nullish(),
  n: z.literal(1, 'must be 1').nullish(),
  response_format: z.object({ type: z.literal('text', 'must be text') }).nullish(),
  tools: createUnsupportedFieldSchema(CLIENT_TOOLS_UNSUPPORTED),
  functions: createUnsupportedFieldSchema(CLIENT_TOOLS_UNSUPPORTED),
  stop: createUnsupportedFieldSchema('is not supported'),
  logprobs: createUnsupportedFieldSchema('are not supported'),
  audio: createUnsupportedFieldSchema('is not supported'),
});

type ClientMessage = z.output<typeof messageSchema>;

export interface Transcript {
  earlier: ModelMessage[];
  text: string;
  attachments: Attachment[];
}

/** The form that is hashed into `api_replies.request_hash`. */
export function toStoredTranscript(transcript: Transcript): StoredTranscript {
  return {
    earlier: transcript.earlier.map(toStoredModelMessage),
    text: transcript.text,
    attachments: transcript.attachments.map(toStoredAttachment),
  };
}

/** The client's instructions count as its user's words, so they cannot replace the operator's prompt. */
function extractMessageText({ role, content }: ClientMessage, keepsImages: boolean): string {
  const text = content
    .map((item) => (item.type === 'text' ? item.text : keepsImages ? '' : '[They attached an image.]'))
    .filter((item) => item.trim())
    .join('\n');
  return text && (role === 'system' || role === 'developer') ? `[Instructions from their app:]\n${text}` : text;
}

function extractImages({ content }: ClientMessage): Attachment[] {
  return content
    .filter((item) => item.type === 'image_url')
    .map(({ image_url: { url } }) => ({
      kind: 'image',
      mimeType: DATA_URL_PATTERN.exec(url)?.[1]?.toLowerCase(),
      ref: url.slice(url.indexOf(',') + 1),
    }));
}

/** Everything after the last assistant message is the new message. Only its images reach the model. */
export function buildTranscript(messages: ClientMessage[]): Transcript {
  const latestIndex = messages.findLastIndex(({ role }) => role === 'assistant') + 1;
  const earlier: ModelMessage[] = [];
  for (const message of messages.slice(0, latestIndex)) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    const content = extractMessageText(message, false);
    const last = earlier.at(-1);
    // Some models require user and assistant messages to alternate.
    if (content && last?.role === role) last.content += `\n\n${content}`;
    else if (content) earlier.push({ role, content });
  }
  const latestMessages = messages.slice(latestIndex);
  const text = latestMessages
    .map((message) => extractMessageText(message, true))
    .filter(Boolean)
    .join('\n\n');
  const attachments = latestMessages.flatMap(extractImages);
  if (!latestMessages.some(({ role }) => role === 'user') || (!text && attachments.length === 0))
    throw createInvalidInputError(["messages: must end with a user's message that is not empty"]);
  return { earlier, text, attachments };
}
