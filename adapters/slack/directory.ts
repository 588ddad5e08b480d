import { z } from 'zod';
import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { type Rate, RateLimiter } from '../../core/common/rate-limiter.ts';
import type { Person } from '../../core/contracts/inbound.ts';
import { LookupCache } from '../shared/cache.ts';
import type { SlackApiClient } from './api-client.ts';
import { createRateLimitError, ignoreApiError } from './errors.ts';
import { isDirectChannel, teamIdSchema, toFoyerId, userIdSchema } from './ids.ts';
import type { Installation } from './installation.ts';

const CACHE_OPTIONS = { maxEntryCount: 20_000, ttlMs: 3_600_000 };
/** Optional lookups get part of each tier (100 and 50 a minute), so that senders and commands keep the rest. */
const OPTIONAL_USER_RATE: Rate = { key: 'users.info', count: 50, perMs: 60_000 };
const CHANNEL_NAME_RATE: Rate = { key: 'conversations.info', count: 20, perMs: 60_000 };

const optionalString = z.string().nullish();
const optionalBoolean = z.boolean().nullish();
const optionalTeamId = teamIdSchema.optional().catch(undefined);

const userSchema = z.object({
  id: userIdSchema,
  team_id: optionalTeamId,
  enterprise_id: optionalTeamId,
  enterprise_user: z
    .object({
      id: userIdSchema.optional().catch(undefined),
      enterprise_id: optionalTeamId,
      teams: z.array(z.string()).nullish(),
      is_admin: optionalBoolean,
      is_owner: optionalBoolean,
    })
    .nullish(),
  name: optionalString,
  real_name: optionalString,
  profile: z.object({ display_name: optionalString, real_name: optionalString }).nullish(),
  locale: optionalString,
  tz: optionalString,
  is_bot: optionalBoolean,
  is_admin: optionalBoolean,
  is_owner: optionalBoolean,
});

type User = z.infer<typeof userSchema> & { organisation: string };

/** A conversation of which the bot is a member. */
export interface Conversation {
  /** Whether it is shared with another organisation, or has a pending invitation to be. */
  shared: boolean;
}

interface ChannelName {
  name: string;
  isPrivate: boolean;
}

/** Looks up users and conversations. Events carry several team ids, so only `users.info` is authoritative. */
export class SlackDirectory {
  readonly #api: SlackApiClient;
  readonly #users: LookupCache<User>;
  readonly #directChats: LookupCache<Conversation | undefined>;
  readonly #channelNames: LookupCache<ChannelName | undefined>;
  readonly #rateLimiter: RateLimiter;

  constructor(api: SlackApiClient, clock: Clock) {
    this.#api = api;
    this.#channelNames = new LookupCache(clock, { maxEntryCount: 2000, ttlMs: 600_000 });
    this.#rateLimiter = new RateLimiter(clock);
    this.#users = new LookupCache(clock, CACHE_OPTIONS);
    this.#directChats = new LookupCache(clock, CACHE_OPTIONS);
  }

  /** Returns `undefined` for a bot. Rejects if the user's team cannot be determined. */
  async getPerson(id: string, installation: Installation): Promise<Person | undefined> {
    const user = await this.#getUser(id);
    if (user.is_bot) return undefined;
    const { organisation, profile } = user;
    const otherTeam = organisation === installation.organisation ? (user.team_id ?? organisation) : organisation;
    return {
      kind: 'person',
      // On Grid, `team_id` is any one of the person's workspaces.
      id: toFoyerId(organisation, user.enterprise_user?.id ?? user.id),
      name: profile?.display_name || profile?.real_name || user.real_name || user.name || undefined,
      handle: user.name ?? undefined,
      language: user.locale ?? undefined,
      timezone: user.tz ?? undefined,
      team: toFoyerId(belongsToInstallation(user, installation) ? installation.team : otherTeam),
      outsider: organisation !== installation.organisation || undefined,
    };
  }

  /** As `getPerson`, for someone other than a sender. Also rejects above `OPTIONAL_USER_RATE`. */
  async getOptionalPerson(id: string, installation: Installation): Promise<Person | undefined> {
    if (!this.#users.peek(id)) this.#acquireCall(OPTIONAL_USER_RATE);
    return this.getPerson(id, installation);
  }

  /** Starts no lookup, and never rejects. */
  async getCachedLocale(id: string): Promise<string | undefined> {
    return (await this.#users.peek(id)?.catch(() => undefined))?.locale ?? undefined;
  }

  /** Returns `undefined` if the bot cannot see the channel. */
  getChannelName(channel: string): Promise<ChannelName | undefined> {
    return this.#channelNames.get(channel, async () => {
      this.#acquireCall(CHANNEL_NAME_RATE);
      const response = await this.#api.conversations.info({ channel }).catch(ignoreApiError(/^channel_not_found$/));
      const info = response?.channel;
      return info?.name ? { name: info.name, isPrivate: Boolean(info.is_private) } : undefined;
    });
  }

  /** Bypasses the cache, since the result grants permissions. An admin of another Slack workspace does not qualify. */
  async isAdmin(id: string, installation: Installation): Promise<boolean> {
    const user = await this.#fetchUser(id);
    if (user.organisation !== installation.organisation) return false;
    if (user.enterprise_user?.is_admin || user.enterprise_user?.is_owner) return true;
    return user.team_id === installation.team && Boolean(user.is_admin || user.is_owner);
  }

  /** Returns `undefined` if the bot is not a member. Channel membership can change, so only direct chats are cached. */
  getConversation(channel: string): Promise<Conversation | undefined> {
    const load = async (): Promise<Conversation | undefined> => {
      const response = await this.#api.conversations.info({ channel }).catch(ignoreApiError(/^channel_not_found$/));
      const info = response?.channel;
      if (!info || info.is_member === false) return undefined;
      return { shared: Boolean(info.is_ext_shared || info.is_pending_ext_shared) };
    };
    return isDirectChannel(channel) ? this.#directChats.get(channel, load) : load();
  }

  #acquireCall(rate: Rate): void {
    const wait = this.#rateLimiter.tryAcquire(rate.key, [rate]);
    if (wait) throw createRateLimitError(rate.key, wait.delayMs);
  }

  #getUser(id: string): Promise<User> {
    return this.#users.get(id, () => this.#fetchUser(id));
  }

  async #fetchUser(id: string): Promise<User> {
    const response = await this.#api.users.info({ user: id, include_locale: true });
    const user = userSchema.safeParse(response.user).data;
    const organisation = user?.enterprise_user?.enterprise_id ?? user?.enterprise_id ?? user?.team_id;
    if (!user || !organisation)
      throw new FoyerError('slack_no_team', "Slack's users.info returned no team id for a user");
    return { ...user, organisation };
  }
}

function belongsToInstallation(user: User, { team: installedTeam, organisation }: Installation): boolean {
  if (user.organisation !== organisation) return false;
  return (
    installedTeam === organisation ||
    user.team_id === installedTeam ||
    Boolean(user.enterprise_user?.teams?.includes(installedTeam))
  );
}
