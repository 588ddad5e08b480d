import type { AuditFilter, AuditRow } from '../../store/scoped/audit-log.ts';
import type { Transaction } from '../../store/store.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { createWorkspaceNotFoundError } from '../i18n/errors/general.ts';
import { defineOperation, fetchPage, instantSchema, paginationShape } from './operation.ts';
import { readInSnapshot } from './snapshot-read.ts';
import type { JsonSource } from './streamed-operation.ts';

/** An actor is a user id, the operator, the erased-user placeholder or an account. */
const actorSchema = userIdSchema.or(nonEmptyStringSchema);
const filterShape = {
  actor: actorSchema.optional(),
  action: nonEmptyStringSchema.optional(),
  since: instantSchema.optional(),
  ...paginationShape,
};

export type AuditView = Omit<AuditRow, 'tenant' | 'at'> & { at: string; workspace_id: string | null };

function toAuditView({ tenant: _, at, ...row }: AuditRow, workspaceId: string | undefined): AuditView {
  return { at: new Date(at).toISOString(), workspace_id: workspaceId ?? null, ...row };
}

export const listAudit = defineOperation({
  name: 'audit.list',
  summary: "Read a workspace's audit log, newest first",
  access: 'read_audit',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, ...filterShape }),
  run: (context, input) =>
    readInSnapshot(context, ({ tx, actor, workspace }) =>
      fetchPage(actor, input, async (page) => {
        const rows = await tx.workspace(workspace.tenant).audit.list({ ...input, ...page });
        return rows.map((row) => toAuditView(row, workspace.id));
      }),
    ),
});

const searchInputSchema = createStrictObjectSchema({ id: workspaceIdSchema.optional(), ...filterShape });

async function* iterateAuditViews(
  snapshot: Transaction,
  filter: AuditFilter & { id?: string },
): AsyncGenerator<AuditView[]> {
  const workspaces = (await snapshot.workspaces.listIncludingDeleted()).filter(({ id }) => id === (filter.id ?? id));
  if (workspaces.length === 0) throw createWorkspaceNotFoundError();
  const ids = new Map(workspaces.map(({ tenant, id }) => [tenant, id]));
  const tenants = filter.id === undefined ? undefined : [...ids.keys()];
  for await (const rows of snapshot.reports.iterateAuditEntries(filter, tenants))
    yield rows.map((row) => toAuditView(row, ids.get(row.tenant)));
}

export const searchAudit = defineOperation({
  name: 'audit.search',
  summary: 'Read the audit log of every workspace, deleted ones included',
  access: 'operator',
  readOnly: true,
  input: searchInputSchema,
  run: (context, input) =>
    readInSnapshot(context, ({ tx, actor }) =>
      fetchPage(actor, input, async (page) =>
        (await Array.fromAsync(iterateAuditViews(tx, { ...input, ...page }))).flat(),
      ),
    ),
});

/** Streams the `rows` of `searchAudit`. */
export const streamAuditSearch = defineOperation({
  ...searchAudit,
  async run(_context, input): Promise<JsonSource> {
    return async (snapshot, writer) => {
      writer.openContainer('[');
      for await (const rows of iterateAuditViews(snapshot, { ...input, offset: (input.page - 1) * input.limit }))
        await writer.writeItems(rows);
      writer.closeContainer();
    };
  },
});
