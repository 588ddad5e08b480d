import { z } from 'zod';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { DEPLOYMENT_TENANT } from '../audit/audit-writer.ts';
import { DAY_MS, formatIsoTime } from '../common/clock.ts';
import { createRandomId, hashToken } from '../common/ids.ts';
import { createIntegerSchema, createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { OPERATOR_ACTOR, parseChannel, userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { type Role, roleSchema } from '../contracts/roles.ts';
import { createInvalidInputError, createNotFoundError } from '../i18n/errors/general.ts';
import { resolveEffectiveRole, wasRemoved } from '../identity/effective-role.ts';
import { assignMember, assignRole } from './members.ts';
import { defineOperation, type OperationContext } from './operation.ts';

const MAX_KEY_LIFETIME_DAYS = 36_500;

const serviceUserSchema = userIdSchema.refine(
  (id) => parseChannel(id) === undefined,
  "must be a service's name, such as shared-bot: no key may act as a person",
);

/** Returns the role of `userId`, assigning one if needed. An existing role is kept, because their other keys use it. */
async function ensureMembership(
  context: OperationContext<Workspace>,
  userId: string,
  requestedRole: Role | undefined,
): Promise<Role> {
  const { tx, dependencies, workspace } = context;
  const currentRole = (await resolveEffectiveRole(tx, dependencies, workspace, { userId })).effectiveRole?.role;
  const assignCommand = `foyer identity assign ${userId} --workspace ${workspace.id} --role ${requestedRole ?? 'member'}`;
  if (currentRole && requestedRole && requestedRole !== currentRole)
    throw createInvalidInputError([
      `role: ${userId} is already ${currentRole} there. Leave the role out, or first run: ${assignCommand}`,
    ]);
  if (currentRole) return currentRole;
  if (await wasRemoved(tx, dependencies, workspace.tenant, userId))
    throw createInvalidInputError([
      `user: ${userId} was removed. To readmit it, with any keys that it still has, run: ${assignCommand}`,
    ]);
  const role = requestedRole ?? 'member';
  await assignRole(
    { ...context, audit: (fields) => context.audit({ ...fields, action: assignMember.name }) },
    userId,
    role,
  );
  return role;
}

export const createKey = defineOperation({
  name: 'key.create',
  summary: 'Make an API key, for a workspace or for the operator. It is shown this once',
  access: 'operator',
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema.optional(),
    operator: z.boolean().default(false),
    role: roleSchema.optional(),
    user: serviceUserSchema.optional(),
    days: createIntegerSchema(1).max(MAX_KEY_LIFETIME_DAYS, `must be at most ${MAX_KEY_LIFETIME_DAYS}`).optional(),
  }),
  async run(context, { operator, role, user, days }) {
    const { tx, workspace, now } = context;
    if (operator ? (workspace ?? role ?? user) : !workspace)
      throw createInvalidInputError([
        "Give either a workspace, or operator alone: the operator's key has no role or user",
      ]);
    const key = `foyer_${createRandomId(52)}`;
    const key_hash = hashToken(key);
    const user_id = workspace ? (user ?? `api:${key_hash.slice(0, 32)}`) : OPERATOR_ACTOR;
    const assignedRole = workspace && (await ensureMembership({ ...context, workspace }, user_id, role));
    const id = createRandomId(8);
    const expires_at = days === undefined ? null : now + days * DAY_MS;
    const tenant = workspace?.tenant ?? DEPLOYMENT_TENANT;
    await tx.apiKeys.add({ tenant, key_id: id, key_hash, user_id, created_at: now, expires_at });
    await context.audit({ target: user_id, detail: id });
    return {
      id,
      key,
      user_id,
      workspace_id: workspace?.id ?? null,
      role: assignedRole ?? null,
      expires_at: formatIsoTime(expires_at),
    };
  },
});

export const listKeys = defineOperation({
  name: 'key.list',
  summary: 'List the API keys, without the keys themselves',
  access: 'operator',
  readOnly: true,
  input: createStrictObjectSchema({}),
  async run({ tx, dependencies }) {
    const keys = [];
    for (const { tenant, key_id, user_id, created_at, expires_at } of await tx.apiKeys.listAll()) {
      const workspace = await tx.workspaces.findByTenant(tenant);
      const resolution = workspace && (await resolveEffectiveRole(tx, dependencies, workspace, { userId: user_id }));
      keys.push({
        id: key_id,
        user_id,
        workspace_id: workspace?.id ?? null,
        role: resolution?.effectiveRole?.role ?? null,
        created_at: formatIsoTime(created_at),
        expires_at: formatIsoTime(expires_at),
      });
    }
    return keys;
  },
});

export const revokeKey = defineOperation({
  name: 'key.revoke',
  summary: 'Revoke an API key, named by its id or by its own api: user',
  access: 'operator',
  input: createStrictObjectSchema({ id: nonEmptyStringSchema.toLowerCase() }),
  async run({ tx, now, audit }, { id }) {
    const isKeyUser = (userId: string): boolean => parseChannel(userId) === 'api';
    const row = (await tx.apiKeys.listAll()).find(
      ({ key_id, user_id }) => key_id === id || (isKeyUser(id) && user_id === id),
    );
    if (!row) throw createNotFoundError();
    const { tenant, key_id, user_id } = row;
    await tx.apiKeys.remove(key_id);
    // Removing the membership also invalidates the invites that a stolen key may have issued.
    if (isKeyUser(user_id)) await tx.workspace(tenant).members.remove(user_id, now);
    await audit({ tenant, target: user_id, detail: key_id });
    return { id: key_id, user_id };
  },
});
