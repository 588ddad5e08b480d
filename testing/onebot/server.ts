import { type WebSocket, WebSocketServer } from 'ws';
import { type Clock, systemClock } from '../../core/common/clock.ts';
import { FileHost } from '../shared/file-host.ts';
import { type Loopback, listenOnLoopback } from '../shared/loopback.ts';
import type { Toml } from '../temp-deployment.ts';
import { createTextSegment, type Segment, toCq } from './cq.ts';

const MAX_MESSAGE_BYTES = 4500;
const FAILURE_RETCODE = 1200;

export interface OneBotOptions {
  /** The logged-in account's QQ number. */
  selfId?: number;
  format?: 'segments' | 'cq';
  /** How a wrong token is refused: with HTTP 403, or with a frame after the handshake. */
  refusesToken?: 'handshake' | 'frame';
  clock?: Clock;
}

export interface OneBotEvent {
  message_id: number;
  [field: string]: unknown;
}

export interface OneBotSent {
  to: number;
  group: boolean;
  messageId: number;
  text: string;
  /** Whether it held anything but text, or a CQ code that would have been run. */
  active: boolean;
}

interface Params {
  id?: string;
  user_id?: number;
  group_id?: number;
  message_id?: number;
  message?: string | Segment[];
}

type ActionResult = { retcode: number; data?: unknown };

/** A OneBot 11 server for one logged-in account, on a forward WebSocket. It queues no events for a disconnected client. */
export class OneBotServer {
  readonly selfId: number;
  readonly token: string;
  readonly nickname = 'Foyer Bot';
  readonly files = new FileHost();
  readonly sent: OneBotSent[] = [];
  /** The users that the bot may message first. The sender of a friend message is added. */
  readonly friends = new Set<number>();
  /** By `<group> <user>`. Anyone else is not in the group. */
  readonly roles = new Map<string, 'owner' | 'admin' | 'member'>();
  /** The responses of `get_forward_msg`, by id. */
  readonly forwards = new Map<string, object>();
  /** Groups in which the account may not speak. */
  readonly muted = new Set<number>();
  /** Actions that get no answer. */
  readonly ignored = new Set<string>();
  online = true;
  /** Called after each message that the bot sends. */
  onMessage: ((message: OneBotSent) => void) | undefined;
  /** Called each time that a client has connected. */
  onConnection: (() => void) | undefined;
  /** Turned off by benchmarks. */
  recording = true;
  readonly #options: OneBotOptions;
  readonly #clients = new Set<WebSocket>();
  readonly #history = new Map<number, OneBotEvent>();
  #loopback!: Loopback;
  #lastId = -1000;

  private constructor(options: OneBotOptions) {
    this.#options = options;
    this.selfId = options.selfId ?? 900_001;
    this.token = `CANARY-onebot-${this.selfId}`;
  }

  static async start(options: OneBotOptions = {}): Promise<OneBotServer> {
    const bot = new OneBotServer(options);
    const isAuthorized = (authorization?: string): boolean => authorization === `Bearer ${bot.token}`;
    bot.#loopback = await listenOnLoopback((request, response) => bot.files.serve(request, response));
    new WebSocketServer({
      server: bot.#loopback.server,
      verifyClient: ({ req }, done) =>
        done(options.refusesToken !== 'handshake' || isAuthorized(req.headers.authorization), 403),
    }).on('connection', (socket, { headers }) => {
      socket.on('error', () => {});
      if (isAuthorized(headers.authorization)) return bot.#accept(socket);
      socket.send(JSON.stringify({ status: 'failed', retcode: 1403, data: null, echo: null }));
      socket.close();
    });
    return bot;
  }

  /** The base URL of its files. */
  get url(): string {
    return this.#loopback.url;
  }

  /** Its `[channels.<name>]` table. */
  get account(): Toml {
    return { type: 'onebot', url: this.url.replace('http', 'ws'), access_token: this.token };
  }

  get connections(): number {
    return this.#clients.size;
  }

