import {
  defineScopedQuery,
  iterateDynamicQuery,
  type QueryBuilder,
  runDynamicQuery,
  type Scoped,
  type TenantScope,
} from '../query.ts';
import type { Tables } from '../tables.ts';

export interface AuditEntry {
  at: number;
  actor: string;
  channel: string;
  requestId: string;
  action: string;
  target?: string;
  outcome: Tables['audit']['outcome'];
  detail?: string;
}

export interface Page {
  limit: number;
  offset: number;
}

export interface AuditFilter extends Page {
  actor?: string;
  action?: string;
  since?: number;
}

export type AuditRow = Omit<Tables['audit'], 'id'>;

const insertEntry = defineScopedQuery((db, p: Scoped<AuditEntry>) =>
  db.insertInto('audit').values({
    tenant: p.tenant,
    at: p.at,
    actor: p.actor,
    channel: p.channel,
    request_id: p.requestId,
    action: p.action,
    target: p.target,
    outcome: p.outcome,
    detail: p.detail,
  }),
);

/** Selects the audit rows that match a filter, newest first. */
export function selectAudit(db: QueryBuilder, { actor, action, since, limit, offset }: AuditFilter) {
  return db
    .selectFrom('audit')
    .select(['tenant', 'at', 'actor', 'channel', 'request_id', 'action', 'target', 'outcome', 'detail'])
    .where((eb) => eb.and({ actor, action }))
    .$if(since !== undefined, (rows) => rows.where('at', '>=', since ?? 0))
    .orderBy('id', 'desc')
    .limit(limit)
    .offset(offset);
}

/** Runs `change` with the append-only trigger on `audit` disabled. Only erasure and retention may call it. */
export async function withAuditUnlocked(
  target: Parameters<typeof runDynamicQuery>[0],
  reason: 'erasure' | 'retention',
  change: () => Promise<unknown>,
): Promise<void> {
  await runDynamicQuery(target, (db) => db.insertInto('audit_unlock').values({ reason }));
  await change();
  await runDynamicQuery(target, (db) => db.deleteFrom('audit_unlock'));
}

export class AuditLogRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async append(entry: AuditEntry): Promise<void> {
    await insertEntry(this.#scope, entry);
  }

  list(filter: AuditFilter): Promise<AuditRow[]> {
    return runDynamicQuery(this.#scope, (db) => selectAudit(db, filter).where('tenant', '=', this.#scope.tenant));
  }

  iterateBatches(filter: AuditFilter): AsyncGenerator<AuditRow[]> {
    return iterateDynamicQuery(this.#scope, (db) => selectAudit(db, filter).where('tenant', '=', this.#scope.tenant));
  }
}
