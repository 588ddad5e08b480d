import { z } from 'zod';
import { tryParseJson } from '../../core/common/strings.ts';
import type { Attachment, InboundMessage, Quote } from '../../core/contracts/inbound.ts';
import { getAttachmentKind } from '../shared/translation.ts';

const EMOJI_TAG = /<faceType=\d+,faceId="[^"]*",ext="([^"]*)">/g;
/** Values of `message_type`. */
const MessageType = { text: 0, forwardedHistory: 102, quote: 103 } as const;

/** Parses a missing or malformed field as `undefined`, so that the message is not dropped. */
export const makeLenient = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => schema.optional().catch(undefined);

const fileSchema = z.object({
  url: z.string(),
  content_type: makeLenient(z.string()),
  filename: makeLenient(z.string()),
  size: makeLenient(z.coerce.number()),
  voice_wav_url: makeLenient(z.string()),
  asr_refer_text: makeLenient(z.string()),
});
const elementShape = {
  content: makeLenient(z.string()),
  attachments: makeLenient(z.array(fileSchema)),
  ark_data: makeLenient(
    z.object({ prompt: makeLenient(z.string()), fields: makeLenient(z.record(z.string(), z.unknown())) }),
  ),
};
const elementSchema = z.object({
  ...elementShape,
  author: makeLenient(z.object({ username: makeLenient(z.string()) })),
});
type Element = Omit<z.infer<typeof elementSchema>, 'author'>;

/** The fields of a message that `readContent` reads. */
export const contentShape = {
  ...elementShape,
  message_type: makeLenient(z.number()),
  msg_elements: makeLenient(z.array(makeLenient(elementSchema))),
};
const emojiSchema = z.object({ text: z.string().min(1) });

function formatEmoji(_tag: string, ext: string): string {
  return `[${emojiSchema.safeParse(tryParseJson(Buffer.from(ext, 'base64').toString())).data?.text ?? 'emoji'}]`;
}

function toAttachment(file: z.infer<typeof fileSchema>): Attachment {
  const { url, content_type = '', filename: name, size, voice_wav_url, asr_refer_text } = file;
  const mimeType = content_type.includes('/') ? content_type : undefined;
  if (content_type !== 'voice') return { kind: getAttachmentKind(content_type), ref: url, name, mimeType, size };
  // `url` is SILK, which transcription endpoints refuse.
  const source = voice_wav_url ? { ref: voice_wav_url, mimeType: 'audio/wav' } : { ref: url, name, size };
  return { kind: 'audio', ...source, transcript: asr_refer_text || undefined };
}

function describeCard({ prompt, fields = {} }: NonNullable<Element['ark_data']>): string {
  const values = [prompt, ...Object.values(fields)].filter((value) => typeof value === 'string' && value);
  return values.length > 0 ? `a card: ${values.join(', ')}` : 'a card, which cannot be read';
}

function readElements(elements: Element[]): Pick<Quote, 'text' | 'attachments' | 'descriptions'> {
  const attachments = elements.flatMap((element) => element.attachments?.map(toAttachment) ?? []);
  const descriptions = elements.flatMap(({ ark_data }) => (ark_data ? describeCard(ark_data) : []));
  return {
    text: elements
      .flatMap(({ content }) => content || [])
      .join('\n')
      .replace(EMOJI_TAG, formatEmoji),
    attachments: attachments.length > 0 ? attachments : undefined,
    descriptions: descriptions.length > 0 ? descriptions : undefined,
  };
}

/** Reads what a person sees in `message`. The returned `text` still contains mention tags. */
export function readContent(
  message: z.infer<z.ZodObject<typeof contentShape>>,
): Pick<InboundMessage, 'text' | 'attachments' | 'descriptions' | 'quote' | 'forward'> {
  const { message_type = MessageType.text } = message;
  const elements = message.msg_elements?.filter((element) => element !== undefined) ?? [];
  if (message_type === MessageType.quote) {
    const quote = { ...readElements(elements), name: elements[0]?.author?.username || undefined };
    if (!quote.text && !quote.attachments) quote.descriptions ??= ['a message, which cannot be read'];
    return { ...readElements([message]), quote };
  }
  // An element can repeat the message's own text.
  const content = readElements([message, ...elements.filter(({ content }) => !content || content !== message.content)]);
  if (message_type !== MessageType.text && !content.text.trim() && !content.attachments)
    content.descriptions ??= [`a message of type ${message_type}, which cannot be read`];
  return { ...content, forward: message_type === MessageType.forwardedHistory ? {} : undefined };
}
