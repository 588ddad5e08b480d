import { z } from 'zod';

/** The update types that Foyer subscribes to. Guest and business chat ids collide with others. */
export const ALLOWED_UPDATES = ['message', 'edited_message', 'callback_query'] as const;

const idSchema = z.number();
export const optionalString = z.string().optional();
const optionalNumber = z.number().optional();
const optionalBoolean = z.boolean().optional();
/** A field that is only tested for presence. */
const presenceOnly = z.unknown().optional();

const userSchema = z.object({
  id: idSchema,
  is_bot: optionalBoolean,
  first_name: optionalString,
  last_name: optionalString,
  username: optionalString,
  language_code: optionalString,
});

export const fileSchema = z.object({
  file_id: z.string(),
  file_name: optionalString,
  mime_type: optionalString,
  file_size: optionalNumber,
  duration: optionalNumber,
});

const entitiesSchema = z
  .array(
    z.object({
      type: z.string(),
      offset: z.number(),
      length: z.number(),
      url: optionalString,
      user: userSchema.optional(),
    }),
  )
  .optional();

const chatFieldsSchema = z.object({
  chat: z.object({ id: idSchema, type: z.string(), is_direct_messages: optionalBoolean }),
  direct_messages_topic: z.object({ topic_id: idSchema }).optional(),
  message_thread_id: idSchema.optional(),
  is_topic_message: optionalBoolean,
});

const titledChatSchema = z.object({ title: optionalString });

const originSchema = z.object({
  sender_user: userSchema.optional(),
  sender_user_name: optionalString,
  sender_chat: titledChatSchema.optional(),
  chat: titledChatSchema.optional(),
  author_signature: optionalString,
});

export const locationSchema = z.object({ latitude: z.number(), longitude: z.number(), live_period: optionalNumber });

export const fileFieldsSchema = z.object({
  photo: z.array(fileSchema).optional(),
  live_photo: fileSchema.extend({ photo: z.array(fileSchema).optional() }).optional(),
  document: fileSchema.optional(),
  audio: fileSchema.extend({ title: optionalString, performer: optionalString }).optional(),
  voice: fileSchema.optional(),
  video: fileSchema.optional(),
  video_note: fileSchema.optional(),
  animation: fileSchema.optional(),
  sticker: fileSchema
    .extend({ emoji: optionalString, is_animated: optionalBoolean, is_video: optionalBoolean })
    .optional(),
});

const pollSchema = z.object({
  question: optionalString,
  description: optionalString,
  explanation: optionalString,
  media: presenceOnly,
  options: z.array(
    z.object({ text: optionalString, persistent_id: optionalString, voter_count: optionalNumber, media: presenceOnly }),
  ),
});

const checklistSchema = z.object({
  title: z.string(),
  tasks: z.array(z.object({ id: idSchema, text: z.string(), completion_date: optionalNumber })),
});

const titledItemSchema = z.object({ title: optionalString, description: optionalString });

/** The fields shared by a message and an `external_reply`. It keeps other fields, which are tested for presence. */
const mediaSchema = z.looseObject({
  ...fileFieldsSchema.shape,
  location: locationSchema.optional(),
  venue: z.object({ title: optionalString, address: optionalString, location: locationSchema.optional() }).optional(),
  contact: z.object({ phone_number: optionalString, first_name: optionalString, last_name: optionalString }).optional(),
  poll: pollSchema.optional(),
  checklist: checklistSchema.optional(),
  dice: z.object({ emoji: optionalString, value: optionalNumber }).optional(),
  game: titledItemSchema.extend({ text: optionalString }).optional(),
  invoice: titledItemSchema.extend({ currency: z.string(), total_amount: z.number() }).optional(),
  giveaway: z.object({ prize_description: optionalString }).optional(),
  web_app_data: z.object({ data: optionalString, button_text: optionalString }).optional(),
  link_preview_options: z.object({ url: optionalString }).optional(),
  reply_markup: z
    .object({ inline_keyboard: z.array(z.array(z.object({ text: z.string(), url: optionalString }))) })
    .optional(),
});

const textSchema = z.object({
  text: optionalString,
  entities: entitiesSchema,
  caption: optionalString,
  caption_entities: entitiesSchema,
});

/** The fields shared by a message and its `reply_to_message`. `readRichMessage` validates `rich_message`. */
const contentSchema = mediaSchema.extend({
  ...textSchema.shape,
  message_id: idSchema,
  from: userSchema.optional(),
  sender_chat: titledChatSchema.optional(),
  forward_origin: originSchema.optional(),
});

const messageSchema = contentSchema.extend({
  ...chatFieldsSchema.shape,
  date: z.number(),
  reply_to_message: contentSchema.optional(),
  external_reply: mediaSchema.extend({ origin: originSchema }).optional(),
  quote: textSchema.optional(),
  reply_to_checklist_task_id: optionalNumber,
  reply_to_poll_option_id: optionalString,
  media_group_id: optionalString,
  is_automatic_forward: optionalBoolean,
  via_bot: z.object({ username: optionalString }).optional(),
  migrate_to_chat_id: idSchema.optional(),
  migrate_from_chat_id: idSchema.optional(),
});

const callbackQuerySchema = z.object({
  id: z.string(),
  from: userSchema,
  message: chatFieldsSchema.optional(),
  data: optionalString,
});

/** The parts of an update that Foyer reads. */
export const updateSchema = z.object({
  message: messageSchema.optional(),
  edited_message: messageSchema.optional(),
  callback_query: callbackQuerySchema.optional(),
});

export type TelegramFile = z.infer<typeof fileSchema>;
export type FileFields = z.infer<typeof fileFieldsSchema>;
export type TextContent = z.infer<typeof textSchema> & { rich_message?: unknown };
export type MediaContent = z.infer<typeof mediaSchema>;
export type MessageOrigin = z.infer<typeof originSchema>;
export type ChatFields = z.infer<typeof chatFieldsSchema>;
export type MessageContent = z.infer<typeof contentSchema>;
export type Message = z.infer<typeof messageSchema>;
export type CallbackQuery = z.infer<typeof callbackQuerySchema>;
