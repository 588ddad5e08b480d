import { z } from 'zod';
import type { ProfileFilter } from '../../store/unscoped/reports.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { DEFAULT_LOCALE, getWorkspaceSettings } from '../config/settings.ts';
import { SECRET_NAME_PATTERN } from '../config/variables.ts';
import { userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { hasMinRole, roleSchema } from '../contracts/roles.ts';
import {
  createCountLimitError,
  createInvalidChoiceError,
  createInvalidValueError,
  createMemberNotFoundError,
  createSecretInChatError,
  createUserNotFoundError,
} from '../i18n/errors/general.ts';
import { createProfileSizeError } from '../i18n/errors/storage.ts';
import { decodeProfileLayer, encodeProfileLayer } from '../identity/codecs.ts';
import { findGrantedRole } from '../identity/effective-role.ts';
import {
  buildMemberProfile,
  buildProfile,
  type MemberProfile,
  mergeProfileLayers,
  type ProfileLayer,
} from '../identity/profile.ts';
import { findMisspelledKeyProblem, parseProfileChange, resolveProfileField } from '../identity/profile-change.ts';
import { defineOperation, fetchPage, type OperationContext, paginationShape } from './operation.ts';
import { readInSnapshot } from './snapshot-read.ts';

const MAX_PREFERENCES = 50;
const MAX_PROFILE_BYTES = 16_384;
export const MAX_NAME_LOOKUPS = 500;
const ALL_ROWS = { limit: 100_000, offset: 0 };

/** Returns memberships with config grants applied as `stored`, and users who have only a grant as `grantedOnly`. */
async function queryProfiles(
  { tx, dependencies, workspace }: OperationContext,
  filter: Omit<ProfileFilter, 'tenant'>,
): Promise<{ stored: MemberProfile[]; grantedOnly: MemberProfile[] }> {
  const { config } = dependencies;
  const workspaces = workspace ? [workspace] : await tx.workspaces.listActive();
  const workspacesByTenant = new Map(workspaces.map((candidate) => [candidate.tenant, candidate]));
  const toMemberProfile = (tenant: string, row: Parameters<typeof buildMemberProfile>[2]): MemberProfile => {
    const rowWorkspace = workspacesByTenant.get(tenant);
    const id = rowWorkspace?.id ?? '';
    const grantedRole = findGrantedRole(config, row.user_id, id);
    return buildMemberProfile(
      id,
      rowWorkspace ? getWorkspaceSettings(config, rowWorkspace) : DEFAULT_LOCALE,
      grantedRole && hasMinRole(grantedRole, row.role ?? grantedRole)
        ? { ...row, role: grantedRole, source: 'assigned' }
        : row,
    );
  };
  const stored: MemberProfile[] = [];
  for await (const rows of tx.reports.iterateProfiles({ ...filter, tenant: workspace?.tenant }))
    for (const row of rows) if (row.role) stored.push(toMemberProfile(row.tenant, row));

  const grantedOnly: MemberProfile[] = [];
  for (const userId of new Set(config.identity.cross_workspace.grants.map((grant) => grant.user_id))) {
    if (userId !== (filter.userId ?? userId)) continue;
    for (const { tenant } of workspaces.filter((candidate) => findGrantedRole(config, userId, candidate.id))) {
      const row = await tx.reports.findProfile(tenant, userId);
      const defaults = (await tx.users.findUser(userId))?.defaults;
      if (!row?.role) grantedOnly.push(toMemberProfile(tenant, row ?? { user_id: userId, role: null, defaults }));
    }
  }
  const searchText = filter.search?.toLowerCase() ?? '';
  const matchesFilter = ({ role, user_id, display_name }: MemberProfile): boolean =>
    role === (filter.role ?? role) && `${user_id} ${display_name}`.toLowerCase().includes(searchText);
  return { stored, grantedOnly: grantedOnly.filter(matchesFilter) };
}

export const listProfiles = defineOperation({
  name: 'identity.list',
  summary: 'List the members of a workspace, or those with a role or a part of a name or id',
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema.optional(),
    search: nonEmptyStringSchema
      .max(200, 'must be at most 200 characters')
      .regex(/^\P{Cc}+$/u, 'must have no control characters')
      .optional(),
    role: roleSchema.optional(),
    ...paginationShape,
  }),
  async run(context, input) {
    let grantedRows: MemberProfile[] = [];
    const { rows, more } = await fetchPage(context.actor, input, async (page) => {
      const { stored, grantedOnly } = await readInSnapshot(context, (snapshot) =>
        queryProfiles(snapshot, { ...page, search: input.search, role: input.role }),
      );
      if (input.page === 1) grantedRows = grantedOnly;
      return stored;
    });
    return { rows: [...grantedRows, ...rows], more };
  },
});

