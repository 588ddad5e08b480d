import type { DiscordBot, OpenInteraction, SentMessage } from './bot.ts';
import { checkCommands, checkMessage, listNotifiedUserIds, notifiesUsers } from './limits.ts';
import { type Call, DiscordErrorResponse, EPHEMERAL, type SlashCommand } from './wire.ts';

export type Routes = Record<string, ((call: Call) => unknown) | undefined>;

const INTERACTION_ACK_TIMEOUT_MS = 3000;
const READ_MESSAGE_HISTORY = 1n << 16n;
const CREATE_PUBLIC_THREADS = 1n << 35n;
const MESSAGE_CONTENT_FLAG = 1 << 19;

function requireResource<T>(value: T | undefined, code: number, resourceName: string): T {
  if (value === undefined) throw new DiscordErrorResponse(404, code, `Unknown ${resourceName}`);
  return value;
}

function parseContent(call: Call): Pick<SentMessage, 'text' | 'pings' | 'notifiedUserIds' | 'buttons' | 'file'> {
  const { content = '', components = [] } = call.body;
  const buttons = components
    .flatMap((row) => row.components)
    .map(({ label, custom_id }) => ({ label, data: custom_id }));
  return {
    text: content,
    pings: notifiesUsers(call),
    notifiedUserIds: listNotifiedUserIds(call),
    buttons,
    file: call.file,
  };
}

