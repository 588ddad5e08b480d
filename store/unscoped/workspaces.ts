import { sql } from 'kysely';
import { type Connection, defineQuery, runRawQuery } from '../query.ts';
import { TABLE_RULES } from '../scoped/data-lifecycle.ts';
import type { Tables } from '../tables.ts';
import { LockRepository } from './locks.ts';

export interface Workspace {
  /** The random key that its rows carry, and its tag in logs. */
  readonly tenant: string;
  readonly id: string;
  readonly origin: Tables['workspaces']['origin'];
  /** JSON: the stored settings layers. */
  readonly settings: string;
}

export interface WorkspaceRecord extends Workspace {
  readonly createdBy: string | null;
  readonly createdAt: number;
  readonly deletedAt: number | null;
}

const COLUMNS = ['tenant', 'workspace_id as id', 'origin', 'settings'] as const;
const RECORD_COLUMNS = [
  ...COLUMNS,
  'created_by as createdBy',
  'created_at as createdAt',
  'deleted_at as deletedAt',
] as const;

/** A rejected message or command leaves rows in these tables, so they do not indicate that a workspace is in use. */
const INCIDENTAL_TABLES = new Set(['audit', 'activity', 'inbox', 'outbox', 'group_messages']);

const selectById = defineQuery((db, p: { id: string }) =>
  db.selectFrom('workspaces').select(COLUMNS).where('workspace_id', '=', p.id).where('deleted_at', 'is', null),
);

const selectByTenant = defineQuery((db, p: { tenant: string }) =>
  db.selectFrom('workspaces').select(COLUMNS).where('tenant', '=', p.tenant).where('deleted_at', 'is', null),
);

const selectAllWorkspaces = defineQuery((db) =>
  db.selectFrom('workspaces').select(RECORD_COLUMNS).orderBy('workspace_id').orderBy('created_at'),
);

const selectRecord = defineQuery((db, p: { tenant: string }) =>
  db.selectFrom('workspaces').select(RECORD_COLUMNS).where('tenant', '=', p.tenant),
);

const selectLastDeletion = defineQuery((db, p: { id: string }) =>
  db
    .selectFrom('workspaces')
    .select((eb) => eb.fn.max<number | null>('deleted_at').as('deletedAt'))
    .where('workspace_id', '=', p.id)
    .where('deleted_at', 'is not', null),
);

const insertWorkspace = defineQuery((db, p: Workspace & { createdBy: string | undefined; now: number }) =>
  db.insertInto('workspaces').values({
    tenant: p.tenant,
    workspace_id: p.id,
    origin: p.origin,
    created_by: p.createdBy,
    settings: p.settings,
    created_at: p.now,
  }),
);

const updateSettings = defineQuery((db, p: { tenant: string; settings: string }) =>
  db.updateTable('workspaces').set({ settings: p.settings }).where('tenant', '=', p.tenant),
);

const markDeleted = defineQuery((db, p: { tenant: string; now: number }) =>
  db
    .updateTable('workspaces')
    .set({ deleted_at: p.now, settings: '{}', created_by: null })
    .where('tenant', '=', p.tenant),
);

const clearCreator = defineQuery((db, p: { tenant: string; userId: string }) =>
  db
    .updateTable('workspaces')
    .set({ created_by: null })
    .where('tenant', '=', p.tenant)
    .where('created_by', '=', p.userId),
);

/** `findById` and `findByTenant` ignore deleted workspaces. */
export class WorkspaceRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async findById(id: string): Promise<Workspace | undefined> {
    return (await selectById(this.#connection, { id }))[0];
  }

  async findByTenant(tenant: string): Promise<Workspace | undefined> {
    return (await selectByTenant(this.#connection, { tenant }))[0];
  }

  /** Delays the workspace's deletion until the transaction ends. Returns false if it is already deleted. */
  async lockAgainstDeletion(tenant: string): Promise<boolean> {
    await new LockRepository(this.#connection).lockWorkspaceData(tenant, 'shared');
    return (await this.findByTenant(tenant)) !== undefined;
  }

  async listActive(): Promise<WorkspaceRecord[]> {
    return (await this.listIncludingDeleted()).filter((workspace) => workspace.deletedAt === null);
  }

  async findIncludingDeleted(tenant: string): Promise<WorkspaceRecord | undefined> {
    return (await selectRecord(this.#connection, { tenant }))[0];
  }

  /** When a workspace with this id was last deleted, or 0 if none was. */
  async findLastDeletionTime(id: string): Promise<number> {
    return (await selectLastDeletion(this.#connection, { id }))[0]?.deletedAt ?? 0;
  }

  listIncludingDeleted(): Promise<WorkspaceRecord[]> {
    return selectAllWorkspaces(this.#connection);
  }

  /** Whether it has no stored settings, members or other data. */
  async isEmpty({ tenant, settings }: Workspace): Promise<boolean> {
    if (settings !== '{}') return false;
    for (const table of Object.keys(TABLE_RULES).filter((name) => !INCIDENTAL_TABLES.has(name))) {
      const statement = sql`select 1 from ${sql.table(table)} where tenant = ${tenant} limit 1`;
      if ((await runRawQuery(this.#connection, statement)).length > 0) return false;
    }
    return true;
  }

  async create(workspace: Workspace, createdBy: string | undefined, now: number): Promise<void> {
    await insertWorkspace(this.#connection, { ...workspace, createdBy, now });
  }

  async setSettings(tenant: string, settings: string): Promise<void> {
    await updateSettings(this.#connection, { tenant, settings });
  }

  async markDeleted(tenant: string, now: number): Promise<void> {
    await markDeleted(this.#connection, { tenant, now });
  }

  async clearCreator(tenant: string, userId: string): Promise<void> {
    await clearCreator(this.#connection, { tenant, userId });
  }
}