export const getUserInfo = defineOperation({
  name: 'identity.info',
  summary: "Show a user's profile in each of their workspaces",
  access: 'operator',
  readOnly: true,
  input: createStrictObjectSchema({ user: userIdSchema }),
  async run(context, { user }) {
    const { stored, grantedOnly } = await queryProfiles(context, { ...ALL_ROWS, userId: user });
    const profiles = [...stored, ...grantedOnly].sort((a, b) => a.workspace_id.localeCompare(b.workspace_id, 'en'));
    if (profiles.length === 0 && !(await context.tx.users.findUser(user))) throw createUserNotFoundError();
    return profiles;
  },
});

export async function updateMemberProfile(
  context: OperationContext<Workspace>,
  userId: string,
  change: ProfileLayer,
): Promise<void> {
  const { members } = context.tx.workspace(context.workspace.tenant);
  const membership = await members.find(userId);
  if (!membership) throw createMemberNotFoundError();
  const profile = mergeProfileLayers(decodeProfileLayer(membership.profile), change);
  if (Object.keys(profile.preferences ?? {}).length > MAX_PREFERENCES) throw createCountLimitError(MAX_PREFERENCES);
  const encodedProfile = encodeProfileLayer(profile);
  // A profile that is already larger can still shrink.
  if (Buffer.byteLength(encodedProfile) > Math.max(MAX_PROFILE_BYTES, Buffer.byteLength(membership.profile)))
    throw createProfileSizeError(MAX_PROFILE_BYTES);
  await members.setProfile(userId, encodedProfile);
  if (change.timezone)
    await context.tx.workspace(context.workspace.tenant).reminders(userId).requestTimezoneCheck(context.now);
}

function parseChangeOrThrow(key: string, value: string, customKeyTarget: 'preferences' | 'metadata'): ProfileLayer {
  const keyProblem = findMisspelledKeyProblem(key, value);
  if (keyProblem) throw createInvalidValueError(keyProblem);
  const change = parseProfileChange(key, value, customKeyTarget);
  if (!change.ok) throw createInvalidValueError(change.problem);
  return change.value;
}

export const setProfile = defineOperation({
  name: 'identity.set',
  summary: "Set a field of a user's profile, in one workspace or as their default",
  access: 'operator',
  input: createStrictObjectSchema({
    user: userIdSchema,
    workspace: workspaceIdSchema.optional(),
    key: nonEmptyStringSchema,
    value: z.string(),
  }),
  async run(context, { user, key, value }) {
    const { tx, workspace, now } = context;
    const change = parseChangeOrThrow(key, value, 'metadata');
    if (workspace) {
      await updateMemberProfile({ ...context, workspace }, user, change);
    } else {
      await tx.users.ensureUser(user, now);
      const defaults = decodeProfileLayer((await tx.users.findUser(user))?.defaults);
      await tx.users.setDefaults(user, encodeProfileLayer(mergeProfileLayers(defaults, change)));
      for (const tenant of change.timezone ? await tx.users.listTenants(user) : [])
        await tx.workspace(tenant).reminders(user).requestTimezoneCheck(now);
    }
    await context.audit({ detail: resolveProfileField(key) ?? 'metadata' });
    return { user_id: user, workspace_id: workspace?.id ?? null, ...change };
  },
});

export const setOwnProfile = defineOperation({
  name: 'profile.set',
  summary: "Set one's own name, language, timezone, verbosity, model or another preference",
  access: 'chat',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, key: nonEmptyStringSchema, value: z.string() }),
  async run(context, { key, value }) {
    const { actor, dependencies, workspace } = context;
    if (actor.kind !== 'person') throw createUserNotFoundError();
    if (SECRET_NAME_PATTERN.test(key) && key.toLowerCase() !== 'key') throw createSecretInChatError();
    const change = parseChangeOrThrow(key, value, 'preferences');
    const model = change.preferences?.model;
    const choices = [...getWorkspaceSettings(dependencies.config, workspace).allowedModels, 'default'];
    if (model !== undefined && !choices.includes(model)) throw createInvalidChoiceError(choices);
    await updateMemberProfile(context, actor.userId, change);
    await context.audit({ target: actor.userId, detail: resolveProfileField(key) ?? 'preferences' });
    return change;
  },
});

export const listDisplayNames = defineOperation({
  name: 'identity.names',
  summary: 'Look up the display names of members, by user id',
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema,
    users: z.array(nonEmptyStringSchema).max(MAX_NAME_LOOKUPS),
  }),
  run: (context, { users }) =>
    readInSnapshot(context, async ({ tx, workspace }) => {
      const names: Array<[string, string]> = [];
      for (const userId of new Set(users)) {
        const row = await tx.reports.findProfile(workspace.tenant, userId);
        if (row) names.push([userId, buildProfile(userId, row).display_name]);
      }
      return Object.fromEntries(names);
    }),
});