/** The REST routes of one bot. Each returns its answer, nothing for a 204, or throws a `Refusal`. */
export function createRoutes(bot: DiscordBot, gatewayUrl: string): Routes {
  const messagesByNonce = new Map<string, object>();
  const getChannelId = ({ ids: [id = ''] }: Call): string => requireResource(bot.channels.get(id), 10003, 'Channel').id;

  function addMessage(message: Omit<SentMessage, 'edits'>): SentMessage {
    const sent = { ...message, edits: 0 };
    bot.messagesIn(sent.channelId).push(sent);
    if (!sent.thinking) bot.onMessage?.(sent);
    return sent;
  }

  function editMessage(message: SentMessage, call: Call): object {
    checkMessage(call);
    const content = parseContent(call);
    Object.assign(message, content, {
      pings: message.pings || content.pings,
      thinking: false,
      edits: message.edits + 1,
    });
    bot.onMessage?.(message);
    return { id: message.id };
  }

  function getDeferredInteraction({ ids: [, token = ''] }: Call): OpenInteraction & { original: SentMessage } {
    const interaction = requireResource(bot.interactions.get(token), 10015, 'Webhook');
    if (interaction.expired) throw new DiscordErrorResponse(401, 50027, 'Invalid Webhook Token');
    return { ...interaction, original: requireResource(interaction.original, 10015, 'Webhook') };
  }

  return {
    'GET /gateway/bot': () => ({
      url: gatewayUrl,
      shards: bot.shardCount,
      session_start_limit: { total: 1000, remaining: 1000 - bot.logins, reset_after: 86_400_000, max_concurrency: 16 },
    }),
    'GET /users/@me': () => bot.user,
    'GET /users/@me/guilds': () => [{ id: bot.guildId, name: 'Guild', permissions: String(bot.permissions) }],
    'GET /applications/@me': () => ({ id: bot.user.id, flags: bot.messageContent ? MESSAGE_CONTENT_FLAG : 0 }),
    'PUT /applications/:id/commands'({ body }) {
      const commands = body as unknown as SlashCommand[];
      checkCommands(commands);
      bot.commands = commands;
      return commands;
    },
    'GET /guilds/:id': () => bot.guild(),
    'GET /guilds/:id/members/:id'({ ids: [, userId = ''] }) {
      requireResource(bot.members.get(userId), 10007, 'Member');
      return { roles: [userId] };
    },
    'POST /users/@me/channels': ({ body }) => bot.channels.get(bot.directChat(String(body.recipient_id))),
    'GET /channels/:id': (call) => bot.channels.get(getChannelId(call)),
    'POST /channels/:id/typing': (call) => void getChannelId(call),
    'GET /channels/:id/messages'(call) {
      const after = call.query.get('after');
      const before = call.query.get('before');
      const limit = Number(call.query.get('limit') ?? 50);
      if (limit > 100) throw new DiscordErrorResponse(400, 50035, 'Invalid Form Body (limit)');
      const history = bot.historyOf(getChannelId(call));
      if (!(bot.permissions & READ_MESSAGE_HISTORY) && bot.channels.get(getChannelId(call))?.guild_id) return [];
      const page = after
        ? history.filter(({ id }) => BigInt(id) > BigInt(after)).slice(0, limit)
        : history.filter(({ id }) => !before || BigInt(id) < BigInt(before)).slice(-limit);
      return page.reverse().map((message) => bot.asSeen(message, bot.messageContent));
    },
    'GET /channels/:id/messages/:id'(call) {
      const message = bot.historyOf(getChannelId(call)).findLast(({ id }) => id === call.ids[1]);
      return bot.asSeen(requireResource(message, 10008, 'Message'), bot.messageContent);
    },
    'POST /channels/:id/messages'(call) {
      const channelId = getChannelId(call);
      const { content = '', nonce = '', enforce_nonce, message_reference } = call.body;
      checkMessage(call);
      if (enforce_nonce && messagesByNonce.has(nonce)) return messagesByNonce.get(nonce);
      const message = bot.say(bot.user.id, content, { channel: channelId });
      if (nonce) messagesByNonce.set(nonce, message);
      addMessage({ id: message.id, channelId, replyTo: message_reference?.message_id, ...parseContent(call) });
      return message;
    },
    'PATCH /channels/:id/messages/:id'(call) {
      const message = bot.messagesIn(getChannelId(call)).findLast(({ id }) => id === call.ids[1]);
      return editMessage(requireResource(message, 10008, 'Message'), call);
    },
    'DELETE /channels/:id/messages/:id'(call) {
      const channelId = getChannelId(call);
      for (const messages of [bot.messagesIn(channelId), bot.historyOf(channelId)]) {
        const index = messages.findLastIndex(({ id }) => id === call.ids[1]);
        requireResource(messages[index], 10008, 'Message');
        messages.splice(index, 1);
      }
    },
    'POST /channels/:id/messages/:id/threads'(call) {
      const { name = '' } = call.body;
      const message = bot.historyOf(getChannelId(call)).findLast(({ id }) => id === call.ids[1]);
      const starter = requireResource(message, 10008, 'Message');
      if (!(bot.permissions & CREATE_PUBLIC_THREADS)) throw new DiscordErrorResponse(403, 50013, 'Missing Permissions');
      if (!name || name.length > 100) throw new DiscordErrorResponse(400, 50035, 'Invalid Form Body (name)');
      if (bot.channels.has(starter.id)) throw new DiscordErrorResponse(400, 160004, 'The message already has a thread');
      return bot.openThread(bot.user.id, starter, name);
    },
    'POST /interactions/:id/:token/callback'(call) {
      const interaction = requireResource(bot.interactions.get(String(call.ids[1])), 10062, 'interaction');
      const { channelId, userId, original, at } = interaction;
      if (original) throw new DiscordErrorResponse(400, 40060, 'Interaction has already been acknowledged.');
      if (Date.now() - at > INTERACTION_ACK_TIMEOUT_MS)
        throw new DiscordErrorResponse(404, 10062, 'Unknown interaction');
      const { type, data = {} } = call.body;
      const onlyFor = (data.flags ?? 0) & EPHEMERAL ? userId : undefined;
      const content = parseContent({ ...call, body: data });
      interaction.original = addMessage({ id: bot.nextId(), channelId, onlyFor, thinking: type === 5, ...content });
    },
    'PATCH /webhooks/:id/:token/messages/@original': (call) => editMessage(getDeferredInteraction(call).original, call),
    'POST /webhooks/:id/:token'(call) {
      const { original, channelId, userId } = getDeferredInteraction(call);
      // The first follow-up replaces the placeholder and inherits its visibility, regardless of its own flags.
      if (original.thinking) return editMessage(original, call);
      checkMessage(call);
      const onlyFor = (call.body.flags ?? 0) & EPHEMERAL ? userId : undefined;
      return { id: addMessage({ id: bot.nextId(), channelId, onlyFor, ...parseContent(call) }).id };
    },
  };
}
