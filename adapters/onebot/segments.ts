import { z } from 'zod';
import { tryParseJson } from '../../core/common/strings.ts';
import type { Attachment } from '../../core/contracts/inbound.ts';
import { qqNumberSchema } from '../qq/ids.ts';
import type { TextFragment } from '../qq/mentions.ts';

export interface Segment {
  type: string;
  data: Record<string, unknown>;
}

const CQ_CODE = /\[CQ:([^[\]]*)\]/;
const ESCAPES: Readonly<Record<string, string>> = { '&amp;': '&', '&#91;': '[', '&#93;': ']', '&#44;': ',' };
const ATTACHMENT_KINDS: ReadonlyMap<string, Attachment['kind']> = new Map([
  ['image', 'image'],
  ['record', 'audio'],
  ['video', 'video'],
  ['file', 'document'],
]);
/** For each segment type: its name, and the fields of `data` that a person sees. */
const DESCRIBED_SEGMENTS: ReadonlyMap<string, [name: string, ...fields: string[]]> = new Map([
  ['mface', ['a sticker', 'summary']],
  ['share', ['a link', 'title', 'content', 'url']],
  ['music', ['a song', 'title', 'content', 'url']],
  ['location', ['a location', 'title', 'content', 'lat', 'lon']],
  ['contact', ['a contact card', 'type', 'id']],
  ['dice', ['a dice roll', 'result']],
  ['rps', ['rock-paper-scissors', 'result']],
  ['poke', ['a poke', 'name']],
  ['markdown', ['formatted text', 'content']],
  ['xml', ['a card', 'data']],
]);
const MAX_DESCRIPTION_LENGTH = 2000;
const CARD_FIELDS = ['title', 'desc', 'summary', 'address', 'jumpUrl', 'qqdocurl'];
const cardSchema = z.object({
  prompt: z.string().optional().catch(undefined),
  meta: z.record(z.string(), z.record(z.string(), z.unknown()).catch({})).catch({}),
});
const faceSchema = z.object({ faceText: z.string().min(1) });

const unescapeCq = (text: string): string => text.replace(/&(?:amp|#91|#93|#44);/g, (code) => ESCAPES[code] ?? code);

/** The server escapes user input, so a user cannot inject a CQ code. */
function parseCq(message: string): Segment[] {
  return message.split(CQ_CODE).map((token, index) => {
    if (index % 2 === 0) return { type: 'text', data: { text: unescapeCq(token) } };
    const [type = '', ...fields] = token.split(',');
    const entries = fields.map((field) => {
      const [name, ...value] = field.split('=');
      return [name, unescapeCq(value.join('='))];
    });
    return { type, data: Object.fromEntries(entries) };
  });
}

/** A message in either OneBot format: a segment array or a CQ string. */
export const segmentsSchema = z.union([
  z.array(z.object({ type: z.string(), data: z.record(z.string(), z.unknown()).catch({}) })),
  z.string().transform(parseCq),
]);

export interface MessageContent {
  fragments: TextFragment[];
  mentionsBot: boolean;
  /** The id of the quoted message. */
  replyTo?: string;
  /** The id of the merged forward that the message consists of. */
  forwardId?: string;
  attachments: Attachment[];
  descriptions: string[];
}

const toOptionalString = (value: unknown): string | undefined =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;

export function parseSegments(segments: readonly Segment[], selfId: string): MessageContent {
  const content: MessageContent = { fragments: [], mentionsBot: false, attachments: [], descriptions: [] };
  for (const { type, data } of segments) {
    const kind = ATTACHMENT_KINDS.get(type);
    if (kind) content.attachments.push(toAttachment(kind, data));
    else if (type === 'text') content.fragments.push(toOptionalString(data.text) ?? '');
    else if (type === 'reply') content.replyTo = toOptionalString(data.id);
    else if (type === 'face') content.fragments.push(`[${faceSchema.safeParse(data.raw).data?.faceText ?? 'emoji'}]`);
    else if (type === 'forward') content.forwardId = toOptionalString(data.id) ?? '';
    else if (type !== 'at') content.descriptions.push(describeSegment({ type, data }));
    else {
      const id = qqNumberSchema.safeParse(data.qq).data;
      if (id === selfId) content.mentionsBot = true;
      else content.fragments.push(id ? { id, name: toOptionalString(data.name) } : '@all');
    }
  }
  return content;
}

function listCardValues(json: unknown): unknown[] {
  const card = cardSchema.safeParse(tryParseJson(toOptionalString(json) ?? '')).data;
  const views = Object.values(card?.meta ?? {});
  return [card?.prompt, ...views.flatMap((view) => CARD_FIELDS.map((field) => view[field]))];
}

function describeSegment({ type, data }: Segment): string {
  const [name, ...fields] = DESCRIBED_SEGMENTS.get(type) ?? [type === 'json' ? 'a card' : `content of type ${type}`];
  const values = type === 'json' ? listCardValues(data.data) : fields.map((field) => data[field]);
  const details = values.map(toOptionalString).filter(Boolean).join(', ');
  return (details ? `${name}: ${details}` : `${name}, which cannot be read`).slice(0, MAX_DESCRIPTION_LENGTH);
}

function toAttachment(kind: Attachment['kind'], data: Segment['data']): Attachment {
  const name = toOptionalString(data.name) ?? toOptionalString(data.file);
  const format = kind === 'image' ? /\.(png|gif|webp)$/i.exec(name ?? '')?.[1] : undefined;
  return {
    kind,
    ref: toOptionalString(data.url) ?? '',
    name,
    mimeType: format && `image/${format.toLowerCase()}`,
    size: Number(toOptionalString(data.file_size)) || undefined,
  };
}
