import { z } from 'zod';
import { sleep } from '../../core/common/clock.ts';
import type { Adapter, AdapterHost } from '../../core/contracts/adapter.ts';
import type { AdapterEnvironment, DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { createDownloader } from '../qq/files.ts';
import { createDirectChat, qqNumberSchema } from '../qq/ids.ts';
import { formatCommand } from '../qq/mentions.ts';
import { HttpClient } from '../shared/http-client.ts';
import { InboundBuffer } from '../shared/inbound-buffer.ts';
import { getNativeId } from '../shared/translation.ts';
import { assertOnline, ignoreApiError, OneBotApiClient } from './api-client.ts';
import type { OneBotConfig } from './platform.ts';
import { OneBotSender } from './sender.ts';
import { messageSchema, translateMessage } from './translator.ts';

/** At 3 bytes per character, this stays within the 4,500 bytes above which sends are reported to fail. */
const MAX_TEXT_LENGTH = 1500;
/** Heartbeats are optional in OneBot, so the adapter polls `get_status`. */
const HEALTH_CHECK_INTERVAL_MS = 20_000;
const STALL_TIMEOUT_MS = 90_000;

const eventTypeSchema = z.object({ post_type: z.string(), notice_type: z.string().optional().catch(undefined) });
const userSchema = z.object({ user_id: qqNumberSchema });
const loginSchema = z.object({ nickname: z.string() });
const friendsSchema = z.array(userSchema.optional().catch(undefined)).catch([]);
const adminSchema = z.object({ role: z.enum(['owner', 'admin']) });

export function createOneBotAdapter(config: OneBotConfig, environment: AdapterEnvironment): Adapter {
  const { apiUrl, clock, log } = environment;
  const buffer = new InboundBuffer(environment);
  const sender = new OneBotSender();
  let activeConnection: { client: OneBotApiClient; controller: AbortController } | undefined;
  let botName: string | undefined;
  let mentionOnly = true;
  let friendIds = new Set<string | undefined>();

  async function start(host: AdapterHost): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    buffer.open(host);
    mentionOnly = host.mentionOnly;
    const client: OneBotApiClient = new OneBotApiClient(config, environment, {
      signal,
      onEvent: (event) => handleEvent(event, client),
    });
    activeConnection = { client, controller };
    await assertOnline(client);
    botName = loginSchema.safeParse(await client.call('get_login_info')).data?.nickname;
    await loadFriends(client);
    void client.ended.then((reason) => signal.aborted || host.failed(reason));
    monitorStatus(client, host, signal).catch((error: unknown) => client.end(error));
  }

  async function loadFriends(client: OneBotApiClient): Promise<void> {
    try {
      friendIds = new Set(friendsSchema.parse(await client.call('get_friend_list')).map((friend) => friend?.user_id));
    } catch (error) {
      if (client.isClosed) throw error;
      log.warn({ error }, "could not list the account's friends");
    }
  }

  async function monitorStatus(client: OneBotApiClient, host: AdapterHost, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      host.alive();
      await sleep(clock, HEALTH_CHECK_INTERVAL_MS, signal);
      await assertOnline(client);
    }
  }

  function handleEvent(event: object, client: OneBotApiClient): void {
    const eventType = eventTypeSchema.safeParse(event).data;
    if (eventType?.notice_type === 'friend_add') friendIds.add(userSchema.safeParse(event).data?.user_id);
    if (eventType?.post_type !== 'message') return;
    const message = messageSchema.safeParse(event).data;
    if (!message) {
      log.warn('skipped a message that does not match the OneBot 11 schema');
      return;
    }
    if (message.sub_type === 'friend') friendIds.add(message.user_id);
    buffer.add({
      message: translateMessage(message, {
        client,
        botName,
        mentionOnly,
        getSentChatId: (id) => sender.getSentChatId(id),
      }),
    });
  }

  /** Opens a temporary connection if none is active: during shutdown, or on a node that does not own the account. */
  async function withConnection<T>(callback: (client: OneBotApiClient) => Promise<T>): Promise<T> {
    if (activeConnection && !activeConnection.client.isClosed) return callback(activeConnection.client);
    const client = new OneBotApiClient(config, environment);
    try {
      return await callback(client);
    } finally {
      client.end();
    }
  }

  return {
    start,
    async stop() {
      activeConnection?.controller.abort();
      await buffer.close();
    },
    stalledAfterMs: STALL_TIMEOUT_MS,

    maxLength: MAX_TEXT_LENGTH,
    rates: ({ chatId }) => [
      { key: 'account', count: config.sends_per_minute, perMs: 60_000, wholeAccount: true },
      { key: chatId, count: 1, perMs: 1000 },
    ],
    send: (target, { text }, options) => withConnection((client) => sender.send(client, target, text, options)),
    // An unsolicited message to a non-friend often fails, and can get the account banned.
    privately: ({ userId }) =>
      userId && friendIds.has(getNativeId(userId))
        ? { chatId: createDirectChat(getNativeId(userId)).id, direct: true, userId }
        : undefined,

    download: createDownloader(
      new HttpClient('QQ', environment.proxy),
      new URL(apiUrl ?? config.url.replace(/^ws/i, 'http')).origin,
    ),
    async administers(userId, chat) {
      const params = { group_id: Number(getNativeId(chat.id)), user_id: Number(getNativeId(userId)), no_cache: true };
      const member = await withConnection((client) => client.call('get_group_member_info', params)).catch(
        ignoreApiError,
      );
      return adminSchema.safeParse(member).success;
    },
    spell: (command, direct) => formatCommand(command, direct, botName),
  };
}

export async function* diagnoseAccount(
  config: OneBotConfig,
  environment: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  // A OneBot server broadcasts events to all clients, so this connection takes none from a running Foyer.
  await assertOnline(new OneBotApiClient(config, environment, { signal: environment.signal, onEvent: () => {} }));
  yield { status: 'ok', detail: 'The OneBot server answers, and the account is logged in' };
}
