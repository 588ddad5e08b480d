import { hash } from 'node:crypto';
import { formatLocalDate } from '../common/clock.ts';
import { truncateUtf8 } from '../common/strings.ts';
import type { Settings } from '../config/settings.ts';
import { fillTemplate } from '../config/template.ts';
import { type IdentityContext, toTemplateValues } from '../contracts/identity-context.ts';
import type { Memory } from '../contracts/tool.ts';
import type { CommandFormatter } from '../i18n/localized-text.ts';

/** Longer values are truncated in the prompt; `memory_recall` returns them in full. */
const MAX_MEMORY_VALUE_BYTES = 1000;
const VERBOSITY_INSTRUCTIONS: ReadonlyMap<string | undefined, string> = new Map([
  ['brief', 'They prefer brief answers.'],
  ['detailed', 'They prefer detailed answers.'],
]);
const GROUP_INSTRUCTIONS =
  "This is a group chat, and everyone in it reads your answer. Each message starts with its writer's name in quotes.";

/** A user without a name has `userId` as `displayName`. A pseudonym keeps that id from reaching the provider. */
export function getPromptName({
  displayName,
  userId,
  tenant,
}: Pick<IdentityContext, 'displayName' | 'userId' | 'tenant'>): string {
  if (displayName !== userId) return displayName;
  return `User ${hash('sha256', `${tenant} ${userId}`).slice(0, 4)}`;
}

/** States the timezone, and whether the user chose it. */
function describeTimezone({ timezone, isTimezoneAssumed }: IdentityContext, setCommand: string): string {
  return isTimezoneAssumed
    ? `Their timezone is unknown, so ${timezone} is assumed. They can change it with: ${setCommand} timezone CITY`
    : `Their timezone is ${timezone}.`;
}

/**
 * Orders the parts from the least to the most often changed, and omits the time of day, so that the provider's prompt
 * cache is hit. Memories and the summary are JSON-encoded, so that their text cannot imitate the prompt's structure.
 */
export function buildSystemPrompt(
  context: IdentityContext,
  settings: Settings,
  recalled: { memories: readonly Memory[]; summary: string | undefined },
  { now, formatCommand }: { now: number; formatCommand: CommandFormatter },
): string {
  const name = getPromptName(context);
  // Sorted, so that the same memories produce the same prompt and hit the provider's prompt cache.
  const memoryLines = recalled.memories
    .map(({ key, value }) => JSON.stringify({ key, value: truncateUtf8(value, MAX_MEMORY_VALUE_BYTES) }))
    .sort();
  return [
    fillTemplate(settings.systemPrompt, { ...toTemplateValues(context), display_name: name }),
    context.audience.kind === 'group' && GROUP_INSTRUCTIONS,
    `You are talking to ${JSON.stringify(name)}. Unless instructed otherwise, answer in the language that they write in; when that is unclear, use "${context.language}".`,
    VERBOSITY_INSTRUCTIONS.get(context.preferences.verbosity),
    `Today is ${formatLocalDate(now, context.timezone)}. ${describeTimezone(context, formatCommand('set'))}`,
    recalled.summary && `A summary of the earlier conversation, for reference: ${JSON.stringify(recalled.summary)}`,
    memoryLines.length > 0 &&
      `Notes that ${JSON.stringify(name)} had you remember, for reference:\n${memoryLines.join('\n')}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Prefixes `text` with the sender's quoted name in a group chat. */
export function prefixSenderName(context: IdentityContext, text: string): string {
  return context.audience.kind === 'group' ? `${JSON.stringify(getPromptName(context))}: ${text}` : text;
}