  /** A message from `user`, not yet delivered. `fields` is merged into the event. */
  message(
    user: number,
    content: string | Segment[],
    { group, ...fields }: { group?: number; [field: string]: unknown } = {},
  ): OneBotEvent {
    const segments = typeof content === 'string' ? [createTextSegment(content)] : content;
    const event = {
      post_type: 'message',
      ...(group
        ? { message_type: 'group', sub_type: 'normal', group_id: group, anonymous: null }
        : { message_type: 'private', sub_type: 'friend' }),
      time: Math.floor((this.#options.clock ?? systemClock).now() / 1000),
      self_id: this.selfId,
      user_id: user,
      message_id: --this.#lastId,
      message: this.#options.format === 'cq' ? toCq(segments) : segments,
      sender: { user_id: user, nickname: `User ${user}`, card: '' },
      ...fields,
    };
    if (event.sub_type === 'friend') this.friends.add(user);
    if (this.recording) this.#history.set(event.message_id, event);
    return event;
  }

  say(...message: Parameters<OneBotServer['message']>): OneBotEvent {
    const event = this.message(...message);
    this.push(event);
    return event;
  }

  push(event: unknown): void {
    for (const socket of this.#clients) socket.send(JSON.stringify(event));
  }

  textsTo(to: number, group = false): string[] {
    return this.sent.filter((sent) => sent.to === to && sent.group === group).map((sent) => sent.text);
  }

  dropConnections(): void {
    for (const socket of this.#clients) socket.terminate();
    this.#clients.clear();
  }

  close(): Promise<void> {
    this.dropConnections();
    return this.#loopback.close();
  }

  #accept(socket: WebSocket): void {
    this.#clients.add(socket);
    socket.on('close', () => this.#clients.delete(socket));
    socket.on('message', (frame) => {
      const { action, params, echo } = JSON.parse(frame.toString());
      if (this.ignored.has(action)) return;
      const { retcode, data = null } = this.#handleAction(action, params);
      const wording = retcode === 0 ? '' : `could not do ${frame}`;
      socket.send(
        JSON.stringify({ status: retcode === 0 ? 'ok' : 'failed', retcode, data, bodyPattern: wording, echo }),
      );
    });
    socket.send(JSON.stringify({ post_type: 'meta_event', meta_event_type: 'lifecycle', sub_type: 'connect' }));
    this.onConnection?.();
  }

  #handleAction(action: string, params: Params): ActionResult {
    const toResult = (data: unknown): ActionResult => (data ? { retcode: 0, data } : { retcode: FAILURE_RETCODE });
    switch (action) {
      case 'get_status':
        return toResult({ online: this.online, good: true });
      case 'get_login_info':
        return toResult({ user_id: this.selfId, nickname: this.nickname });
      case 'get_friend_list':
        return toResult([...this.friends].map((user_id) => ({ user_id })));
      case 'get_msg':
        return toResult(this.#history.get(params.message_id ?? 0));
      case 'get_forward_msg':
        return toResult(this.forwards.get(params.id ?? ''));
      case 'get_group_member_info': {
        const role = this.roles.get(`${params.group_id} ${params.user_id}`);
        return toResult(role && { role });
      }
      case 'send_private_msg':
      case 'send_group_msg':
        return toResult(this.#send(action === 'send_group_msg', params));
      default:
        return { retcode: 1404 };
    }
  }

  #send(group: boolean, { user_id = 0, group_id = 0, message = '' }: Params): object | undefined {
    const segments = typeof message === 'string' ? [createTextSegment(message)] : message;
    const words = segments.map(({ data }) => data.text ?? '').join('');
    const reachable = group
      ? !this.muted.has(group_id)
      : this.friends.has(user_id) || this.roles.has(`${group_id} ${user_id}`);
    if (!this.online || !reachable || Buffer.byteLength(words) > MAX_MESSAGE_BYTES) return undefined;
    const { message_id } = this.message(this.selfId, segments, { group: group ? group_id : undefined });
    const active =
      typeof message === 'string' ? message.includes('[CQ:') : segments.some(({ type }) => type !== 'text');
    const sent = { to: group ? group_id : user_id, group, messageId: message_id, text: words, active };
    if (this.recording) this.sent.push(sent);
    this.onMessage?.(sent);
    return { message_id };
  }
}
