import { formatDescription } from '../wechat/descriptions.ts';
import { type Message, MESSAGE_TYPE as TYPE } from './sdk.ts';

/** The types that are neither text nor a file. Recalls and `Unknown`, the type of system notices, are omitted. */
const TYPE_LABELS: Readonly<Record<number, string>> = {
  [TYPE.contact]: 'a contact card',
  [TYPE.chatHistory]: 'a chat history',
  [TYPE.sticker]: 'a sticker',
  [TYPE.location]: 'a location',
  [TYPE.miniProgram]: 'a mini program',
  [TYPE.groupNote]: 'a group note',
  [TYPE.transfer]: 'a money transfer',
  [TYPE.redEnvelope]: 'a red envelope',
  [TYPE.link]: 'a link',
  [TYPE.post]: 'a Channels or Moments post',
};

async function fetchFields(message: Message): Promise<(string | undefined)[]> {
  switch (message.type()) {
    case TYPE.link: {
      const { title, description, url } = (await message.toUrlLink()).payload;
      return [title, description, url];
    }
    case TYPE.location: {
      // `message.toLocation()` fails in Wechaty 1.20.2, so the puppet is called directly.
      const { name, address, latitude, longitude } = await message.wechaty.puppet.messageLocation(message.id);
      return [name, address, latitude?.toString(), longitude?.toString()];
    }
    case TYPE.miniProgram: {
      const { title, description } = (await message.toMiniProgram()).payload;
      return [title, description];
    }
    case TYPE.contact:
      return [(await message.toContact()).name()];
    default:
      return [];
  }
}

/** Returns `undefined` for a type not in `TYPE_LABELS`. Without `fetchesFields`, it makes no puppet call. */
export async function describeMessage(message: Message, fetchesFields: boolean): Promise<string | undefined> {
  const label = TYPE_LABELS[message.type()];
  if (!label || !fetchesFields) return label;
  // A puppet rejects the calls that it does not implement.
  return formatDescription(label, ...(await fetchFields(message).catch(() => [])));
}
