import type { Transaction } from '../../store/store.ts';
import type { Clock } from '../common/clock.ts';
import { DAY_MS } from '../common/clock.ts';
import { getCommandFormatter } from '../delivery/account.ts';
import { appendErrorHint } from '../i18n/commands/hints.ts';
import type { Refusal } from '../i18n/refusal.ts';
import { decodeLastRefusal } from '../identity/codecs.ts';
import { recordRefusal } from '../identity/refusal-log.ts';
import { buildSystemContent } from '../queue/outbox.ts';
import type { Keyring } from '../secrets/keyring.ts';
import type { Task } from '../turn/task.ts';

interface RejectionDependencies {
  readonly clock: Clock;
  readonly keyring: Keyring;
}

/** By refusal code: the minimum interval between two notices to one user. Other codes have none. */
const NOTICE_COOLDOWN_MS: Readonly<Record<string, number>> = { invite_only: DAY_MS, removed: DAY_MS };

/** A removed user's commands work in a direct chat only, since each reply in a group is a post that they can cause. */
export function isRemovedUserInGroup({ origin, chat }: Task['envelope']): boolean {
  return origin.denialReason === 'removed' && !chat.direct;
}

/** Replies with `refusal` instead of starting a turn, and audits it. */
export async function rejectMessage(
  tx: Transaction,
  dependencies: RejectionDependencies,
  { account, envelope, sink, caller }: Pick<Task, 'account' | 'envelope' | 'sink' | 'caller'>,
  refusal: Refusal,
  retryAfterSeconds?: number,
): Promise<void> {
  const stored = await tx.workspace(caller.tenant).activity(caller.userId).getLastRefusal();
  const lastRefusal = stored ? decodeLastRefusal(stored) : undefined;
  const isInCooldown =
    lastRefusal?.code === refusal.code &&
    dependencies.clock.now() - lastRefusal.at < (NOTICE_COOLDOWN_MS[refusal.code] ?? 0);
  if (isInCooldown && !sink.policy.requiresReply) return;
  await recordRefusal(tx, dependencies, caller, refusal, { action: 'chat' });
  const text = appendErrorHint(refusal, getCommandFormatter(account, envelope.chat.direct), caller);
  const failure = { code: refusal.code, kind: refusal.kind, retryAfterSeconds };
  await sink.sendReply(tx, envelope, caller.language, {
    content: buildSystemContent(text, caller.language),
    failure,
  });
}
