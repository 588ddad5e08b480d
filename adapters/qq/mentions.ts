import { toFoyerId } from './ids.ts';

/** Text, or a mention of someone other than the bot. */
export type TextFragment = string | { id: string; name?: string };

/** In a command a mention becomes the user id, and elsewhere a name. */
export function joinFragments(fragments: readonly TextFragment[]): string {
  const first = fragments.find((fragment) => typeof fragment !== 'string' || fragment.trim());
  const isCommand = typeof first === 'string' && first.trimStart().startsWith('/');
  let text = '';
  for (const [index, fragment] of fragments.entries()) {
    if (typeof fragment === 'string') text += fragment;
    else if (!isCommand) text += `@${fragment.name?.replace(/^@/, '') || fragment.id}`;
    else {
      const next = fragments[index + 1];
      const isFollowedBySpace = typeof next === 'string' && /^\s/.test(next);
      text = `${text.trimEnd()} ${toFoyerId(fragment.id)}${isFollowedBySpace ? '' : ' '}`;
    }
  }
  return text.trim();
}

/** In a group, a command must mention the bot. */
export function formatCommand(command: string, direct: boolean, botName: string | undefined): string {
  return direct ? `/${command}` : `@${botName || 'bot'} /${command}`;
}
