import { type Connection, defineQuery } from '../query.ts';
import type { Tables } from '../tables.ts';

export type ReplyQuotaRow = Tables['allowances'];
type QuotaKey = { chatKey: string; messageId: string };

const insertQuota = defineQuery((db, p: ReplyQuotaRow) =>
  db
    .insertInto('allowances')
    .values({ chat_key: p.chat_key, message_id: p.message_id, token: p.token, used: p.used, granted_at: p.granted_at })
    .onConflict((conflict) => conflict.doNothing()),
);

const selectAvailable = defineQuery((db, p: { chatKey: string; replies: number; since: number }) =>
  db
    .selectFrom('allowances')
    .selectAll()
    .where('chat_key', '=', p.chatKey)
    .where('granted_at', '>', p.since)
    .where('used', '<', p.replies)
    .orderBy('granted_at'),
);

const incrementUsed = defineQuery((db, p: QuotaKey) =>
  db
    .updateTable('allowances')
    .set((eb) => ({ used: eb('used', '+', 1) }))
    .where('chat_key', '=', p.chatKey)
    .where('message_id', '=', p.messageId),
);

const deleteQuota = defineQuery((db, p: QuotaKey) =>
  db.deleteFrom('allowances').where('chat_key', '=', p.chatKey).where('message_id', '=', p.messageId),
);

const deleteChatQuotas = defineQuery((db, p: { chatKey: string }) =>
  db.deleteFrom('allowances').where('chat_key', '=', p.chatKey),
);

/** Counts the replies to each recent message, on platforms that limit them. */
export class ReplyQuotaRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async add(quota: ReplyQuotaRow): Promise<void> {
    await this.#connection.acquireLock(`allowance ${quota.chat_key}`);
    await insertQuota(this.#connection, quota);
  }

  /** The quotas granted after `since` with fewer than `replies` used, oldest first. */
  async listAvailable(chatKey: string, replies: number, since: number): Promise<ReplyQuotaRow[]> {
    // The lock prevents a reply from being held while a concurrent inbound message releases the held ones.
    await this.#connection.acquireLock(`allowance ${chatKey}`);
    return selectAvailable(this.#connection, { chatKey, replies, since });
  }

  async incrementUsed(chatKey: string, messageId: string): Promise<void> {
    await incrementUsed(this.#connection, { chatKey, messageId });
  }

  async delete(chatKey: string, messageId: string): Promise<void> {
    await deleteQuota(this.#connection, { chatKey, messageId });
  }

  async deleteByChat(chatKey: string): Promise<void> {
    await deleteChatQuotas(this.#connection, { chatKey });
  }
}
