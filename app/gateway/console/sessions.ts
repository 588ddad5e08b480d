import { HTTP_ACCOUNT } from '../../../adapters/http/account.ts';
import { DEPLOYMENT_TENANT, writeAuditEntry } from '../../../core/audit/audit-writer.ts';
import { createRandomId, hashToken } from '../../../core/common/ids.ts';
import { getWorkspaceSettings } from '../../../core/config/settings.ts';
import { OPERATOR_ACTOR } from '../../../core/contracts/ids.ts';
import { PERMISSIONS, type Permission, type Role } from '../../../core/contracts/roles.ts';
import { ROLE_NAMES } from '../../../core/i18n/roles.ts';
import { evaluateAccess } from '../../../core/identity/authorization.ts';
import { decodeSignInOrigin } from '../../../core/identity/codecs.ts';
import { resolveEffectiveRole } from '../../../core/identity/effective-role.ts';
import { buildProfile } from '../../../core/identity/profile.ts';
import { CONSOLE_PERMISSION, generateSignInToken } from '../../../core/operations/console-link.ts';
import type { Transaction } from '../../../store/store.ts';
import type { SignIn } from '../../../store/unscoped/sign-ins.ts';
import type { AuthenticationDependencies, Principal } from '../authentication.ts';
import { HttpError } from '../http-error.ts';

export const SESSION_SECONDS = 12 * 3600;
const CHANNEL = 'console';

/**
 * A session requires both values. Browsers send the cookie to every port of its host, but hide it from scripts.
 * The proof is readable only by the console's origin.
 */
export interface Credentials {
  cookie: string;
  proof: string;
}

/** The signed-in user and their current permissions. */
export interface Viewer {
  user_id: string;
  display_name: string;
  /** `role` and `workspace` are null for the operator. */
  role: Role | null;
  workspace: { workspace_id: string; display_name: string } | null;
  permissions: Permission[];
}

interface Session {
  principal: Principal;
  viewer: Viewer;
}

const ALL_PERMISSIONS = Object.keys(PERMISSIONS) as Permission[];

const hashCredentials = ({ cookie, proof }: Credentials): string => hashToken(`${cookie} ${proof}`);

function createRightsLostError(role: Role | undefined): HttpError {
  const change = role ? `Your role is now ${ROLE_NAMES[role].en}` : 'You are no longer in this workspace';
  return new HttpError(403, 'rights_lost', `${change}. The console is for Admins and Owners.`);
}

/** Returns an `HttpError` if the user's current role may not use the console. */
async function resolveSession(
  tx: Transaction,
  dependencies: AuthenticationDependencies,
  signIn: SignIn,
): Promise<Session | HttpError> {
  const { tenant, user_id: userId } = signIn;
  if (tenant === DEPLOYMENT_TENANT && userId === OPERATOR_ACTOR) {
    return {
      principal: { kind: 'operator', channel: CHANNEL },
      viewer: { user_id: userId, display_name: 'Operator', role: null, workspace: null, permissions: ALL_PERMISSIONS },
    };
  }
  const workspace = await tx.workspaces.findByTenant(tenant);
  if (!workspace) return createRightsLostError(undefined);
  const { outsider } = decodeSignInOrigin(signIn.stamp);
  const { effectiveRole, membership } = await resolveEffectiveRole(tx, dependencies, workspace, {
    userId,
    outsider,
  });
  const role = effectiveRole?.role;
  const permissions = ALL_PERMISSIONS.filter(
    (action) => evaluateAccess({ subject: { role }, action }).effect === 'allow',
  );
  if (!role || !permissions.includes(CONSOLE_PERMISSION)) return createRightsLostError(role);
  const defaults = (await tx.users.findUser(userId))?.defaults;
  return {
    principal: {
      kind: 'person',
      origin: { tenant, userId, outsider, channel: CHANNEL, account: HTTP_ACCOUNT.name, workspaceRestricted: true },
    },
    viewer: {
      user_id: userId,
      display_name: buildProfile(userId, { ...membership, defaults }).display_name,
      role,
      workspace: {
        workspace_id: workspace.id,
        display_name: getWorkspaceSettings(dependencies.config, workspace).displayName,
      },
      permissions,
    },
  };
}

function auditSessionEvent(
  tx: Transaction,
  dependencies: AuthenticationDependencies,
  signIn: SignIn,
  action: string,
  refusal?: HttpError,
): Promise<void> {
  const author = { channel: CHANNEL, requestId: createRandomId(16), userId: signIn.user_id };
  const outcome = refusal ? 'refused' : 'ok';
  return writeAuditEntry(tx, dependencies, author, { tenant: signIn.tenant, action, outcome, detail: refusal?.code });
}

/** Consumes the link `token`. Throws an `HttpError` if it is invalid, or its user may no longer use the console. */
export async function signIn(dependencies: AuthenticationDependencies, token: string): Promise<Credentials> {
  const { store, clock } = dependencies;
  const hash = hashToken(token);
  const invalidLinkError = new HttpError(401, 'bad_link', 'This link has expired or was already used.');
  // Read first, so that an unauthenticated request with an invalid token takes no write lock.
  if (!(await store.read((tx) => tx.signIns.find('link', hash, clock.now())))) throw invalidLinkError;
  const credentials = { cookie: generateSignInToken(), proof: generateSignInToken() };
  const signInError = await store.write(async (tx) => {
    const now = clock.now();
    const link = await tx.signIns.consume('link', hash, now);
    if (!link) return invalidLinkError;
    const session = await resolveSession(tx, dependencies, link);
    const refusal = session instanceof HttpError ? session : undefined;
    await auditSessionEvent(tx, dependencies, link, 'console.sign_in', refusal);
    const sessionFields = {
      kind: 'session',
      token_hash: hashCredentials(credentials),
      expires_at: now + SESSION_SECONDS * 1000,
    } as const;
    if (!refusal) await tx.signIns.add({ ...link, ...sessionFields });
    return refusal;
  });
  if (signInError) throw signInError;
  return credentials;
}

/** Undefined for unknown `credentials`. Throws an `HttpError` if the user has lost the role since signing in. */
export async function findSession(
  dependencies: AuthenticationDependencies,
  credentials: Credentials,
): Promise<Session | undefined> {
  const session = await dependencies.store.read(async (tx) => {
    const row = await tx.signIns.find('session', hashCredentials(credentials), dependencies.clock.now());
    return row && resolveSession(tx, dependencies, row);
  });
  if (session instanceof HttpError) throw session;
  return session;
}

/** Ends all of the user's sessions in this workspace, which also revokes the session of a lost device. */
export async function signOut(dependencies: AuthenticationDependencies, credentials: Credentials): Promise<void> {
  const { store, clock } = dependencies;
  const row = await store.read((tx) => tx.signIns.find('session', hashCredentials(credentials), clock.now()));
  if (!row) return;
  await store.write(async (tx) => {
    await tx.signIns.deleteByUser('session', row.tenant, row.user_id);
    await auditSessionEvent(tx, dependencies, row, 'console.sign_out');
  });
}
