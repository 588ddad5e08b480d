import type { AccountSettings } from '../../core/config/accounts.ts';

/** The one account of the HTTP API. No configured account can have a colon in its name. */
export const HTTP_ACCOUNT: AccountSettings = { name: 'http:api', channel: 'http', mentionOnly: true, streaming: true };

export const DEFAULT_SESSION = 'default';

/** `session` is unique only within one `tenant` and `userId`. */
export const buildChatId = ({ tenant, userId }: { tenant: string; userId: string }, session: string): string =>
  `${tenant} ${userId} ${session}`;
