import { z } from 'zod';
import type { Page } from '../../store/scoped/audit-log.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import type { AuditFields } from '../audit/audit-writer.ts';
import type { Clock } from '../common/clock.ts';
import { createIntegerSchema } from '../common/schemas.ts';
import type { Config } from '../config/config.ts';
import type { Health } from '../contracts/adapter.ts';
import type { Permission, Role } from '../contracts/roles.ts';
import type { Tool } from '../contracts/tool.ts';
import type { Caller } from '../identity/resolver.ts';
import type { DocumentIndexer } from '../memory/document-indexer.ts';
import type { TenantDatabasePool } from '../memory/tenant-databases.ts';
import type { Keyring } from '../secrets/keyring.ts';

/** The administrator of the deployment. Not a role, and never derived from a chat message. */
export interface Operator {
  kind: 'operator';
  channel: string;
  requestId: string;
  /** Receives the progress of long work, such as `1,200 rows purged`. */
  reportProgress?(detail: string): void;
}

export type Actor =
  | Operator
  | (Caller & {
      /** The scope ids of the current group, if the platform confirms that the caller administers it. */
      administeredScopeIds?: readonly string[];
    });

/** Whether `actor` came through a pinned account, and so may access nothing outside its workspace. */
export const isWorkspaceRestricted = (actor: Actor): actor is Caller & { workspaceRestricted: true } =>
  actor.kind === 'person' && actor.workspaceRestricted === true;

/** The in-memory state of a running server that operations report. */
export interface ServerState {
  getHealth(): Record<string, Health>;
  listKnownTools(tenant: string): readonly Tool[];
}

export interface OperationDependencies {
  /** A reload replaces it, so it is read at each use. */
  readonly config: Config;
  readonly store: Store;
  readonly ownDatabases: TenantDatabasePool;
  readonly documentIndexer: DocumentIndexer;
  readonly keyring: Keyring;
  readonly clock: Clock;
  /** Undefined when a management command runs without a server. */
  readonly running: ServerState | undefined;
  readonly accounts: AccountRegistry;
}

export interface OperationContext<W = Workspace | undefined> {
  tx: Transaction;
  dependencies: OperationDependencies;
  actor: Actor;
  now: number;
  /** The workspace that `input.workspace` names. The actor is already authorized in it. */
  workspace: W;
  /** The actor's role in `workspace`. Undefined for the operator. */
  role: Role | undefined;
  /** Writes an audit row. A mutating operation that never calls it gets a default row. */
  audit(fields: AuditFields): Promise<void>;
}

/** A management operation. Chat commands, the command line and the admin API all execute the same definition. */
export interface Operation<Schema extends z.ZodObject = z.ZodObject, Result = unknown> {
  name: string;
  summary: string;
  /**
   * A permission is checked in `input.workspace`, which only the operator may omit. `self` requires `input.user` to be
   * the caller. The operator passes every check.
   */
  access: Permission | 'operator' | 'self';
  /** It changes nothing, and only its refusals are audited. */
  readOnly?: true;
  /** It erases `input.user` or deletes `input.workspace`, so nothing else may write their rows concurrently. */
  exclusive?: true;
  input: Schema;
  run(
    context: OperationContext<z.output<Schema> extends { workspace: string } ? Workspace : Workspace | undefined>,
    input: z.output<Schema>,
  ): Promise<Result>;
  /** Runs after the commit, for work that continues in further transactions. */
  finish?(dependencies: OperationDependencies, options: Pick<Operator, 'reportProgress'>): Promise<void>;
}

export function defineOperation<Schema extends z.ZodObject, Result, const Name extends string>(
  definition: Operation<Schema, Result> & { name: Name },
): Operation<Schema, Result> & { name: Name } {
  return definition;
}

export const paginationShape = { page: createIntegerSchema(1).default(1), limit: createIntegerSchema(1).default(50) };
const MAX_TENANT_PAGE_SIZE = 500;

export interface PagedResult<Row> {
  rows: Row[];
  /** There is a next page. */
  more: boolean;
}

export async function fetchPage<Row>(
  actor: Actor,
  input: { page: number; limit: number },
  fetchRows: (page: Page) => Promise<Row[]>,
): Promise<PagedResult<Row>> {
  const limit = actor.kind === 'operator' ? input.limit : Math.min(input.limit, MAX_TENANT_PAGE_SIZE);
  const rows = await fetchRows({ limit: limit + 1, offset: (input.page - 1) * limit });
  return { rows: rows.slice(0, limit), more: rows.length > limit };
}

/** Parses an ISO date (midnight UTC) or a timestamp with an offset into epoch milliseconds. */
export const instantSchema = z
  .string()
  .trim()
  .pipe(z.union([z.iso.date(), z.iso.datetime({ offset: true })], 'must be like 2027-01-31 or 2027-01-31T09:00:00Z'))
  .transform((text) => Date.parse(text));
