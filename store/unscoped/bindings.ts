import { type Connection, defineQuery, runDynamicQuery } from '../query.ts';
import type { Tables } from '../tables.ts';

export type Binding = Tables['bindings'];

const selectByScope = defineQuery((db, p: { place: string }) =>
  // A pinned account's own binding sorts before the shared one.
  db.selectFrom('bindings').selectAll().where('place', '=', p.place).orderBy('account', 'desc'),
);

const selectByTenant = defineQuery((db, p: { tenant: string }) =>
  db.selectFrom('bindings').selectAll().where('tenant', '=', p.tenant).orderBy('place'),
);

const upsertBinding = defineQuery((db, p: Binding) => {
  const value = { tenant: p.tenant, first_contact: p.first_contact, epoch: p.epoch, changed_at: p.changed_at };
  return db
    .insertInto('bindings')
    .values({ place: p.place, account: p.account, ...value })
    .onConflict((conflict) => conflict.columns(['place', 'account']).doUpdateSet(value));
});

const deleteBinding = defineQuery((db, p: Binding) =>
  db.deleteFrom('bindings').where('place', '=', p.place).where('account', '=', p.account),
);

/** Maps scope ids to workspaces, and migrates a chat's rows when its id changes. */
export class BindingRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  listByScope(scopeId: string): Promise<Binding[]> {
    return selectByScope(this.#connection, { place: scopeId });
  }

  listByTenant(tenant: string): Promise<Binding[]> {
    return selectByTenant(this.#connection, { tenant });
  }

  async put(binding: Binding): Promise<void> {
    await upsertBinding(this.#connection, binding);
  }

  async delete(binding: Binding): Promise<void> {
    await deleteBinding(this.#connection, binding);
  }

  /** Moves an account's group sessions and unsent replies, and returns the workspaces that had a session there. */
  async moveChat(account: string, from: string, to: string): Promise<string[]> {
    const connection = this.#connection;
    const group = { account, chat_id: from, owner_id: '' };
    const sessionTenants = await runDynamicQuery(connection, (db) =>
      db
        .selectFrom('sessions')
        .select('tenant')
        .distinct()
        .where((eb) => eb.and(group)),
    );
    const tenants = sessionTenants.map((row) => row.tenant);
    if (tenants.length > 0) {
      // A message can arrive under the new id before the migration event. The older session replaces the one that it
      // created.
      await runDynamicQuery(connection, (db) =>
        db
          .updateTable('sessions')
          .set((eb) => ({ epoch: eb.ref('session_id') }))
          .where((eb) => eb.and({ ...group, chat_id: to }))
          .where('tenant', 'in', tenants),
      );
      await runDynamicQuery(connection, (db) =>
        db
          .updateTable('sessions')
          .set({ chat_id: to })
          .where((eb) => eb.and(group)),
      );
    }
    await runDynamicQuery(connection, (db) =>
      db
        .updateTable('outbox')
        .set({ chat_id: to })
        .where((eb) => eb.and({ state: 'pending', account, chat_id: from })),
    );
    return tenants;
  }
}
