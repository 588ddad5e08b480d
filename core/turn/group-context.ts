import type { GroupMessage, SessionBounds } from '../../store/scoped/group-messages.ts';
import type { Store, Transaction } from '../../store/store.ts';
import { toGroupMessage } from '../agent/group-context.ts';
import type { HistoryTurn } from '../agent/history.ts';
import { formatMessageText } from '../agent/message-format.ts';
import type { Clock } from '../common/clock.ts';
import { FoyerError } from '../common/errors.ts';
import type { Log } from '../common/log.ts';
import { runAbortable, TimeoutController } from '../common/timeout.ts';
import type { Config } from '../config/config.ts';
import type { ContextMessage } from '../contracts/inbound.ts';
import { CONTEXT_MAX_AGE_MS, omitExcludedWriters, resolveContextRoute } from '../identity/context-access.ts';
import type { Route } from '../identity/routing.ts';
import { listMessages } from '../queue/inbox.ts';
import type { Keyring } from '../secrets/keyring.ts';
import type { Turn } from './turn.ts';

interface GroupContextDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
  readonly keyring: Keyring;
}

const FETCH_TIMEOUT_MS = 3000;

/** Undefined if the group has no context, or its binding has changed since the turn's session began. */
async function resolveContextScope(
  tx: Transaction,
  config: Config,
  { task, context }: Turn,
): Promise<{ route: Route; session: SessionBounds } | undefined> {
  const route = await resolveContextRoute(tx, config, task.account.settings, task.envelope.chat);
  if (route?.workspace.tenant !== context.tenant) return undefined;
  const session = await tx.workspace(context.tenant).groupContext.findSessionBounds(context.sessionId);
  return session?.epoch === route.epoch ? { route, session } : undefined;
}

function readKeptMessages(
  { store, config, clock, keyring }: GroupContextDependencies,
  turn: Turn,
): Promise<GroupMessage[]> {
  const { task, context, settings } = turn;
  const { chat } = task.envelope;
  return store.read(async (tx) => {
    const scope = await resolveContextScope(tx, config, turn);
    if (!scope) return [];
    const messages = await tx.workspace(context.tenant).groupContext.listMessages({
      account: task.account.settings.name,
      chat_id: chat.id,
      thread_id: chat.threadId ?? '',
      epoch: scope.route.epoch,
      sentAfter: clock.now() - CONTEXT_MAX_AGE_MS,
      receivedAfterMicros: (scope.session.resetAt ?? 0) * 1000,
      limit: settings.agent.group_context_messages,
    });
    return omitExcludedWriters(tx, keyring, context.tenant, messages);
  });
}

/** Returns no messages if the adapter fails or times out. Throws only if the turn is aborted. */
async function callFetchContext(
  { clock, log }: GroupContextDependencies,
  { task, context, settings }: Turn,
  sentAfter: number,
): Promise<ContextMessage[]> {
  const { account, envelope, abortController } = task;
  const limit = settings.agent.group_context_messages;
  const beforeMessageId = envelope.target.replyTo;
  const answeredIds = new Set([beforeMessageId, ...listMessages(envelope).map(({ messageId }) => messageId)]);
  using controller = new TimeoutController(
    clock,
    FETCH_TIMEOUT_MS,
    () => new FoyerError('timeout', `fetchContext did not return within ${FETCH_TIMEOUT_MS} ms`),
  );
  try {
    const messages = await runAbortable(controller, abortController.signal, () =>
      account.adapter.fetchContext?.(envelope.chat, { beforeMessageId, sentAfter, limit }, controller.signal),
    );
    return (messages ?? [])
      .filter(({ sentAt, messageId }) => sentAt > sentAfter && !answeredIds.has(messageId))
      .slice(-limit);
  } catch (error) {
    abortController.signal.throwIfAborted();
    const logFields = { error, account: account.settings.name, tenant: context.tenant, request_id: context.requestId };
    log.warn(logFields, 'group context could not be fetched');
    return [];
  }
}

/** Whether `text` is one or more whole lines of a turn's user message, which starts with its sender's quoted name. */
function containsLines(content: string, text: string): boolean {
  return [`": ${text}\n`, `\n${text}\n`].some((lines) => `${content}\n`.includes(lines));
}

async function fetchMessages(
  dependencies: GroupContextDependencies,
  turn: Turn,
  history: readonly HistoryTurn[],
): Promise<GroupMessage[]> {
  const { store, config, clock, keyring } = dependencies;
  const { tenant, sessionId } = turn.context;
  const sentAfter = await store.read(async (tx) => {
    const scope = await resolveContextScope(tx, config, turn);
    if (!scope) return undefined;
    const { route, session } = scope;
    // A pinned account's chats pass to a new workspace with the same id, without any change of binding.
    const deletedAt = await tx.workspaces.findLastDeletionTime(route.workspace.id);
    return Math.max(clock.now() - CONTEXT_MAX_AGE_MS, route.epochStartedAt ?? 0, session.resetAt ?? 0, deletedAt);
  });
  if (sentAfter === undefined) return [];
  const fetched = await callFetchContext(dependencies, turn, sentAfter);
  if (fetched.length === 0) return [];
  return store.read(async (tx) => {
    // The binding may have changed during the call.
    const scope = await resolveContextScope(tx, config, turn);
    if (!scope) return [];
    const speakersBySeq = await tx.workspace(tenant).groupContext.getSpeakersBySeq(sessionId, history[0]?.seq ?? 0);
    const isInHistory = (message: ContextMessage): boolean => {
      const { isOwn, sender, sentAt } = message;
      // The bot's replies in this session belong to its history, and are erased with the turns that they answer.
      if (isOwn) return sentAt >= scope.session.createdAt;
      const text = formatMessageText(message);
      if (sender.kind !== 'person' || !text) return false;
      return history.some(
        ({ seq, messages }) => speakersBySeq.get(seq) === sender.id && containsLines(messages[0]?.content ?? '', text),
      );
    };
    const messages = fetched.flatMap((message) =>
      isInHistory(message) ? [] : (toGroupMessage(message, tenant) ?? []),
    );
    return omitExcludedWriters(tx, keyring, tenant, messages);
  });
}

/** The recent messages of the turn's group that the model may read and `history` lacks, oldest first. */
export async function loadGroupContext(
  dependencies: GroupContextDependencies,
  turn: Turn,
  history: readonly HistoryTurn[],
): Promise<GroupMessage[]> {
  const { envelope, account } = turn.task;
  if (envelope.chat.direct || envelope.isReminder || turn.settings.agent.group_context_messages === 0) return [];
  return account.adapter.fetchContext
    ? fetchMessages(dependencies, turn, history)
    : readKeptMessages(dependencies, turn);
}
