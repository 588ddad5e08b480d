import type { WebSocket } from 'ws';
import type { DiscordBot } from './bot.ts';
import { Session } from './session.ts';
import { CHANNEL_TYPES, MESSAGE_CONTENT_INTENT } from './wire.ts';

const OP = { heartbeat: 1, identify: 2, resume: 6, invalidSession: 9, hello: 10, heartbeatAck: 11 };
const NORMAL_CLOSE_CODES = [1000, 1001];

interface Frame {
  op: number;
  d: { token: string; intents: number; session_id: string; seq: number; shard?: [id: number, count: number] };
}

export interface GatewayOptions {
  url: string;
  heartbeatMs: number;
  findBotByToken(token: string): DiscordBot | undefined;
}

/** Implements the gateway protocol on one socket. */
export function serveGateway(socket: WebSocket, { url, heartbeatMs, findBotByToken }: GatewayOptions): void {
  const send = (op: number, d: unknown): void => socket.send(JSON.stringify({ op, d }));
  let bot: DiscordBot | undefined;
  const findShardId = (matches: (session: Session) => boolean): number | undefined =>
    [0, ...(bot?.shardSessions.keys() ?? [])].find((shardId) => {
      const session = bot?.getSession(shardId);
      return session && matches(session);
    });
  socket.on('error', () => socket.terminate());
  socket.on('close', (code) => {
    const shardId = findShardId((session) => session.socket === socket);
    if (NORMAL_CLOSE_CODES.includes(code) && shardId !== undefined) bot?.setSession(shardId, undefined);
  });
  socket.on('message', (data) => {
    const { op, d }: Frame = JSON.parse(String(data));
    if (op === OP.heartbeat) return send(OP.heartbeatAck, null);
    if (op !== OP.identify && op !== OP.resume) return;
    bot = findBotByToken(d.token);
    if (!bot) return socket.close(4004);
    if (op === OP.identify) return handleIdentify(bot, socket, d, url);
    const shardId = findShardId(({ id }) => id === d.session_id);
    if (shardId === undefined || !bot.getSession(shardId)?.resume(socket, d.seq)) send(OP.invalidSession, false);
  });
  send(OP.hello, { heartbeat_interval: heartbeatMs });
}

function handleIdentify(
  bot: DiscordBot,
  socket: WebSocket,
  { intents, shard = [0, 1] }: Frame['d'],
  url: string,
): void {
  const [shardId, shardCount] = shard;
  bot.logins++;
  const closeCode =
    intents & MESSAGE_CONTENT_INTENT && !bot.messageContent
      ? 4014
      : (bot.refuseLoginWith ?? (shardCount < bot.shardCount && 4011));
  if (closeCode) {
    socket.close(closeCode);
    return;
  }
  const session = new Session(socket, intents, shardCount);
  bot.setSession(shardId, session);
  const hasGuild = shardId === bot.guildShardId;
  session.dispatch('READY', {
    v: 10,
    user: bot.user,
    application: { id: bot.user.id, flags: 0 },
    guilds: hasGuild ? [{ id: bot.guildId, unavailable: true }] : [],
    shard,
    session_id: session.id,
    resume_gateway_url: url,
  });
  if (!hasGuild) return;
  // Threads from `addChannel` count as archived, and `GUILD_CREATE` omits those.
  const threads = [...bot.channels.values()].filter(({ owner_id }) => owner_id);
  const channels = [...bot.channels.values()].filter(({ type }) => type === CHANNEL_TYPES.text);
  session.dispatch('GUILD_CREATE', { ...bot.guild(), channels, threads, members: [], unavailable: false });
}
