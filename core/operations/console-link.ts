import { DEPLOYMENT_TENANT } from '../audit/audit-writer.ts';
import { createRandomId, hashToken } from '../common/ids.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import type { Config } from '../config/config.ts';
import { DEFAULT_PORT, formatHttpOrigin } from '../config/schema.ts';
import { OPERATOR_ACTOR, workspaceIdSchema } from '../contracts/ids.ts';
import { createNoPublicUrlError } from '../i18n/errors/general.ts';
import { encodeSignInOrigin } from '../identity/codecs.ts';
import { type Actor, defineOperation } from './operation.ts';

export const LINK_LIFETIME_MINUTES = 10;
export const CONSOLE_PERMISSION = 'manage_users';

export const generateSignInToken = (): string => createRandomId(40);

/** `public_url`, or for the command line only, the gateway's listen address. */
function resolveBaseUrl({ gateway }: Config, actor: Actor): string {
  const { host, port = DEFAULT_PORT, public_url } = gateway;
  if (public_url) return public_url;
  if (actor.channel !== 'cli' || port === 0) throw createNoPublicUrlError();
  return formatHttpOrigin(host === '0.0.0.0' || host === '::' ? 'localhost' : host, port);
}

/**
 * Excluded from the registry, and so from the admin API, where a key or session could use it to create a sign-in that
 * outlives its own revocation or expiry.
 */
export const createConsoleLink = defineOperation({
  name: 'console.link',
  summary: 'Make a one-time link that signs in to the web console',
  access: CONSOLE_PERMISSION,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema.optional() }),
  async run({ tx, dependencies, actor, workspace, now }) {
    const baseUrl = resolveBaseUrl(dependencies.config, actor);
    const person = actor.kind === 'person' ? actor : undefined;
    const tenant = (person && workspace?.tenant) ?? DEPLOYMENT_TENANT;
    const userId = person?.userId ?? OPERATOR_ACTOR;
    const origin = encodeSignInOrigin({ outsider: person?.outsider });
    const token = generateSignInToken();
    const expiresAt = now + LINK_LIFETIME_MINUTES * 60_000;
    await tx.signIns.deleteByUser('link', tenant, userId);
    const link = { tenant, user_id: userId, token_hash: hashToken(token), stamp: origin };
    await tx.signIns.add({ ...link, kind: 'link', expires_at: expiresAt });
    // Browsers send a fragment to no server, so it reaches no log, Referer or link preview.
    return { url: `${baseUrl}/console/#sign-in=${token}`, expires_at: new Date(expiresAt).toISOString() };
  },
});
