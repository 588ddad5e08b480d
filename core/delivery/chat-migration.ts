import type { TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import type { Store, Transaction } from '../../store/store.ts';
import { writeAuditEntry } from '../audit/audit-writer.ts';
import type { Clock } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import { runPacedStep } from '../common/paced-step.ts';
import type { AccountSettings } from '../config/accounts.ts';
import type { Config } from '../config/config.ts';
import type { ChatMovedEvent } from '../contracts/inbound.ts';
import { Refusal } from '../i18n/refusal.ts';
import { runInTenantDatabase } from '../memory/memory-location.ts';
import type { TenantDatabasePool } from '../memory/tenant-databases.ts';
import type { Keyring } from '../secrets/keyring.ts';

export interface ChatMigrationDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly ownDatabases: TenantDatabasePool;
  readonly clock: Clock;
  readonly keyring: Keyring;
}

async function migrateAudience(
  tx: Transaction,
  dependencies: ChatMigrationDependencies,
  tenant: string,
  { from, to }: Omit<ChatMovedEvent, 'type'>,
): Promise<void> {
  await tx.workspace(tenant).audienceMoves.beginMove(from.place, to.place);
  const move = (data: TenantRepositories): Promise<number> => data.audienceMoves.moveMemories(from.place, to.place);
  const workspace = await tx.workspaces.findByTenant(tenant);
  try {
    if (workspace) await runInTenantDatabase(tx, dependencies, { workspace }, 'write', move);
  } catch (error) {
    // The group itself must still move. Its memories stay under the old id, in exports and erasures.
    if (!(error instanceof Refusal)) throw error;
  }
}

/** Moves a group's binding, sessions, memories and unsent replies to its new id. Idempotent. */
export async function migrateChat(
  tx: Transaction,
  dependencies: ChatMigrationDependencies,
  account: AccountSettings,
  { from, to }: ChatMovedEvent,
): Promise<void> {
  if (from.chatId === to.chatId) return;
  await tx.locks.lockBindings([from.place, to.place]);
  const tenants = new Set(await tx.bindings.moveChat(account.name, from.chatId, to.chatId));
  const pinnedWorkspace = account.workspace === undefined ? undefined : await tx.workspaces.findById(account.workspace);
  // A client can forge this event on their own account, so there it claims the new id for that account alone.
  const bindingAccount = account.workspace === undefined ? '' : account.name;
  for (const binding of await tx.bindings.listByScope(from.place)) {
    const isApplicable =
      binding.account === bindingAccount || (binding.account === '' && binding.tenant === pinnedWorkspace?.tenant);
    const isTargetBound = (await tx.bindings.listByScope(to.place)).some(
      (other) => other.account === bindingAccount && other.tenant !== null,
    );
    if (!isApplicable || isTargetBound) continue;
    await tx.bindings.put({ ...binding, place: to.place, account: bindingAccount });
    if (binding.account === bindingAccount) await tx.bindings.delete(binding);
    if (binding.tenant) tenants.add(binding.tenant);
  }
  const author = { channel: account.channel, requestId: createRandomId(16) };
  for (const tenant of tenants) {
    await migrateAudience(tx, dependencies, tenant, { from, to });
    const auditEntry = { actor: `account:${account.name}`, action: 'place.move', target: to.place, detail: from.place };
    await writeAuditEntry(tx, dependencies, author, { ...auditEntry, tenant, outcome: 'ok' });
  }
}

/** Moves the memories that `migrateChat` left queued, round-robin by workspace, until none remains or `signal` aborts. */
export async function finishAudienceMoves({ store }: { readonly store: Store }, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const tenants = await store.read((tx) => tx.maintenance.listTenantsWithAudienceMoves());
    if (tenants.length === 0) return;
    for (const tenant of tenants)
      await runPacedStep(() => store.write((tx) => tx.workspace(tenant).audienceMoves.runStep()));
  }
}
