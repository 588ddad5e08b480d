import { z } from 'zod';
import type { InboundMessage, MessageContent } from '../../core/contracts/inbound.ts';
import { formatDescription } from './descriptions.ts';

const trimmedString = z.string().trim();
const optionalString = trimmedString.default('');

export const callbackSchema = z.object({
  ToUserName: trimmedString,
  FromUserName: trimmedString.regex(/^[\w-]{1,128}$/),
  CreateTime: trimmedString.regex(/^\d+$/).transform(Number),
  MsgType: trimmedString,
  MsgId: trimmedString.max(64).optional(),
  Content: optionalString,
  Event: optionalString,
  MediaId: optionalString,
  PicUrl: optionalString,
  Recognition: optionalString,
  Location_X: optionalString,
  Location_Y: optionalString,
  Label: optionalString,
  Title: optionalString,
  Description: optionalString,
  Url: optionalString,
});

export type Callback = z.infer<typeof callbackSchema>;

/** Identifies a message within the account. For an event, `messageId` is derived from its type and time. */
export const getMessageKey = (openId: string, messageId: string): string => `${openId} ${messageId}`;

const IMAGE_HOST = 'mmbiz.qpic.cn';

/** Keeps only a path on `IMAGE_HOST`: anyone with the account's keys can put any URL in a callback. */
function formatImageRef(mediaId: string, imageUrl: string): string {
  const url = URL.parse(imageUrl);
  return JSON.stringify(url?.host === IMAGE_HOST ? [mediaId, url.pathname + url.search] : [mediaId]);
}

/** `publicUrl` is the fallback for accounts without permission for the media API. */
export function parseImageRef(ref: string, apiUrl: string | undefined): { mediaId: string; publicUrl?: string } {
  const [mediaId, path]: [string, string?] = JSON.parse(ref);
  return { mediaId, publicUrl: path?.startsWith('/') ? `${apiUrl ?? `https://${IMAGE_HOST}`}${path}` : undefined };
}

/** WeChat substitutes this `Content` for a message that it does not relay, such as a custom sticker. */
const UNSUPPORTED_PLACEHOLDER = /^[[【](收到不支持的消息类型，暂无法显示|Unsupported Message)[\]】]$/i;

function createDescribedContent(label: string, ...fields: string[]): MessageContent {
  return { text: '', descriptions: [formatDescription(label, ...fields)] };
}

function getMessageContent(callback: Callback): MessageContent | undefined {
  const { MediaId: ref, Content: text, Title: title } = callback;
  switch (callback.MsgType) {
    case 'text':
      return UNSUPPORTED_PLACEHOLDER.test(text) ? createDescribedContent('a sticker or other message') : { text };
    case 'image':
      return { text: '', attachments: [{ kind: 'image', ref: formatImageRef(ref, callback.PicUrl) }] };
    case 'voice':
      return { text: '', attachments: [{ kind: 'audio', ref, transcript: callback.Recognition || undefined }] };
    case 'video':
    case 'shortvideo':
      return { text: '', attachments: [{ kind: 'video', ref }] };
    case 'location':
      return createDescribedContent('a location', callback.Label, callback.Location_X, callback.Location_Y);
    case 'link':
      return createDescribedContent('a link', title, callback.Description, callback.Url);
    case 'miniprogrampage':
      return createDescribedContent('a mini program', title);
    case 'event':
      return callback.Event === 'subscribe' ? { text: '/start' } : undefined;
    default:
      return createDescribedContent(`a message of type ${callback.MsgType}`, title);
  }
}

/** Returns `undefined` for a callback that needs no reply, such as an unfollow or a delivery report. */
export function translateCallback(callback: Callback): InboundMessage | undefined {
  const content = getMessageContent(callback);
  if (!content) return undefined;
  const { FromUserName: openId, CreateTime: seconds } = callback;
  const messageId = callback.MsgId || `${callback.MsgType}-${seconds}`;
  return {
    type: 'message',
    key: getMessageKey(openId, messageId),
    messageId,
    sender: { kind: 'person', id: `wechat:${openId}` },
    chat: { id: openId, direct: true, places: [] },
    sentAt: seconds * 1000,
    addressed: true,
    ...content,
  };
}
