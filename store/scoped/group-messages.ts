import { type RawBuilder, sql } from 'kysely';
import { defineScopedQuery, runDynamicQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

type GroupMessageRow = Omit<Tables['group_messages'], 'tenant'>;
export type ChatKey = Pick<GroupMessageRow, 'account' | 'chat_id' | 'thread_id'>;
type MessageKey = ChatKey & Pick<GroupMessageRow, 'message_id'>;
type TextChange = MessageKey & Pick<GroupMessageRow, 'user_id' | 'text'>;

/** Selects the messages with `epoch` that were sent at or after `sentAfter`, and received after `receivedAfterMicros`. */
interface MessageRange extends ChatKey {
  epoch: string;
  sentAfter: number;
  receivedAfterMicros: number;
  limit: number;
}

const PRIMARY_KEY_COLUMNS = sql`tenant, account, chat_id, thread_id, message_id`;
/** `+ 0` keeps SQLite from choosing `group_messages_age`, with which it would scan the whole workspace. */
const NEWEST_FIRST = sql`sent_at + 0 desc, received_micros desc`;

const matchChat = (p: Scoped<ChatKey>): RawBuilder<boolean> =>
  sql`${sql.ref('tenant')} = ${p.tenant} and ${sql.ref('account')} = ${p.account}
    and ${sql.ref('chat_id')} = ${p.chat_id} and ${sql.ref('thread_id')} = ${p.thread_id}`;

const insertMessage = defineScopedQuery((db, p: Scoped<GroupMessageRow>) =>
  db
    .insertInto('group_messages')
    .values({
      tenant: p.tenant,
      account: p.account,
      chat_id: p.chat_id,
      thread_id: p.thread_id,
      message_id: p.message_id,
      epoch: p.epoch,
      user_id: p.user_id,
      writer_name: p.writer_name,
      sent_at: p.sent_at,
      received_micros: p.received_micros,
      text: p.text,
    })
    .onConflict((conflict) => conflict.doNothing()),
);

const deleteOldestInChat = defineScopedQuery((db, p: Scoped<ChatKey & { maxCount: number }>) =>
  db
    .deleteFrom('group_messages')
    .where(matchChat(p))
    .where(sql<boolean>`message_id in (select message_id from group_messages where ${matchChat(p)}
      order by ${NEWEST_FIRST} limit 1000 offset ${p.maxCount})`),
);

const deleteOldestInWorkspace = defineScopedQuery((db, p: Scoped<{ maxCount: number; maxDeletedCount: number }>) =>
  db.deleteFrom('group_messages').where(sql<boolean>`(${PRIMARY_KEY_COLUMNS}) in (
    select ${PRIMARY_KEY_COLUMNS} from group_messages where tenant = ${p.tenant}
    order by sent_at desc limit ${p.maxDeletedCount} offset ${p.maxCount})`),
);

const updateText = defineScopedQuery((db, p: Scoped<TextChange>) =>
  db
    .updateTable('group_messages')
    .set({ text: p.text })
    .where(matchChat(p))
    .where('message_id', '=', p.message_id)
    .where('user_id', '=', p.user_id),
);

const selectMessages = defineScopedQuery((db, p: Scoped<MessageRange>) =>
  db
    .selectFrom('group_messages')
    .select(['user_id as userId', 'writer_name as writerName', 'sent_at as sentAt', 'text'])
    .where(matchChat(p))
    .where('epoch', '=', p.epoch)
    .where('text', '<>', '')
    .where(sql`sent_at + 0`, '>=', p.sentAfter)
    .where('received_micros', '>', p.receivedAfterMicros)
    .orderBy(NEWEST_FIRST)
    .limit(p.limit),
);

const selectSessionBounds = defineScopedQuery((db, p: Scoped<{ sessionId: string }>) =>
  db
    .selectFrom('sessions')
    .select(['epoch', 'created_at as createdAt', 'reset_at as resetAt'])
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId),
);

const updateResetTime = defineScopedQuery((db, p: Scoped<{ sessionId: string; now: number }>) =>
  db
    .updateTable('sessions')
    .set({ reset_at: p.now })
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId),
);

const selectSpeakers = defineScopedQuery((db, p: Scoped<{ sessionId: string; firstSeq: number }>) =>
  db
    .selectFrom('history')
    .select(['seq', 'speaker_id'])
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId)
    .where('seq', '>=', p.firstSeq),
);

export type GroupMessage = Awaited<ReturnType<typeof selectMessages>>[number];
export type SessionBounds = Awaited<ReturnType<typeof selectSessionBounds>>[number];

/** A workspace's unaddressed group messages, and the other rows that decide what a turn reads as group context. */
export class GroupContextRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** Ignores a duplicate, and deletes all but the newest `maxCount` messages of the chat or thread. */
  async addMessage(row: GroupMessageRow, maxCount: number): Promise<void> {
    await insertMessage(this.#scope, row);
    await deleteOldestInChat(this.#scope, { ...row, maxCount });
  }

  /** Does nothing unless the message is stored, and `change.user_id` wrote it. */
  async replaceText(change: TextChange): Promise<void> {
    await updateText(this.#scope, change);
  }

  /** Deletes up to `maxDeletedCount` messages that are older than the workspace's newest `maxCount`. */
  async trimWorkspace(maxCount: number, maxDeletedCount: number): Promise<void> {
    await deleteOldestInWorkspace(this.#scope, { maxCount, maxDeletedCount });
  }

  /** The newest `range.limit` messages, oldest first. */
  async listMessages(range: MessageRange): Promise<GroupMessage[]> {
    return (await selectMessages(this.#scope, range)).reverse();
  }

  async findSessionBounds(sessionId: string): Promise<SessionBounds | undefined> {
    return (await selectSessionBounds(this.#scope, { sessionId }))[0];
  }

  /** Excludes the messages before `now` from the session's group context. */
  async resetSession(sessionId: string, now: number): Promise<void> {
    await updateResetTime(this.#scope, { sessionId, now });
  }

  /** Maps the `seq` of each turn from `firstSeq` on to its author. */
  async getSpeakersBySeq(sessionId: string, firstSeq: number): Promise<Map<number, string | null>> {
    const rows = await selectSpeakers(this.#scope, { sessionId, firstSeq });
    return new Map(rows.map(({ seq, speaker_id }) => [seq, speaker_id]));
  }

  /** Returns those of `userIds`, which may include pseudonyms and must not be empty, that were removed. */
  async findRemovedIds(userIds: readonly string[]): Promise<Set<string>> {
    const rows = await runDynamicQuery(this.#scope, (db) =>
      db
        .selectFrom('removals')
        .select('user_id')
        .where('tenant', '=', this.#scope.tenant)
        .where('user_id', 'in', userIds),
    );
    return new Set(rows.map(({ user_id }) => user_id));
  }
}
