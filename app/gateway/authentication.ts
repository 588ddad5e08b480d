import { HTTP_ACCOUNT } from '../../adapters/http/account.ts';
import { DEPLOYMENT_TENANT } from '../../core/audit/audit-writer.ts';
import type { Clock } from '../../core/common/clock.ts';
import { hashToken } from '../../core/common/ids.ts';
import { workspaceIdSchema } from '../../core/contracts/ids.ts';
import { createAccessDeniedError, createWorkspaceNotFoundError } from '../../core/i18n/errors/general.ts';
import type { Refusal } from '../../core/i18n/refusal.ts';
import { type RoleDependencies, resolveEffectiveRole } from '../../core/identity/effective-role.ts';
import type { RequestOrigin } from '../../core/identity/resolver.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { HttpError } from './http-error.ts';

export interface AuthenticationDependencies extends RoleDependencies {
  readonly store: Store;
  readonly clock: Clock;
}

/** The authenticated sender of an HTTP request. It holds no role, which is resolved at each use. */
export type Principal =
  | { kind: 'operator'; channel: string }
  | {
      kind: 'person';
      origin: Pick<RequestOrigin, 'tenant' | 'userId' | 'channel' | 'account' | 'workspaceRestricted' | 'outsider'>;
    };

/**
 * Resolves to undefined if the request has no valid credentials. It is called repeatedly while a request waits for
 * the agent, so it must not read the body or consume a token.
 */
export type Authenticate = (request: Request) => Promise<Principal | undefined>;

const { name: account, channel } = HTTP_ACCOUNT;

const toForbiddenError = ({ code, message }: Refusal): HttpError => new HttpError(403, code, message);

async function resolveKeyPrincipal(
  tx: Transaction,
  dependencies: AuthenticationDependencies,
  key: string,
  requestedWorkspaceId: string | null,
): Promise<Principal | undefined> {
  const row = await tx.apiKeys.findValid(hashToken(key), dependencies.clock.now());
  if (row?.tenant === DEPLOYMENT_TENANT) return { kind: 'operator', channel };
  const keyWorkspace = row && (await tx.workspaces.findByTenant(row.tenant));
  if (!row || !keyWorkspace) return undefined;
  const userId = row.user_id;
  const hasRole = async (workspace: Workspace): Promise<boolean> =>
    (await resolveEffectiveRole(tx, dependencies, workspace, { userId })).effectiveRole !== undefined;
  // Removing the key's user from the key's own workspace disables the key in every workspace.
  if (!(await hasRole(keyWorkspace))) throw toForbiddenError(createAccessDeniedError());
  const id = requestedWorkspaceId ? workspaceIdSchema.safeParse(requestedWorkspaceId).data : keyWorkspace.id;
  const workspace = id === keyWorkspace.id ? keyWorkspace : id && (await tx.workspaces.findById(id));
  if (!workspace || (workspace !== keyWorkspace && !(await hasRole(workspace))))
    throw toForbiddenError(createWorkspaceNotFoundError());
  return { kind: 'person', origin: { tenant: workspace.tenant, userId, channel, account, workspaceRestricted: true } };
}

/** Nothing is cached, so a revocation applies from the next request on every node. */
export function createBearerAuthenticator(dependencies: AuthenticationDependencies): Authenticate {
  return async ({ headers }) => {
    const key = /^Bearer +(\S+)$/i.exec(headers.get('authorization') ?? '')?.[1];
    if (key === undefined) return undefined;
    return dependencies.store.read((tx) => resolveKeyPrincipal(tx, dependencies, key, headers.get('x-workspace')));
  };
}
