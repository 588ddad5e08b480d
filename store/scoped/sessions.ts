import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';

/** The fields that identify a session within a workspace. */
export interface SessionKey {
  account: string;
  chatId: string;
  threadId: string;
  ownerId: string;
  epoch: string;
}

const selectSession = defineScopedQuery((db, p: Scoped<SessionKey>) =>
  db
    .selectFrom('sessions')
    .select('session_id')
    .where('account', '=', p.account)
    .where('chat_id', '=', p.chatId)
    .where('thread_id', '=', p.threadId)
    .where('tenant', '=', p.tenant)
    .where('owner_id', '=', p.ownerId)
    .where('epoch', '=', p.epoch),
);

const upsertSession = defineScopedQuery((db, p: Scoped<SessionKey & { sessionId: string; now: number }>) =>
  db
    .insertInto('sessions')
    .values({
      tenant: p.tenant,
      session_id: p.sessionId,
      account: p.account,
      chat_id: p.chatId,
      thread_id: p.threadId,
      owner_id: p.ownerId,
      epoch: p.epoch,
      history_after: 0,
      created_at: p.now,
    })
    .onConflict((conflict) =>
      // A no-op update, so that `returning` yields the existing id when a concurrent insert came first.
      conflict
        .columns(['account', 'chat_id', 'thread_id', 'tenant', 'owner_id', 'epoch'])
        .doUpdateSet({ epoch: p.epoch }),
    )
    .returning('session_id'),
);

const updateLastMessage = defineScopedQuery((db, p: Scoped<{ sessionId: string; messageId: string; sentAt: number }>) =>
  db
    .updateTable('sessions')
    .set((eb) => ({
      last_message_id: p.messageId,
      last_message_at: p.sentAt,
      unfollowed_at: eb.case().when('unfollowed_at', '>', p.sentAt).thenRef('unfollowed_at').end(),
    }))
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId)
    .where((eb) => eb.or([eb('last_message_at', 'is', null), eb('last_message_at', '<=', p.sentAt)])),
);

export class SessionRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async find(key: SessionKey): Promise<string | undefined> {
    return (await selectSession(this.#scope, key))[0]?.session_id;
  }

  async create(key: SessionKey, sessionId: string, now: number): Promise<string> {
    return (await upsertSession(this.#scope, { ...key, sessionId, now }))[0]?.session_id ?? sessionId;
  }

  async setLastMessage(sessionId: string, messageId: string, sentAt: number): Promise<void> {
    await updateLastMessage(this.#scope, { sessionId, messageId, sentAt });
  }
}
