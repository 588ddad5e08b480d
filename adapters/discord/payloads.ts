import { z } from 'zod';

const snowflakeSchema = z.string().regex(/^\d{1,20}$/);

export const idObjectSchema = z.object({ id: snowflakeSchema });

const userSchema = z.object({
  id: snowflakeSchema,
  username: z.string().optional(),
  global_name: z.string().nullish(),
  bot: z.boolean().optional(),
  system: z.boolean().optional(),
});

const optionalText = z.string().nullish();

const attachmentSchema = z.object({
  id: snowflakeSchema,
  url: z.string(),
  filename: z.string().optional(),
  /** The original file name without its extension, if `filename` had to omit characters. */
  title: optionalText,
  description: optionalText,
  content_type: z.string().optional(),
  size: z.number().optional(),
  duration_secs: z.number().nullish(),
});

const emojiSchema = z.object({ id: optionalText, name: optionalText }).nullish();
const mediaSchema = z.object({ description: optionalText });

const componentSchema = z.object({
  type: z.number(),
  content: optionalText,
  label: optionalText,
  name: optionalText,
  description: optionalText,
  placeholder: optionalText,
  url: optionalText,
  emoji: emojiSchema,
  options: z.array(z.object({ label: optionalText, description: optionalText })).optional(),
  items: z.array(mediaSchema).optional(),
  get components() {
    return z.array(componentSchema).optional();
  },
  get accessory() {
    return componentSchema.optional();
  },
});

/** An unexpected shape becomes an unknown component, so that the rest of the message is still read. */
const componentListSchema = z.array(componentSchema.catch({ type: 0 })).default([]);

const embedSchema = z.object({
  title: optionalText,
  url: optionalText,
  description: optionalText,
  timestamp: optionalText,
  provider: z.object({ name: optionalText }).nullish(),
  author: z.object({ name: optionalText, url: optionalText }).nullish(),
  fields: z.array(z.object({ name: optionalText, value: optionalText })).optional(),
  footer: z.object({ text: optionalText }).nullish(),
  image: mediaSchema.nullish(),
  thumbnail: mediaSchema.nullish(),
  video: mediaSchema.nullish(),
  components: componentListSchema.optional(),
});

const pollMediaSchema = z.object({ text: optionalText, emoji: emojiSchema });

const pollSchema = z.object({
  question: pollMediaSchema,
  answers: z.array(z.object({ answer_id: z.number().optional(), poll_media: pollMediaSchema })),
  allow_multiselect: z.boolean().optional(),
  results: z
    .object({
      is_finalized: z.boolean().optional(),
      answer_counts: z.array(z.object({ id: z.number(), count: z.number() })),
    })
    .nullish(),
});

const namedObjectSchema = z.object({ name: z.string() });

const contentSchema = z.object({
  content: z.string().default(''),
  mentions: z.array(userSchema).default([]),
  mention_channels: z.array(namedObjectSchema.extend({ id: snowflakeSchema })).default([]),
  attachments: z.array(attachmentSchema).default([]),
  sticker_items: z.array(namedObjectSchema).optional(),
  stickers: z.array(namedObjectSchema).optional(),
  embeds: z.array(embedSchema.catch({})).default([]),
  components: componentListSchema,
  poll: pollSchema.optional().catch(undefined),
  activity: z.object({}).nullish(),
  application: namedObjectSchema.optional().catch(undefined),
  call: z.object({}).nullish(),
  shared_client_theme: z.object({}).nullish(),
  reactions: z.array(z.object({ emoji: emojiSchema, count: z.number() })).default([]),
});

const postedMessageSchema = contentSchema.extend({
  id: snowflakeSchema,
  channel_id: snowflakeSchema,
  author: userSchema,
  webhook_id: snowflakeSchema.optional(),
  message_reference: z.object({ channel_id: snowflakeSchema.optional() }).nullish(),
  message_snapshots: z.array(z.object({ message: contentSchema })).default([]),
});

export const messageSchema = postedMessageSchema.extend({
  type: z.number().default(0),
  /** `guild_id` and `channel_type` are present only in gateway events. */
  guild_id: snowflakeSchema.optional(),
  channel_type: z.number().optional(),
  mention_roles: z.array(snowflakeSchema).default([]),
  mention_everyone: z.boolean().optional(),
  /** Null if that message was deleted. */
  referenced_message: postedMessageSchema.partial({ id: true, channel_id: true }).nullish(),
});

/** Discord also sends an update when it adds a link preview or pins a message. Those have no edit time. */
export const editSchema = z.object({ edited_timestamp: z.string() });

export const channelSchema = z.object({
  id: snowflakeSchema,
  type: z.number(),
  guild_id: snowflakeSchema.optional(),
  parent_id: snowflakeSchema.nullish(),
  /** The creator of a thread. */
  owner_id: snowflakeSchema.nullish(),
});

export const interactionSchema = z.object({
  id: snowflakeSchema,
  application_id: snowflakeSchema,
  token: z.string().regex(/^[\w.=:-]+$/),
  type: z.number(),
  context: z.number().optional(),
  guild_id: snowflakeSchema.optional(),
  channel: channelSchema,
  member: z.object({ user: userSchema }).optional(),
  user: userSchema.optional(),
  locale: z.string().optional(),
  data: z.object({
    name: z.string().optional(),
    options: z.array(z.object({ value: z.union([z.string(), z.number(), z.boolean()]).optional() })).default([]),
    custom_id: z.string().optional(),
  }),
});

export type User = z.infer<typeof userSchema>;
export type MessageContent = z.infer<typeof contentSchema>;
export type Emoji = z.infer<typeof emojiSchema>;
export type Component = z.infer<typeof componentSchema>;
export type Embed = z.infer<typeof embedSchema>;
export type Poll = z.infer<typeof pollSchema>;
/** A message, or the message to which it refers. */
export type PostedMessage = NonNullable<Message['referenced_message']>;
export type Message = z.infer<typeof messageSchema>;
export type Channel = z.infer<typeof channelSchema>;
export type Interaction = z.infer<typeof interactionSchema>;
