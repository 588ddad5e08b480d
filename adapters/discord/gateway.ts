import type { EventEmitter } from 'node:events';
import {
  Client,
  Events,
  GatewayDispatchEvents,
  GatewayIntentBits as Intent,
  Options,
  SimpleShardingStrategy,
} from 'discord.js';
import type { WebSocket } from 'ws';
import { systemClock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { ProxySettings } from '../../core/common/proxy.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import { openWebSocketRelay } from '../shared/websocket-relay.ts';
import type { DiscordApiClient } from './api-client.ts';
import { translateCloseCode } from './errors.ts';
import type { GuildView } from './incoming-text.ts';
import type { Channel } from './payloads.ts';

type WebSocketManager = ConstructorParameters<typeof SimpleShardingStrategy>[0];

export interface GatewayListener {
  onMessage(payload: unknown): void;
  onMessageUpdate(payload: unknown): void;
  onInteraction(payload: unknown): void;
  onHeartbeat(): void;
  /** The session cannot be resumed. Discord will not replay later events. */
  onSessionEnd(error: unknown): void;
}

/** How long login waits for unavailable guilds. */
const GUILD_WAIT_TIMEOUT_MS = 5000;
const CLOSE_TIMEOUT_MS = 1000;

/** Disables the caches that grow with users or messages. Only guilds, roles and channels are read. */
function createCacheFactory(): ReturnType<typeof Options.cacheWithLimits> {
  const botOnlyLimit = {
    maxSize: 0,
    keepOverLimit: (entry: { id: string; client: Client }) => entry.id === entry.client.user?.id,
  };
  return Options.cacheWithLimits({
    UserManager: botOnlyLimit,
    GuildMemberManager: botOnlyLimit,
    MessageManager: 0,
    GuildMessageManager: 0,
    DMMessageManager: 0,
    ThreadMemberManager: 0,
    PresenceManager: 0,
    VoiceStateManager: 0,
    GuildEmojiManager: 0,
    GuildStickerManager: 0,
  });
}

/**
 * One gateway session for each shard. The SDK may resume it after a disconnect, but must not start another: a new login must
 * go through core's backoff and a backfill. It reads raw events, since the SDK's events omit uncached DM channels.
 */
export class DiscordGateway {
  /** Whether the sessions have the Message Content Intent. */
  readonly hasMessageContent: boolean;
  readonly #client: Client;
  readonly #listener: GatewayListener;
  readonly #proxy: ProxySettings | undefined;
  readonly #relayController = new AbortController();
  /** Behind a proxy, the SDK connects to `url`, and the relay to `targetUrl`. Each shard has its own resume URL. */
  readonly #resumeRelays: Array<{ url: string; targetUrl: string }> = [];
  /** The shards whose heartbeat was acknowledged since the last `onHeartbeat`. */
  readonly #acknowledgedShardIds = new Set<number>();
  #strategy: SimpleShardingStrategy | undefined;
  #hasEnded = false;
  #rejectLogin: ((error: unknown) => void) | undefined;

  constructor(
    api: DiscordApiClient,
    proxy: ProxySettings | undefined,
    messageContent: boolean,
    listener: GatewayListener,
  ) {
    this.hasMessageContent = messageContent;
    this.#proxy = proxy;
    this.#listener = listener;
    this.#client = new Client({
      intents: [
        Intent.Guilds,
        Intent.GuildMessages,
        Intent.DirectMessages,
        messageContent ? Intent.MessageContent : [],
      ],
      shards: 'auto',
      rest: api.options,
      makeCache: createCacheFactory(),
      waitGuildTimeout: GUILD_WAIT_TIMEOUT_MS,
      ws: { buildStrategy: (manager) => this.#createShardingStrategy(manager) },
    });
    this.#client.ws.on(GatewayDispatchEvents.MessageCreate, (payload) => this.#hasEnded || listener.onMessage(payload));
    this.#client.ws.on(
      GatewayDispatchEvents.MessageUpdate,
      (payload) => this.#hasEnded || listener.onMessageUpdate(payload),
    );
    this.#client.ws.on(
      GatewayDispatchEvents.InteractionCreate,
      (payload) => this.#hasEnded || listener.onInteraction(payload),
    );
    this.#client.on(Events.ShardDisconnect, ({ code }) => this.#endSession(translateCloseCode(code)));
    this.#client.on(Events.Error, (error) => this.#endSession(error));
  }

  /** Resolves with the application's id once the guilds are known. */
  login(token: string): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#rejectLogin = reject;
      this.#client.once(Events.ClientReady, ({ application }) => resolve(application.id));
      this.#client.login(token).catch(reject);
    });
  }

  /** Returns the URL through which the SDK reaches `gatewayUrl`. */
  async #openRelays(proxy: ProxySettings, gatewayUrl: string, shardCount: number): Promise<string> {
    const openRelay = (getTargetUrl: () => string): Promise<string> =>
      openWebSocketRelay(getTargetUrl, proxy, this.#relayController.signal, (error) => this.#endSession(error));
    while (this.#resumeRelays.length < shardCount) {
      const relay = { url: '', targetUrl: gatewayUrl };
      relay.url = await openRelay(() => relay.targetUrl);
      this.#resumeRelays.push(relay);
    }
    return openRelay(() => gatewayUrl);
  }

  getGuildView(guildId = ''): GuildView {
    const botUserId = this.#client.user?.id ?? '';
    const guild = this.#client.guilds.cache.get(guildId);
    return {
      botUserId,
      botRoleId: guild?.roles.botRoleFor(botUserId)?.id,
      getRoleName: (id) => guild?.roles.cache.get(id)?.name,
      getChannelName: (id) => guild?.channels.cache.get(id)?.name,
    };
  }

  /** Returns a guild channel or active thread from the SDK's cache. */
  getCachedChannel(id: string): Channel | undefined {
    const channel = this.#client.channels.cache.get(id);
    if (!channel || channel.isDMBased()) return undefined;
    const owner_id = channel.isThread() ? channel.ownerId : undefined;
    return { id, type: channel.type, guild_id: channel.guildId, parent_id: channel.parentId, owner_id };
  }

  isOwnThread(channel: Channel | undefined): boolean {
    return Boolean(channel?.guild_id && channel.owner_id && channel.owner_id === this.#client.user?.id);
  }

  async close(): Promise<void> {
    this.#hasEnded = true;
    this.#rejectLogin?.(new FoyerError('stopped', 'The account was stopped'));
    // The SDK leaves a half-open socket without an error listener, and waits 30 seconds for an unresponsive one.
    const shards: Map<number, { connection: WebSocket | null }> | undefined =
      this.#strategy && Reflect.get(this.#strategy, 'shards');
    const sockets = [...(shards?.values() ?? [])].map(({ connection }) => connection?.on('error', () => {}));
    await waitWithTimeout(systemClock, CLOSE_TIMEOUT_MS, this.#client.destroy());
    for (const socket of sockets) socket?.terminate();
    this.#relayController.abort();
  }

  /** The sharding strategy is the only hook through which the SDK exposes heartbeats and sessions. */
  #createShardingStrategy(manager: WebSocketManager): SimpleShardingStrategy {
    const { options } = manager;
    const { retrieveSessionInfo, updateSessionInfo } = options;
    // The SDK reconnects even after `destroy`. It awaits this callback first, so a pending promise prevents that.
    options.retrieveSessionInfo = (shard) => (this.#hasEnded ? new Promise(() => {}) : retrieveSessionInfo(shard));
    options.updateSessionInfo = (shard, session) => {
      if (!session) this.#endSession(new FoyerError('discord_session_ended', 'The session with Discord was lost'));
      const relay = this.#resumeRelays[shard];
      if (session && relay && session.resumeURL !== relay.url) {
        relay.targetUrl = session.resumeURL;
        session.resumeURL = relay.url;
      }
      return updateSessionInfo(shard, session);
    };
    const fetchGatewayInformation = manager.fetchGatewayInformation.bind(manager);
    let relayUrl: Promise<string> | undefined;
    manager.fetchGatewayInformation = async (force) => {
      const information = await fetchGatewayInformation(force);
      if (!this.#proxy) return information;
      relayUrl ??= this.#openRelays(this.#proxy, information.url, information.shards);
      return { ...information, url: await relayUrl };
    };
    (manager as unknown as EventEmitter).on('heartbeat', ({ shardId }) => this.#recordHeartbeat(shardId));
    this.#strategy = new SimpleShardingStrategy(manager);
    return this.#strategy;
  }

  /** After login, one unresponsive shard must make the account stall, so every shard has to acknowledge. */
  #recordHeartbeat(shardId: number): void {
    this.#acknowledgedShardIds.add(shardId);
    if (this.#client.isReady() && this.#acknowledgedShardIds.size < this.#client.ws.shards.size) return;
    this.#acknowledgedShardIds.clear();
    this.#listener.onHeartbeat();
  }

  #endSession(error: unknown): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#rejectLogin?.(error);
    this.#listener.onSessionEnd(error);
  }
}
