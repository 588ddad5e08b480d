import { FoyerError } from '../../core/common/errors.ts';
import type { Rate } from '../../core/common/rate-limiter.ts';
import type { Adapter, AdapterHost, KnownChat } from '../../core/contracts/adapter.ts';
import type { InboundMessage } from '../../core/contracts/inbound.ts';
import type { Target } from '../../core/contracts/outbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { DiscordApiClient } from './api-client.ts';
import { hasMessageContentIntent, publishCommandMenu } from './application.ts';
import { MAX_BACKFILLED_CHATS } from './backfill-cursors.ts';
import { createContextFetcher } from './context.ts';
import { DiscordDownloader } from './files.ts';
import { DiscordGateway, type GatewayListener } from './gateway.ts';
import { DiscordHistory, parseMessage } from './history.ts';
import { compareSnowflakes } from './ids.ts';
import type { GuildView } from './incoming-text.ts';
import { DiscordInteractionResponder } from './interactions.ts';
import { DiscordMessageFilter } from './message-filter.ts';
import { DiscordMessageReader, type MessageEvent } from './message-reader.ts';
import { editSchema, interactionSchema, type Message } from './payloads.ts';
import { isGuildAdmin } from './permissions.ts';
import { buildMessageRequest, renderContent } from './render.ts';
import { DiscordSender } from './sender.ts';
import { DiscordThreads } from './threads.ts';
import { translateInteraction } from './translator.ts';
import { DiscordUpdateHandler } from './update-handler.ts';

/** Three heartbeat intervals. */
const STALL_TIMEOUT_MS = 130_000;
/** Discord shows the typing indicator for 10 seconds. */
const TYPING_INTERVAL_MS = 9000;
const PREVIEW_INTERVAL_MS = 1500;

