import type { Transaction } from '../../store/store.ts';
import type { Binding } from '../../store/unscoped/bindings.ts';
import { createRandomId } from '../common/ids.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import { scopeIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { firstContactSchema } from '../contracts/roles.ts';
import { createAlreadyBoundError, createNotBoundError, createNotChatAdminError } from '../i18n/errors/general.ts';
import { createBindingLimitError } from '../i18n/errors/storage.ts';
import { syncSenderProfile } from '../identity/registration.ts';
import { cancelScopeTurns } from '../queue/turn-cancellation.ts';
import { defineOperation, isWorkspaceRestricted, type OperationContext } from './operation.ts';

/** Does not apply to the operator. */
const MAX_BINDING_COUNT = 2000;

const generateEpoch = (): string => createRandomId(6);

/** The `account` of bindings that the actor creates: the pinned account's name, or '' for shared bindings. */
const getBindingAccount = ({ actor }: OperationContext): string => (isWorkspaceRestricted(actor) ? actor.account : '');

const isBindingVisible = (context: OperationContext, { account }: Binding): boolean =>
  ['', getBindingAccount(context)].includes(account);

async function hasLiveWorkspace(tx: Transaction, binding: Binding): Promise<boolean> {
  return binding.tenant !== null && (await tx.workspaces.findByTenant(binding.tenant)) !== undefined;
}

async function releaseBinding(context: OperationContext, binding: Binding): Promise<void> {
  await context.tx.bindings.put({
    ...binding,
    tenant: null,
    first_contact: null,
    epoch: generateEpoch(),
    changed_at: context.now,
  });
  if (!binding.tenant) return;
  await cancelScopeTurns(context.tx, context.dependencies, binding.tenant, binding.place);
  await context.audit({ tenant: binding.tenant, action: 'workspace.unbind', target: binding.place });
}

/** Throws if a live workspace other than `tenant` has a binding on any of `scopeIds`. */
async function assertScopesUnclaimed(
  context: OperationContext,
  tenant: string,
  scopeIds: readonly string[],
): Promise<void> {
  for (const scopeId of scopeIds) {
    for (const binding of await context.tx.bindings.listByScope(scopeId)) {
      const isForeign = binding.tenant !== tenant && isBindingVisible(context, binding);
      if (isForeign && (await hasLiveWorkspace(context.tx, binding))) throw createAlreadyBoundError();
    }
  }
}

/** If the scope is already bound to `tenant`, its epoch as `resolveRoute` computes it for the actor's account. */
function findCurrentEpoch(context: OperationContext, tenant: string, bindings: Binding[]): string | undefined {
  const visible = bindings.filter((binding) => isBindingVisible(context, binding));
  const upToOwn = visible.slice(0, visible.findIndex((binding) => binding.tenant === tenant) + 1);
  return upToOwn.length > 0 ? upToOwn.map(({ epoch }) => epoch).join('') : undefined;
}

export const bindWorkspace = defineOperation({
  name: 'workspace.bind',
  summary: 'Send the messages of a group, guild or team to a workspace',
  access: 'manage_workspace',
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema,
    place: scopeIdSchema,
    first_contact: firstContactSchema.optional(),
  }),
  async run(context, { place, first_contact: requestedPolicy }) {
    const { tx, actor, workspace } = context;
    const { tenant } = workspace;
    if (actor.kind === 'person' && actor.administeredScopeIds?.[0] !== place) throw createNotChatAdminError();
    await tx.locks.lockBindings((actor.kind === 'person' && actor.administeredScopeIds) || [place]);
    const bindings = await tx.bindings.listByScope(place);
    const epoch = findCurrentEpoch(context, tenant, bindings);
    if (actor.kind === 'person' && epoch === undefined)
      await assertScopesUnclaimed(context, tenant, actor.administeredScopeIds ?? []);
    const existingBinding = bindings.find((binding) => binding.tenant === tenant && isBindingVisible(context, binding));
    const addsBinding = actor.kind === 'person' && !existingBinding;
    if (addsBinding && (await tx.bindings.listByTenant(tenant)).length >= MAX_BINDING_COUNT)
      throw createBindingLimitError(MAX_BINDING_COUNT);
    // Rebinding without `first_contact` must not reset an invite-only scope to the default policy.
    const first_contact = requestedPolicy ?? existingBinding?.first_contact ?? null;
    if (actor.kind === 'operator') {
      for (const binding of bindings) {
        if (binding.tenant !== tenant && binding.tenant) await releaseBinding(context, binding);
        else if (binding.tenant && requestedPolicy) await tx.bindings.put({ ...binding, first_contact });
      }
    }
    // The tenant can forge events on a pinned account, so a binding created there applies to that account only.
    await tx.bindings.put({
      tenant,
      place,
      account: getBindingAccount(context),
      first_contact,
      epoch: epoch ?? generateEpoch(),
      changed_at: epoch === undefined ? context.now : Math.max(...bindings.map(({ changed_at }) => changed_at)),
    });
    await syncSenderProfile(context, workspace);
    await context.audit({ target: place, detail: first_contact ?? undefined });
    const { accounts, identity } = context.dependencies.config;
    const account = accounts.find(({ name }) => actor.kind === 'person' && name === actor.account);
    const pinnedElsewhere = account?.workspace !== undefined && account.workspace !== identity.default_workspace;
    const newcomers = first_contact ?? account?.firstContact ?? (pinnedElsewhere ? 'invite' : identity.first_contact);
    return {
      workspace_id: workspace.id,
      place,
      first_contact,
      newcomers,
      already_bound: existingBinding !== undefined,
    };
  },
});

export const unbindWorkspace = defineOperation({
  name: 'workspace.unbind',
  summary: 'Take a binding away',
  access: 'manage_workspace',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema.optional(), place: scopeIdSchema }),
  async run(context, { place }) {
    await context.tx.locks.lockBindings([place]);
    const bindings = (await context.tx.bindings.listByScope(place)).filter(
      ({ tenant }) => tenant !== null && tenant === (context.workspace?.tenant ?? tenant),
    );
    if (bindings.length === 0) throw createNotBoundError();
    for (const binding of bindings) await releaseBinding(context, binding);
    return { place };
  },
});
