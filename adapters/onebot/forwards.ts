import { z } from 'zod';
import { joinFragments } from '../qq/mentions.ts';
import type { OneBotApiClient } from './api-client.ts';
import { parseSegments, segmentsSchema } from './segments.ts';

/** Messages are stored in order, so a slow lookup delays later ones. */
export const LOOKUP_TIMEOUT_MS = 2000;
/** Keeps the text under the default `limits.message_bytes`. */
const MAX_FORWARD_LENGTH = 16_000;
export const UNREADABLE_FORWARD_DESCRIPTION = 'forwarded messages, which cannot be read';

const optionalName = z.string().optional().catch(undefined);
const nodeSchema = z.object({
  nickname: optionalName,
  sender: z.object({ nickname: optionalName }).optional().catch(undefined),
  message: segmentsSchema.optional().catch(undefined),
  content: segmentsSchema.optional().catch(undefined),
});
/** Most servers return `messages`. The standard returns `message`, as `node` segments. */
const nodeListSchema = z.union([
  z.object({ messages: z.array(nodeSchema) }).transform(({ messages }) => messages),
  z
    .object({ message: z.array(z.object({ data: nodeSchema })) })
    .transform(({ message }) => message.map(({ data }) => data)),
]);

function formatNode({ nickname, sender, message, content }: z.infer<typeof nodeSchema>, selfId: string): string {
  const { fragments, attachments, descriptions, forwardId } = parseSegments(message ?? content ?? [], selfId);
  const notes = [...descriptions, ...attachments.map(({ kind }) => `${kind}, which cannot be read`)];
  if (forwardId !== undefined) notes.push(UNREADABLE_FORWARD_DESCRIPTION);
  const parts = [joinFragments(fragments), ...notes.map((note) => `[${note}]`)];
  return `${sender?.nickname ?? nickname ?? 'Unknown'}: ${parts.filter(Boolean).join(' ')}`;
}

/** Returns the merged forward `id` as one line for each message, or `undefined` if the lookup fails. */
export async function fetchForwardText(
  client: OneBotApiClient,
  id: string,
  selfId: string,
): Promise<string | undefined> {
  const response = await client.call('get_forward_msg', { id }, LOOKUP_TIMEOUT_MS).catch(() => undefined);
  const text = nodeListSchema
    .safeParse(response)
    .data?.map((node) => formatNode(node, selfId))
    .join('\n');
  if (!text) return undefined;
  return text.length > MAX_FORWARD_LENGTH ? `${text.slice(0, MAX_FORWARD_LENGTH)}\n[the rest cannot be read]` : text;
}
