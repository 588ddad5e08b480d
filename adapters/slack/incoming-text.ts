import { isCommand } from '../../core/commands/syntax.ts';
import type { Installation } from './installation.ts';

const CONTROL_SEQUENCE = /<([^<>|]+)(?:\|([^<>]*))?>/g;
const USER_MENTION = /<@([UW][A-Z0-9]+)(?:\|[^<>]*)?>/g;
const UNLABELLED_CHANNEL_MENTION = /<#([CG][A-Z0-9]+)\|?>/g;
const NOTIFYING_MENTION = /<(@[UW]|!(here|channel|everyone|subteam))/;
const ENTITIES: Readonly<Record<string, string>> = { '&amp;': '&', '&lt;': '<', '&gt;': '>' };
/** Characters that the dialect inserts around markers, and that a user may copy along with a command. */
const INVISIBLE_CHARACTERS = /[\u00ad\u200b]/g;

/** Also matches a leading plain-text bot name: Slack does not always convert a pasted `@foyer /new` into a mention. */
export function createBotMentionPattern({ botId, botName }: Installation): RegExp {
  const name = botName.replace(/\W/g, '\\$&');
  return new RegExp(`(?:<@${botId}(?:\\|[^<>]*)?>|^\\s*@${name}(?=\\s+/))[,:]?[ \\u00a0]?`, 'gi');
}

function findIds(text: string, pattern: RegExp): string[] {
  return [...new Set(Array.from(text.matchAll(pattern), ([, id = '']) => id))];
}

export const findMentionedUserIds = (text: string): string[] => findIds(text, USER_MENTION);

/** Omits a mention that already has the channel's name. */
export const findMentionedChannelIds = (text: string): string[] => findIds(text, UNLABELLED_CHANNEL_MENTION);

/** Whether `text` mentions a user, a user group or the whole channel. */
export const hasMention = (text: string): boolean => NOTIFYING_MENTION.test(text);

/**
 * Decodes Slack's wire format to the text as typed. `mentionReplacements` maps a user or channel id to the text of its
 * mention.
 */
export function decodeText(
  text: string,
  mentionReplacements: ReadonlyMap<string, string | undefined> = new Map(),
): string {
  const expanded = text.replace(CONTROL_SEQUENCE, (_match, target: string, label: string | undefined) => {
    const id = target.slice(1);
    if (target.startsWith('@')) return mentionReplacements.get(id) ?? `@${label || id}`;
    if (target.startsWith('#')) return mentionReplacements.get(id) ?? `#${label || id}`;
    if (target.startsWith('!')) return label || (id.startsWith('subteam^') ? '@(a user group)' : `@${id}`);
    if (!label) return target;
    // Slack encodes a typed `a.test` as `<http://a.test|a.test>`.
    return target.endsWith(label) ? label : `${label} (${target})`;
  });
  const decoded = expanded.replace(/&(?:amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity);
  return isCommand(decoded) ? decoded.replace(INVISIBLE_CHARACTERS, '') : decoded;
}
