import type { TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import type { Transaction } from '../../store/store.ts';
import type { JsonWriter } from '../common/json-writer.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import { decodeSettingsLayers } from '../config/stored-settings.ts';
import { userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { createErasurePendingError } from '../i18n/erasure.ts';
import { createUserNotFoundError, createWorkspaceNotFoundError } from '../i18n/errors/general.ts';
import { createExportTooLargeError } from '../i18n/errors/reports.ts';
import { decodeProfileLayer } from '../identity/codecs.ts';
import type { ProfileLayer } from '../identity/profile.ts';
import { findTenantDatabaseUrl } from '../memory/memory-location.ts';
import {
  defineOperation,
  isWorkspaceRestricted,
  type OperationContext,
  type OperationDependencies,
} from './operation.ts';
import { listReachableTenants, type TenantRecord } from './personal-data.ts';
import { readInSnapshot } from './snapshot-read.ts';
import { type JsonSource, type StreamedOperation, writeJson } from './streamed-operation.ts';
import { summarizeWorkspace, type WorkspaceSummary } from './workspaces.ts';

/** The limit of an export that is returned as one value. */
export const MAX_VALUE_EXPORT_MIB = 64;
/** The limit of an export that is sent to a chat, which stores it in one outbox row. */
export const MAX_CHAT_EXPORT_MIB = 8;

/** Each export also has an array of rows for every table that is not empty. */
export interface WorkspaceExport extends WorkspaceSummary {
  exported_at: string;
  settings: ReturnType<typeof decodeSettingsLayers>;
}

export interface UserExport {
  user_id: string;
  exported_at: string;
  defaults: ProfileLayer | undefined;
  chosen_workspace: string | undefined;
  workspaces: object[];
}

/** Adds a field to the open object for each table that has rows. */
async function writeTables(writer: JsonWriter, { dataExport }: TenantRepositories, userId?: string): Promise<void> {
  let openTable: string | undefined;
  for await (const { table, rows } of dataExport.iterateBatches(userId)) {
    if (table !== openTable) {
      if (openTable) writer.closeContainer();
      writer.openContainer('[', table);
      openTable = table;
    }
    await writer.writeItems(rows);
  }
  if (openTable) writer.closeContainer();
}

/** Writes the tables of the main store, and then those of the workspace's external memory database. */
async function writeTenantData(
  snapshot: Transaction,
  writer: JsonWriter,
  { config, ownDatabases }: OperationDependencies,
  { tenant, userId }: { tenant: string; userId?: string },
): Promise<void> {
  const workspace = await snapshot.workspaces.findByTenant(tenant);
  // The workspace was deleted while its export waited for a snapshot.
  if (!workspace && userId === undefined) throw createWorkspaceNotFoundError();
  // An erasure began while the export waited.
  if ((await snapshot.maintenance.listPurgeJobs({ tenant })).some((job) => job.user_id !== null))
    throw createErasurePendingError();
  const url = workspace && (await findTenantDatabaseUrl(snapshot, config, { workspace, userId }));
  await writeTables(writer, snapshot.workspace(tenant), userId);
  if (url) await ownDatabases.runTransaction(url, tenant, 'snapshot', (data) => writeTables(writer, data, userId));
}

/** Collects the text of `source`. Past `limitMib` it stops reading, and the refusal names `streamingCommand`. */
function readJsonText(
  context: OperationContext,
  source: JsonSource,
  options: { limitMib: number; indentWidth: number; streamingCommand: string },
): Promise<string> {
  const { limitMib, indentWidth, streamingCommand } = options;
  return readInSnapshot(context, async ({ tx }) => {
    const chunks: string[] = [];
    let byteCount = 0;
    const sink = async (chunk: string): Promise<void> => {
      byteCount += Buffer.byteLength(chunk);
      if (byteCount > limitMib * 2 ** 20) throw createExportTooLargeError(limitMib, streamingCommand);
      chunks.push(chunk);
    };
    await writeJson(source, tx, { sink, indentWidth });
    return chunks.join('');
  });
}

async function readJsonValue<T>(context: OperationContext, source: JsonSource, streamingCommand: string): Promise<T> {
  const options = { limitMib: MAX_VALUE_EXPORT_MIB, indentWidth: 0, streamingCommand };
  return JSON.parse(await readJsonText(context, source, options));
}

export const streamWorkspaceExport = defineOperation({
  name: 'workspace.export',
  summary: 'Export everything in a workspace but the values of its secrets',
  // The export contains direct chats and memories, which no role may read.
  access: 'operator',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run({ dependencies, workspace, now }): Promise<JsonSource> {
    const header: WorkspaceExport = {
      ...summarizeWorkspace(dependencies.config, workspace),
      exported_at: new Date(now).toISOString(),
      settings: decodeSettingsLayers(workspace.settings),
    };
    return async (snapshot, writer) => {
      writer.openContainer('{');
      writer.writeFields(header);
      await writeTenantData(snapshot, writer, dependencies, { tenant: workspace.tenant });
      writer.closeContainer();
    };
  },
});

export const exportWorkspace = defineOperation({
  ...streamWorkspaceExport,
  async run(context, input): Promise<WorkspaceExport> {
    const source = await streamWorkspaceExport.run(context, input);
    return readJsonValue(context, source, `foyer workspace export ${input.workspace}`);
  },
});

async function listTenantsWithUserRows(context: OperationContext, userId: string): Promise<TenantRecord[]> {
  const tenants: TenantRecord[] = [];
  for (const record of await listReachableTenants(context, userId)) {
    // Only the operator may read the rows that remain from a deleted workspace.
    if (!record.live && context.actor.kind !== 'operator') continue;
    const { dataExport, externalMemories } = context.tx.workspace(record.tenant);
    if ((await dataExport.hasUserRows(userId)) || (await externalMemories.findDatabaseId(userId)) !== undefined)
      tenants.push(record);
  }
  return tenants;
}

export const streamUserExport = defineOperation({
  name: 'identity.export',
  summary: 'Export everything that is stored about a user',
  access: 'self',
  input: createStrictObjectSchema({ user: userIdSchema }),
  async run(context, { user }): Promise<JsonSource> {
    const { tx, dependencies, actor, now } = context;
    const tenants = await readInSnapshot(context, (snapshot) => listTenantsWithUserRows(snapshot, user));
    const record = isWorkspaceRestricted(actor) ? undefined : await tx.users.findUser(user);
    if (!record && tenants.length === 0) throw createUserNotFoundError();
    for (const { tenant, live } of tenants) if (live) await context.audit({ tenant });
    const chosen = record?.chosenTenant ? await tx.workspaces.findByTenant(record.chosenTenant) : undefined;
    const header: Omit<UserExport, 'workspaces'> = {
      user_id: user,
      exported_at: new Date(now).toISOString(),
      defaults: record && decodeProfileLayer(record.defaults),
      chosen_workspace: chosen?.id,
    };
    return async (snapshot, writer) => {
      writer.openContainer('{');
      writer.writeFields(header);
      writer.openContainer('[', 'workspaces');
      for (const { tenant, id } of tenants) {
        writer.openContainer('{');
        writer.writeFields({ workspace_id: id });
        await writeTenantData(snapshot, writer, dependencies, { tenant, userId: user });
        writer.closeContainer();
      }
      writer.closeContainer();
      writer.closeContainer();
    };
  },
});

const formatUserExportCommand = (userId: string): string => `foyer identity export ${userId}`;

export const exportUser = defineOperation({
  ...streamUserExport,
  async run(context, input): Promise<UserExport> {
    return readJsonValue(context, await streamUserExport.run(context, input), formatUserExportCommand(input.user));
  },
});

/** Returns the content of the file that `/export` sends. */
export const exportUserAsText = defineOperation({
  ...streamUserExport,
  async run(context, input): Promise<string> {
    return readJsonText(context, await streamUserExport.run(context, input), {
      limitMib: MAX_CHAT_EXPORT_MIB,
      indentWidth: 2,
      streamingCommand: formatUserExportCommand(input.user),
    });
  },
});

export const STREAMED_EXPORTS: readonly StreamedOperation[] = [streamWorkspaceExport, streamUserExport];
