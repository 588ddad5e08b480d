import { z } from 'zod';

/** Actor names in audit entries. They are reserved: no user id may equal them. */
export const OPERATOR_ACTOR = 'operator';
export const ERASED_ACTOR = 'erased';

interface IdFormat {
  pattern: RegExp;
  description: string;
}

/** Rules for the part of an id that follows `<channel>:`. */
interface ChannelIdRules {
  user: IdFormat;
  /** Absent if the channel has no bindable groups. */
  scope?: IdFormat;
  /** User ids that the platform gives to many unrelated senders. */
  placeholders?: { ids: readonly string[]; problem: string };
  /** The prefix of user ids that are valid for one login only. */
  temporaryPrefix?: string;
}

/**
 * These rules are keyed by channel and are not part of `Platform`, because they apply where no platform is loaded: the
 * operator assigns roles and binds groups before an account exists, stored memberships outlive their account, and a
 * custom or test adapter may use a built-in channel. Several platforms also share one channel (`wechat`, `qq`).
 */
const CHANNEL_ID_RULES: ReadonlyMap<string, ChannelIdRules> = new Map(
  Object.entries({
    telegram: {
      user: { pattern: /^[1-9]\d{0,19}$/, description: 'the number, as in telegram:501; a @name can change hands' },
      scope: {
        pattern: /^-[1-9]\d{0,19}$/,
        description: "a group's id, which is negative, as in telegram:-1005550001",
      },
      placeholders: {
        // Anonymous admins, users who post as a channel, and linked channels.
        ids: ['1087968824', '136817688', '777000'],
        problem: 'is a placeholder that Telegram shares among strangers, not a person',
      },
    },
    discord: {
      user: { pattern: /^[1-9]\d{0,19}$/, description: 'the number, as in discord:1290000000000000123' },
      scope: { pattern: /^\d{1,20}(:\d{1,20})?$/, description: 'discord:<guild>[:<channel>]' },
    },
    slack: {
      user: {
        pattern: /^[TE][A-Z0-9]{1,30}:[UW][A-Z0-9]{1,30}$/,
        description: 'team and user, as in slack:T0HOME:U0ANA',
      },
      scope: { pattern: /^[TE][A-Z0-9]{1,30}(:[CG][A-Z0-9]{1,30})?$/, description: 'slack:<team>[:<channel>]' },
    },
    cli: { user: { pattern: /^[^\p{C}:]{1,128}$/u, description: 'a system username, as in cli:mina' } },
    api: { user: { pattern: /^[0-9a-f]{32}$/, description: "the first 32 hex digits of the key's SHA-256" } },
    wechat: {
      user: { pattern: /^@?[\w.-][\w.@-]{0,127}$/, description: 'an OpenID or a contact id' },
      scope: { pattern: /^[\w.@-]{1,128}$/, description: 'wechat:<room>' },
      // The web protocol assigns each contact a new id at every login.
      temporaryPrefix: '@',
    },
    qq: {
      user: { pattern: /^[\w-]{1,128}$/, description: 'a QQ number or an openid' },
      scope: { pattern: /^[\w-]{1,128}$/, description: 'qq:<group>' },
    },
  }),
);

/** The channel of a custom adapter. The `x-` prefix keeps a misspelled built-in channel from being accepted. */
const CUSTOM_CHANNEL_PATTERN = /^x-[a-z0-9-]{1,30}$/;
const CUSTOM_FORMAT: IdFormat = { pattern: /^[^\p{C}\s]{1,128}$/u, description: 'up to 128 characters without spaces' };
const SERVICE_USER_PATTERN = /^[a-z][a-z0-9_-]{0,62}$/;

/** The part of `id` before the first colon. Undefined for a service user. */
export function parseChannel(id: string): string | undefined {
  const colonIndex = id.indexOf(':');
  return colonIndex < 0 ? undefined : id.slice(0, colonIndex);
}

const getPlatformId = (id: string): string => id.slice(id.indexOf(':') + 1);
const findChannelRules = (id: string): ChannelIdRules | undefined => CHANNEL_ID_RULES.get(parseChannel(id) ?? '');

function findFormatProblem(id: string, kind: 'user' | 'scope'): string | undefined {
  const format = CUSTOM_CHANNEL_PATTERN.test(parseChannel(id) ?? '') ? CUSTOM_FORMAT : findChannelRules(id)?.[kind];
  if (format) return format.pattern.test(getPlatformId(id)) ? undefined : `must be ${format.description}`;
  const prefixes = [...CHANNEL_ID_RULES].filter(([, rules]) => rules[kind]).map(([channel]) => `${channel}:`);
  return `must start with one of ${prefixes.join(' ')}`;
}

/** Describes why `id` is not a valid user id. Undefined if it is valid. */
export function findUserIdProblem(id: string): string | undefined {
  const placeholders = findChannelRules(id)?.placeholders;
  if (placeholders?.ids.includes(getPlatformId(id))) return placeholders.problem;
  if (id === OPERATOR_ACTOR || id === ERASED_ACTOR) return 'is a reserved name';
  return SERVICE_USER_PATTERN.test(id) ? undefined : findFormatProblem(id, 'user');
}

/** Whether `userId` is valid for one login only, and so must not hold the Admin or Owner role. */
export function isTemporaryUserId(userId: string): boolean {
  const prefix = findChannelRules(userId)?.temporaryPrefix;
  return prefix !== undefined && getPlatformId(userId).startsWith(prefix);
}

/** The schema lowercases the channel only, because the platform's part of an id is opaque. */
function createIdSchema(findProblem: (id: string) => string | undefined): z.ZodType<string, string> {
  return z
    .string()
    .trim()
    .overwrite((id) => id.replace(/^[^:]+:/, (channel) => channel.toLowerCase()))
    .superRefine((id, context) => {
      const message = findProblem(id);
      if (message) context.addIssue({ code: 'custom', message });
    });
}

export const userIdSchema = createIdSchema(findUserIdProblem);
export const scopeIdSchema = createIdSchema((id) => findFormatProblem(id, 'scope'));
export const workspaceIdSchema = z
  .string()
  .trim()
  .regex(/^[a-z0-9][a-z0-9_-]{0,62}$/, 'must be 1 to 63 of a-z, 0-9, _ and -, starting with a letter or digit');
