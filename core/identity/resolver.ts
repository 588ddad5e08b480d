import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { Audience, IdentityContext } from '../contracts/identity-context.ts';
import { createIdentityContext } from '../contracts/identity-context-factory.ts';
import type { Person } from '../contracts/inbound.ts';
import type { AccessDenialReason } from '../i18n/errors/general.ts';
import { encodeProfileLayer } from './codecs.ts';
import type { RoleDependencies } from './effective-role.ts';
import { resolveChatRole } from './effective-role.ts';
import { completeProfile, mergeStoredLayers } from './profile.ts';

/** Sender and routing data fixed at ingestion. It has no role: the role is resolved on each use. */
export interface RequestOrigin {
  tenant: string;
  account: string;
  channel: string;
  userId: string;
  requestId: string;
  audience: Audience;
  /** In a group: the epoch of the binding that routed it, or null if the group is not bound. */
  bindingEpoch?: string | null;
  /** Absent if the sender had no role in the workspace; `denialReason` is then set. */
  sessionId?: string;
  denialReason?: AccessDenialReason;
  /** The message arrived on a pinned account, so it may access nothing outside this workspace. */
  workspaceRestricted?: boolean;
  outsider?: boolean;
  /** The language reported by the platform, or else the workspace's. Used if the sender has no profile. */
  language?: string;
  /** The profile reported by the platform. Set for commands only, which may add the sender to another workspace. */
  sender?: Person;
  /** Overrides the user's model preference for this message. */
  model?: string;
}

/** An authenticated user. Without `context` they have no role in `workspace`, and may only act on their own data. */
export interface Caller extends RequestOrigin {
  kind: 'person';
  workspace: Workspace;
  language: string;
  context: IdentityContext | undefined;
}

/** The only function that creates identity contexts. Returns undefined if the workspace was deleted. */
export async function resolveCaller(
  tx: Transaction,
  dependencies: RoleDependencies,
  origin: RequestOrigin,
): Promise<Caller | undefined> {
  const workspace = await tx.workspaces.findByTenant(origin.tenant);
  if (!workspace) return undefined;
  const { userId, sessionId } = origin;
  const { effectiveRole, membership } = await resolveChatRole(tx, dependencies, workspace, origin);
  const user = await tx.users.findUser(userId);
  const platformProfile = membership?.seen ?? encodeProfileLayer({ language: origin.language });
  const layer = mergeStoredLayers({
    seen: platformProfile,
    defaults: user?.defaults,
    profile: membership?.profile,
  });
  const profile = completeProfile(userId, layer, getWorkspaceSettings(dependencies.config, workspace));
  const caller: Caller = { kind: 'person', ...origin, workspace, language: profile.language, context: undefined };
  // The membership exists but does not apply in this chat, so the user must not be told that they were removed.
  if (!effectiveRole && membership?.role) caller.denialReason ??= 'inviteOnly';
  if (!effectiveRole || sessionId === undefined) return caller;
  caller.context = createIdentityContext({
    userId,
    displayName: profile.display_name,
    workspaceId: workspace.id,
    tenant: workspace.tenant,
    sessionId,
    role: effectiveRole.role,
    readsMemberDocuments: effectiveRole.readsMemberDocuments,
    channel: origin.channel,
    language: profile.language,
    timezone: profile.timezone,
    isTimezoneAssumed: layer.timezone === undefined,
    audience: origin.audience,
    requestId: origin.requestId,
    metadata: profile.metadata,
    preferences: origin.model ? { ...profile.preferences, model: origin.model } : profile.preferences,
  });
  return caller;
}
