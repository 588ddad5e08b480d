import { buildChatId, DEFAULT_SESSION, HTTP_ACCOUNT } from '../../../adapters/http/account.ts';
import { createRandomId } from '../../../core/common/ids.ts';
import { toTemplateValues } from '../../../core/contracts/identity-context.ts';
import { OPERATOR_ACTOR } from '../../../core/contracts/ids.ts';
import { createAccessDeniedError } from '../../../core/i18n/errors/general.ts';
import { resolveCaller } from '../../../core/identity/resolver.ts';
import type { AuthenticationDependencies, Principal } from '../authentication.ts';

/** Returns the identity context that a message to the default session would have. */
export async function describePrincipal(
  dependencies: AuthenticationDependencies,
  principal: Principal,
): Promise<object> {
  if (principal.kind === 'operator') return { ...principal, user_id: OPERATOR_ACTOR };
  const { origin } = principal;
  const chatId = buildChatId(origin, DEFAULT_SESSION);
  const key = { account: HTTP_ACCOUNT.name, chatId, threadId: '', ownerId: origin.userId, epoch: '' };
  const context = await dependencies.store.write(async (tx) => {
    const { sessions } = tx.workspace(origin.tenant);
    const sessionId = (await sessions.find(key)) ?? createRandomId(20);
    const requestOrigin = {
      ...origin,
      sessionId,
      requestId: createRandomId(16),
      audience: { kind: 'direct' } as const,
    };
    const caller = await resolveCaller(tx, dependencies, requestOrigin);
    if (!caller?.context) throw createAccessDeniedError();
    await sessions.create(key, sessionId, dependencies.clock.now());
    return caller.context;
  });
  return { kind: 'person', ...toTemplateValues(context) };
}
