import { type Connection, defineQuery } from '../query.ts';
import type { Invite } from '../scoped/invites.ts';
import type { StoredRole } from '../tables.ts';
import { addMeta, readMeta } from './meta.ts';
import { listUserTenants } from './user-tenants.ts';

export interface User {
  defaults: string;
  chosenTenant: string | null;
  announce: number;
  offeredTenant: string | null;
}

type ByUser = { userId: string };

const selectUser = defineQuery((db, p: ByUser) =>
  db
    .selectFrom('users')
    .select(['defaults', 'chosen_tenant as chosenTenant', 'announce', 'offered_tenant as offeredTenant'])
    .where('user_id', '=', p.userId),
);

const selectUserForUpdate = defineQuery((db, p: ByUser) =>
  db.selectFrom('users').select('user_id').where('user_id', '=', p.userId).forUpdate(),
);

const insertUser = defineQuery((db, p: ByUser & { now: number }) =>
  db
    .insertInto('users')
    .values({ user_id: p.userId, defaults: '{}', announce: 0, created_at: p.now })
    .onConflict((conflict) => conflict.doNothing()),
);

const updateChosenTenant = defineQuery((db, p: ByUser & { tenant: string; announce: number }) =>
  db.updateTable('users').set({ chosen_tenant: p.tenant, announce: p.announce }).where('user_id', '=', p.userId),
);

const updateOfferedTenant = defineQuery((db, p: ByUser & { tenant: string | null }) =>
  db.updateTable('users').set({ offered_tenant: p.tenant }).where('user_id', '=', p.userId),
);

const updateDefaults = defineQuery((db, p: ByUser & { defaults: string }) =>
  db.updateTable('users').set({ defaults: p.defaults }).where('user_id', '=', p.userId),
);

const deleteUser = defineQuery((db, p: ByUser) => db.deleteFrom('users').where('user_id', '=', p.userId));

const selectRoles = defineQuery((db, p: ByUser) =>
  db
    .selectFrom('memberships')
    .innerJoin('workspaces', 'workspaces.tenant', 'memberships.tenant')
    .select(['workspaces.tenant', 'workspace_id as workspaceId', 'origin', 'role'])
    .where('user_id', '=', p.userId)
    .where('deleted_at', 'is', null),
);

const selectUsableInvite = defineQuery((db, p: { codeHash: string; now: number }) =>
  db
    .selectFrom('invites')
    .selectAll()
    .where('code_hash', '=', p.codeHash)
    .where('uses_left', '>', 0)
    .where('expires_at', '>', p.now),
);

const selectKnownChats = defineQuery((db, p: { account: string; limit: number }) =>
  db
    .selectFrom('sessions')
    .select(['chat_id as chatId', 'thread_id as threadId', 'last_message_id as lastMessageId'])
    .where('account', '=', p.account)
    .where('last_message_at', 'is not', null)
    .orderBy('last_message_at', 'desc')
    .limit(p.limit)
    .$narrowType<{ lastMessageId: string }>(),
);

interface ChatCursor {
  account: string;
  chatId: string;
  messageId: string;
  sentAt: number;
}

const updateChatCursor = defineQuery((db, p: ChatCursor) =>
  db
    .updateTable('sessions')
    .set({ last_message_id: p.messageId })
    .where('account', '=', p.account)
    .where('chat_id', '=', p.chatId)
    .where('thread_id', '=', '')
    .where('last_message_at', '<=', p.sentAt),
);

interface ThreadMessageKey {
  account: string;
  chatId: string;
  threadId: string;
  sentAt: number;
}

const selectFollowedThread = defineQuery((db, p: ThreadMessageKey) =>
  db
    .selectFrom('sessions')
    .select('thread_id')
    .where('account', '=', p.account)
    .where('chat_id', '=', p.chatId)
    .where('thread_id', '=', p.threadId)
    .where((eb) => eb.or([eb('unfollowed_at', 'is', null), eb('unfollowed_at', '>', p.sentAt)])),
);

const updateUnfollowedAt = defineQuery((db, p: ThreadMessageKey) =>
  db
    .updateTable('sessions')
    .set({ unfollowed_at: p.sentAt })
    .where('account', '=', p.account)
    .where('chat_id', '=', p.chatId)
    .where('thread_id', '=', p.threadId)
    .where((eb) => eb.or([eb('last_message_at', 'is', null), eb('last_message_at', '<=', p.sentAt)])),
);

/** Users, and the other lookups that precede routing a message to a workspace. */
export class UserRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async findUser(userId: string): Promise<User | undefined> {
    return (await selectUser(this.#connection, { userId }))[0];
  }

  /** Orders an import and an erasure. It is a row lock, since Postgres limits the number of advisory locks. */
  async lockUser(userId: string): Promise<void> {
    await selectUserForUpdate(this.#connection, { userId });
  }

  listTenants(userId: string): Promise<string[]> {
    return listUserTenants(this.#connection, userId);
  }

  async ensureUser(userId: string, now: number): Promise<void> {
    await insertUser(this.#connection, { userId, now });
  }

  async setChosenWorkspace(userId: string, tenant: string, announce: boolean): Promise<void> {
    await updateChosenTenant(this.#connection, { userId, tenant, announce: Number(announce) });
  }

  /** Sets the workspace that the user's next reply offers a switch to. Null clears the offer. */
  async setSwitchOffer(userId: string, tenant: string | null): Promise<void> {
    await updateOfferedTenant(this.#connection, { userId, tenant });
  }

  async setDefaults(userId: string, defaults: string): Promise<void> {
    await updateDefaults(this.#connection, { userId, defaults });
  }

  async deleteUser(userId: string): Promise<void> {
    await deleteUser(this.#connection, { userId });
  }

  listRoles(
    userId: string,
  ): Promise<Array<{ tenant: string; workspaceId: string; origin: 'operator' | 'chat'; role: StoredRole | null }>> {
    return selectRoles(this.#connection, { userId });
  }

  /** Looks up by hash, so that its duration reveals nothing about any code. */
  async findUsableInvite(codeHash: string, now: number): Promise<Invite | undefined> {
    return (await selectUsableInvite(this.#connection, { codeHash, now }))[0];
  }

  listKnownChats(
    account: string,
    limit: number,
  ): Promise<Array<{ chatId: string; threadId: string; lastMessageId: string }>> {
    return selectKnownChats(this.#connection, { account, limit });
  }

  /** Keeps `last_message_at`, so that messages which were not stored do not make a chat recently active. */
  async saveChatCursor(cursor: ChatCursor): Promise<void> {
    await updateChatCursor(this.#connection, cursor);
  }

  async isThreadFollowed(key: ThreadMessageKey): Promise<boolean> {
    return (await selectFollowedThread(this.#connection, key)).length > 0;
  }

  /** Skips a session that has a message later than `key.sentAt`, so that a redelivery does not undo a mention. */
  async unfollowThread(key: ThreadMessageKey): Promise<void> {
    await updateUnfollowedAt(this.#connection, key);
  }

  getKeyFingerprint(): Promise<string | undefined> {
    return readMeta(this.#connection, 'key_fingerprint');
  }

  recordKeyFingerprint(value: string): Promise<void> {
    return addMeta(this.#connection, 'key_fingerprint', value);
  }
}
