import type { PurgeJobFilter } from '../../store/unscoped/maintenance.ts';
import { PURGE_STARTED_TEXT } from '../i18n/erasure.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import { notifyAfterPurge } from '../operations/purge-jobs.ts';
import { buildSystemContent } from '../queue/outbox.ts';
import type { CommandContext, CommandResult } from './command.ts';

/** Replies with `confirmation` if no purge job matches `filter`. Otherwise the last of those jobs sends it. */
export async function confirmAfterPurge(
  { tx, actor, envelope }: CommandContext,
  filter: PurgeJobFilter,
  confirmation: LocalizedText,
): Promise<CommandResult> {
  const notice = { target: envelope.target, content: buildSystemContent(confirmation, actor.language) };
  const isPending = await notifyAfterPurge(tx, filter, actor.account, notice);
  return { phrase: isPending ? PURGE_STARTED_TEXT : confirmation, anonymous: true };
}
