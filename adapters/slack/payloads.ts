import { z } from 'zod';
import { userIdSchema } from './ids.ts';

const optionalString = z.string().nullish();
const channelIdSchema = z.string().regex(/^[CDG][A-Z0-9]{1,30}$/);
/** Kept as a string, because it exceeds the precision of a double. */
const timestampSchema = z.string().regex(/^\d{1,12}\.\d{1,9}$/);

/** Content of an unexpected shape is omitted, so that the rest of its message is still read. */
const lenientString = optionalString.catch(undefined);
const lenientArray = <Item extends z.ZodType>(item: Item) => z.array(item).nullish().catch(undefined);

export const fileSchema = z.object({
  id: z.string(),
  name: lenientString,
  title: lenientString,
  mimetype: lenientString,
  size: z.number().nullish().catch(undefined),
  mode: lenientString,
  subtype: lenientString,
  file_access: lenientString,
  external_url: lenientString,
  duration_ms: z.number().nullish().catch(undefined),
  vtt: lenientString,
  transcription: z
    .object({
      status: optionalString,
      preview: z.object({ content: optionalString, has_more: z.boolean().nullish() }).nullish(),
    })
    .nullish()
    .catch(undefined),
});

const blocksSchema = lenientArray(z.unknown());

const nestedAttachmentSchema = z.object({
  is_share: z.boolean().nullish(),
  is_msg_unfurl: z.boolean().nullish(),
  author_id: lenientString,
  author_name: lenientString,
  author_subname: lenientString,
  service_name: lenientString,
  pretext: lenientString,
  title: lenientString,
  title_link: lenientString,
  from_url: lenientString,
  original_url: lenientString,
  text: lenientString,
  fields: lenientArray(z.object({ title: lenientString, value: z.union([z.string(), z.number()]).nullish() })),
  footer: lenientString,
  fallback: lenientString,
  image_url: lenientString,
  video_html: lenientString,
  blocks: blocksSchema,
  actions: blocksSchema,
  files: lenientArray(fileSchema),
});

const attachmentSchema = nestedAttachmentSchema.extend({
  attachments: lenientArray(nestedAttachmentSchema),
  message_blocks: lenientArray(
    z.object({ message: z.object({ blocks: blocksSchema, attachments: lenientArray(nestedAttachmentSchema) }) }),
  ),
});

const messageBodySchema = z.object({
  text: optionalString,
  blocks: blocksSchema,
  files: lenientArray(fileSchema),
  attachments: lenientArray(attachmentSchema),
});

const postedMessageSchema = messageBodySchema.extend({
  subtype: optionalString,
  ts: timestampSchema,
  thread_ts: timestampSchema.nullish(),
});

/** A message of any writer, from `conversations.history` or `conversations.replies`. */
export const historyMessageSchema = postedMessageSchema.extend({
  user: userIdSchema.optional().catch(undefined),
  team: lenientString,
  user_team: lenientString,
  user_profile: z.object({ display_name: lenientString, real_name: lenientString }).nullish(),
  bot_id: optionalString,
  username: lenientString,
  bot_profile: z.object({ name: lenientString }).nullish(),
  latest_reply: timestampSchema.nullish(),
  reactions: lenientArray(z.object({ name: z.string(), count: z.number() })),
});

const userMessageSchema = postedMessageSchema.extend({ bot_id: z.null().optional(), user: userIdSchema });

export const messageSchema = userMessageSchema.extend({ channel: channelIdSchema });

const messageEventSchema = messageSchema.extend({ type: z.enum(['message', 'app_mention']) });

const messageChangedSchema = z.object({
  type: z.literal('message'),
  subtype: z.literal('message_changed'),
  channel: channelIdSchema,
  message: userMessageSchema,
});

const channelIdChangedSchema = z.object({
  type: z.literal('channel_id_changed'),
  old_channel_id: channelIdSchema,
  new_channel_id: channelIdSchema,
});

const eventCallbackSchema = z.object({
  type: z.literal('event_callback'),
  is_ext_shared_channel: z.boolean().nullish(),
  authorizations: z.array(z.object({ team_id: optionalString, enterprise_id: optionalString })).nullish(),
  event: z.union([messageChangedSchema, messageEventSchema, channelIdChangedSchema]),
});

const blockActionsSchema = z.object({
  type: z.literal('block_actions'),
  response_url: optionalString,
  user: z.object({ id: userIdSchema }),
  channel: z.object({ id: channelIdSchema }),
  container: z.object({ thread_ts: timestampSchema.nullish(), is_ephemeral: z.boolean().nullish() }).nullish(),
  message: z.object({ thread_ts: timestampSchema.nullish() }).nullish(),
  actions: z.tuple([z.object({ value: z.string().startsWith('/'), action_ts: z.string() })]),
});

const slashCommandSchema = z.object({
  type: z.undefined().optional(),
  command: z.string(),
  text: z.string().default(''),
  user_id: userIdSchema,
  channel_id: channelIdSchema,
  trigger_id: z.string().min(1),
  response_url: optionalString,
});

/** The payloads that Foyer handles. Others, such as bot messages, fail to parse and are ignored. */
export const payloadSchema = z.union([eventCallbackSchema, blockActionsSchema, slashCommandSchema]);

export type ChannelIdChanged = z.infer<typeof channelIdChangedSchema>;
export type EventCallback = z.infer<typeof eventCallbackSchema>;
export type Message = z.infer<typeof messageSchema>;
export type HistoryMessage = z.infer<typeof historyMessageSchema>;
export type MessageBody = z.infer<typeof messageBodySchema>;
export type MessageAttachment = z.infer<typeof attachmentSchema>;
export type SharedFile = z.infer<typeof fileSchema>;
export type BlockActions = z.infer<typeof blockActionsSchema>;
export type SlashCommand = z.infer<typeof slashCommandSchema>;

const SYSTEM_USER_IDS: readonly unknown[] = ['USLACKBOT', 'USLACK'];
const SYSTEM_SUBTYPE_PATTERN =
  /^(channel_|group_|message_|bot_(?!message)|app_|assistant_|reminder_|(un)?pinned_|joiner_|ekm_|sh_room_|huddle_|document_|tabbed_|tombstone)/;

/** Whether Slack generated the message, as for a join, a pin or a deletion. */
export function isSystemNotice({ user, subtype }: Pick<HistoryMessage, 'user' | 'subtype'>): boolean {
  return SYSTEM_USER_IDS.includes(user) || SYSTEM_SUBTYPE_PATTERN.test(subtype ?? '');
}

/** Returns the name under which an app posted `message`. */
export function getAppName({ username, bot_profile }: HistoryMessage): string | undefined {
  return username ?? bot_profile?.name ?? undefined;
}