export function createDiscordAdapter(
  token: string,
  opensThreads: boolean,
  { apiUrl, proxy, clock, log }: AdapterEnvironment,
): Adapter {
  const api = new DiscordApiClient(token, proxy, apiUrl);
  const interactions = new DiscordInteractionResponder(api, clock, log);
  const sender = new DiscordSender(api, interactions, clock);
  const history = new DiscordHistory(api, log);
  const downloader = new DiscordDownloader(api);
  const updateHandler = new DiscordUpdateHandler(clock, log);
  let connectionController: AbortController | undefined;
  let gateway: DiscordGateway | undefined;
  /** The latest gateway that logged in. Its cache stays readable while the account reconnects. */
  let readyGateway: DiscordGateway | undefined;
  let latestStart: Promise<void> | undefined;
  let menuPublished = false;

  function createGatewayListener(host: AdapterHost, mayBeForBot: (message: Message) => boolean): GatewayListener {
    function bufferEvent(chatId: string, event: MessageEvent | InboundMessage): void {
      updateHandler.add(chatId, event);
      if (updateHandler.isFull) host.failed(createBufferFullError());
    }
    return {
      onMessage(payload) {
        const message = parseMessage(payload, log);
        if (!message) return;
        if (mayBeForBot(message)) bufferEvent(message.channel_id, { type: 'create', message });
        else updateHandler.skipMessage(message.channel_id, message.id);
      },
      onMessageUpdate(payload) {
        const message = editSchema.safeParse(payload).success && parseMessage(payload, log);
        if (message && mayBeForBot(message)) bufferEvent(message.channel_id, { type: 'update', message });
      },
      onInteraction(payload) {
        const { data: interaction } = interactionSchema.safeParse(payload);
        const command = interaction && translateInteraction(interaction);
        if (!command) return log.warn('skipped a malformed or unsupported Discord interaction');
        interactions.defer(interaction);
        bufferEvent(command.chat.id, command);
      },
      onHeartbeat: () => host.alive(),
      onSessionEnd: (error) => host.failed(error),
    };
  }

  async function start(host: AdapterHost): Promise<void> {
    connectionController = new AbortController();
    const { signal } = connectionController;
    const messageContent = await hasMessageContentIntent(api, signal);
    const chats = await host.knownChats(MAX_BACKFILLED_CHATS);
    signal.throwIfAborted();
    updateHandler.markGaps(chats);
    const listener = createGatewayListener(host, (message) => filter.mayBeForBot(message));
    const session = new DiscordGateway(api, proxy, messageContent, listener);
    const filter: DiscordMessageFilter = new DiscordMessageFilter(session, host.mentionOnly);
    gateway = session;
    const applicationId = await session.login(token);
    signal.throwIfAborted();
    readyGateway = session;
    updateHandler.markGaps(listThreadParents(session, chats));
    const threads = new DiscordThreads(api, history, log);
    const reader = new DiscordMessageReader({ history, gateway: session, filter, threads, opensThreads, signal });
    void updateHandler.open({ host, signal, reader });
    if (!updateHandler.isFull) host.alive();
    if (!menuPublished) void tryPublishCommandMenu(applicationId, host, signal);
  }

  async function tryPublishCommandMenu(applicationId: string, host: AdapterHost, signal: AbortSignal): Promise<void> {
    try {
      await publishCommandMenu(api, applicationId, host.commands, signal);
      menuPublished = true;
    } catch (error) {
      if (!signal.aborted) log.warn({ error }, 'could not register the Discord slash commands');
    }
  }

  /** A turn that is recovered at start-up can ask for context before the first login ends. */
  async function getGuildView(guildId: string): Promise<GuildView | undefined> {
    if (!readyGateway) await Promise.allSettled([latestStart]);
    return readyGateway?.getGuildView(guildId);
  }

  async function stop(): Promise<void> {
    connectionController?.abort();
    const session = gateway;
    gateway = undefined;
    await Promise.all([session?.close(), updateHandler.close(), interactions.close()]);
  }

  return {
    start(host) {
      latestStart = start(host);
      return latestStart;
    },
    stop,
    stalledAfterMs: STALL_TIMEOUT_MS,
    backfills: true,

    render: renderContent,
    rates: getRateLimits,
    send: (target, part, options) => sender.send(target, buildMessageRequest(part, options.buttons), options),
    sendFile: (target, file, options) => sender.send(target, buildMessageRequest(file, options.buttons), options),
    typing: { everyMs: TYPING_INTERVAL_MS, show: (target) => sender.showTyping(target) },
    preview: {
      intervalMs: () => PREVIEW_INTERVAL_MS,
      update: (target, markdown, { key, handle }) => sender.updatePreview(target, markdown, key, handle),
      remove: (target, handle) => sender.removePreview(target, handle),
    },
    privately: getPrivateTarget,

    download: (attachment, maxBytes, signal) => downloader.download(attachment, maxBytes, signal),
    fetchContext: createContextFetcher(history, getGuildView),
    administers: (userId, chat) => isGuildAdmin(api, userId, chat),
  };
}

/**
 * A channel in which the bot only opens threads has no session. Its cursor is the latest of those threads, whose id is
 * that of a message in the channel.
 */
function listThreadParents(gateway: DiscordGateway, chats: readonly KnownChat[]): KnownChat[] {
  return chats
    .flatMap(({ chatId }) => {
      const thread = gateway.getCachedChannel(chatId);
      return thread?.parent_id && gateway.isOwnThread(thread)
        ? { chatId: thread.parent_id, lastMessageId: chatId }
        : [];
    })
    .sort((a, b) => compareSnowflakes(b.lastMessageId, a.lastMessageId));
}

function createBufferFullError(): FoyerError {
  return new FoyerError(
    'discord_overwhelmed',
    'Too many Discord messages are waiting to be stored. Check the database',
  );
}

/** The id of the DM channel is unknown until it is opened, so `chatId` is set to the user id. */
function getPrivateTarget(target: Target): Target | undefined {
  const { userId, token } = target;
  if (!userId) return undefined;
  return token ? { ...target, ephemeral: true } : { chatId: userId, direct: true, userId, ephemeral: true };
}

/** Interaction replies are exempt. Of the bot's 50 requests per second, 10 are reserved for typing and reads. */
function getRateLimits({ chatId, token }: Target): Rate[] {
  if (token) return [];
  return [
    { key: 'account', count: 40, perMs: 1000, wholeAccount: true },
    { key: `channel:${chatId}`, count: 5, perMs: 5000 },
  ];
}
