import type { ScopedStore } from '../../store/scoped/tenant-repositories.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Clock } from '../common/clock.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { ToolScope } from '../contracts/tool.ts';
import { createReminderChainError } from '../i18n/errors/tools.ts';
import { ScopedKnowledge } from '../memory/knowledge.ts';
import { ScopedMemories } from '../memory/memories.ts';
import type { MemoryStoreDependencies } from '../memory/memory-location.ts';
import { createMemoryStore, type TransactionRunner } from '../memory/memory-location.ts';
import { encodeReminderOrigin } from '../queue/codecs.ts';
import type { Envelope } from '../queue/inbox.ts';
import type { VaultDependencies } from '../secrets/vault.ts';
import { Vault } from '../secrets/vault.ts';
import { type ReminderOrigin, ScopedReminders } from './reminders.ts';

export type ScopedResources = Pick<ToolScope, 'memories' | 'knowledge' | 'reminders' | 'secret'>;

/** A reminder answers no message, and outlives any token. Throws in a reminder's turn, which could repeat for ever. */
function buildReminderOrigin({ origin, target, chat, isReminder }: Envelope): ReminderOrigin {
  if (isReminder) throw createReminderChainError();
  return {
    account: origin.account,
    origin: encodeReminderOrigin({ origin, chat, target: { ...target, replyTo: undefined, token: undefined } }),
  };
}

/** One person's data, for the tools and commands that act for them. */
export function createScopedResources(
  dependencies: MemoryStoreDependencies & VaultDependencies & { readonly clock: Clock },
  runInMainStore: TransactionRunner,
  { workspace, context, envelope }: { workspace: Workspace; context: IdentityContext; envelope: Envelope },
): ScopedResources {
  const { limits } = dependencies.config;
  const store: ScopedStore = {
    read: (work) => runInMainStore('read', (tx) => work(tx.workspace(context.tenant))),
    write: (work) => runInMainStore('write', (tx) => work(tx.workspace(context.tenant))),
  };
  return {
    memories: new ScopedMemories(createMemoryStore(dependencies, runInMainStore, workspace, context.userId), context, {
      maxMemoryCount: limits.memories_per_user,
      quotaBytes: getWorkspaceSettings(dependencies.config, workspace).storageBytes,
    }),
    knowledge: new ScopedKnowledge(store, context),
    reminders: new ScopedReminders(store, context, () => buildReminderOrigin(envelope), {
      clock: dependencies.clock,
      maxReminderCount: limits.reminders_per_user,
    }),
    secret: (name) => runInMainStore('read', (tx) => new Vault(tx, dependencies, context.tenant).get(name)),
  };
}
