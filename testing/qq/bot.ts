import { createPrivateKey, type KeyObject, sign } from 'node:crypto';
import type { Clock } from '../../core/common/clock.ts';
import { QqGateway } from './gateway.ts';

const TOKEN_LIFETIME_MS = 7_200_000;
/** The current token is reissued until this much of its lifetime remains. */
const TOKEN_OVERLAP_MS = 60_000;
const MAX_CONTENT_LENGTH = 2000;

export interface QqEvent {
  t: string;
  d: { id: string; group_openid?: string; author: Record<string, unknown>; [field: string]: unknown };
}

export interface SendBody {
  content?: string;
  msg_type?: number;
  msg_id?: string;
  msg_seq?: number;
}

export interface QqSent extends SendBody {
  content: string;
  /** The user's or the group's openid. */
  to: string;
}

export interface QqAnswer {
  status: number;
  /** A string is sent as it is, and anything else as JSON. */
  body: object | string;
  headers?: Record<string, string>;
}

/** `reset` drops the connection before the message is accepted, and `lose-answer` after. */
export type QqFault = QqAnswer | 'reset' | 'lose-answer';

export const createErrorResponse = (code: number, message: string, status = 400): QqAnswer => ({
  status,
  body: { code, err_code: code, message },
});

/** One app on the loopback QQ. It allows only replies, within their window and count. */
export class QqBot {
  readonly appId: string;
  readonly secret: string;
  readonly name = 'FoyerBot';
  readonly gateway = new QqGateway();
  readonly sent: QqSent[] = [];
  /** Every token issued, oldest first. */
  readonly tokens: { value: string; expiresAt: number }[] = [];
  /** Each send consumes one entry. `undefined` lets that send succeed. */
  readonly faults: (QqFault | undefined)[] = [];
  readonly limits = { users: { replies: 4, windowMs: 3_600_000 }, groups: { replies: 5, windowMs: 300_000 } };
  /** What counts as a link to a domain that is not registered. */
  links = /[a-z\d]\.(?:com|org|net|cn|example)\b/i;
  /** Replaces `sent`, for benchmarks. */
  onMessage: ((message: QqSent) => void) | undefined;
  readonly #clock: Clock;
  readonly #key: KeyObject;
  readonly #inbound = new Map<string, { chat: string; at: number; replies: number; sequences: Set<number> }>();
  #messageCount = 0;

  constructor(appId: string, secret: string, clock: Clock) {
    this.appId = appId;
    this.secret = secret;
    this.#clock = clock;
    const seed = Buffer.from(secret.repeat(32).slice(0, 32));
    this.#key = createPrivateKey({ key: seed, format: 'raw-private', asymmetricKeyType: 'ed25519' });
  }

  /** A message from `user`, not yet delivered. `fields` is merged into its `d`. */
  message(
    user: string,
    content: string,
    { group, ...fields }: Partial<QqEvent['d']> & { group?: string } = {},
  ): QqEvent {
    const common = { id: `ROBOT1.0_${++this.#messageCount}.x!`, timestamp: new Date(this.#clock.now()).toISOString() };
    return group
      ? {
          t: 'GROUP_AT_MESSAGE_CREATE',
          d: { ...common, group_openid: group, author: { member_openid: user }, content: ` ${content}`, ...fields },
        }
      : { t: 'C2C_MESSAGE_CREATE', d: { ...common, author: { user_openid: user }, content, ...fields } };
  }

  /** Delivers a new message by WebSocket. */
  say(...message: Parameters<QqBot['message']>): QqEvent {
    const event = this.message(...message);
    this.dispatch(event);
    return event;
  }

  dispatch(event: QqEvent): void {
    this.#allowReplies(event);
    this.gateway.dispatch(event.t, event.d);
  }

  /** The signed request that delivers the event to a webhook. */
  callback(
    event: QqEvent,
    signedAt: number = this.#clock.now(),
  ): { method: 'POST'; headers: Record<string, string>; body: string } {
    this.#allowReplies(event);
    const body = JSON.stringify({ op: 0, id: `${event.t}:${event.d.id}`, ...event });
    const timestamp = String(Math.floor(signedAt / 1000));
    const headers = {
      'content-type': 'application/json',
      'x-bot-appid': this.appId,
      'x-signature-timestamp': timestamp,
      'x-signature-ed25519': sign(null, Buffer.from(timestamp + body), this.#key).toString('hex'),
    };
    return { method: 'POST', headers, body };
  }

  textsTo(openid: string): string[] {
    return this.sent.filter(({ to }) => to === openid).map(({ content }) => content);
  }

  issueToken(): { access_token: string; expires_in: string } {
    const now = this.#clock.now();
    let token = this.tokens.at(-1);
    if (!token || token.expiresAt - now <= TOKEN_OVERLAP_MS) {
      token = { value: `CANARY-access-${this.appId}-${this.tokens.length}`, expiresAt: now + TOKEN_LIFETIME_MS };
      this.tokens.push(token);
    }
    return { access_token: token.value, expires_in: String(Math.floor((token.expiresAt - now) / 1000)) };
  }

  revokeTokens(): void {
    for (const token of this.tokens) token.expiresAt = 0;
  }

  accepts(authorization: string | undefined): boolean {
    return this.tokens.some(
      ({ value, expiresAt }) => authorization === `QQBot ${value}` && this.#clock.now() < expiresAt,
    );
  }

  /** Validates a send. A rejected link consumes the `msg_seq`, which is the stricter assumption. */
  take(kind: 'users' | 'groups', to: string, body: SendBody): QqAnswer {
    const { content, msg_type, msg_id, msg_seq = 1 } = body;
    if (!content || msg_type !== 0) return createErrorResponse(40034006, 'not a text message');
    if (content.length > MAX_CONTENT_LENGTH) return createErrorResponse(40054007, 'too long');
    if (!msg_id) return createErrorResponse(40034102, 'unprompted messages are not allowed');
    const inbound = this.#inbound.get(msg_id);
    if (inbound?.chat !== `${kind}/${to}`) return createErrorResponse(40034024, 'msg_id is not of this chat');
    if (inbound.sequences.has(msg_seq)) return createErrorResponse(40054005, 'duplicate');
    if (this.#clock.now() - inbound.at > this.limits[kind].windowMs)
      return createErrorResponse(40034005, 'msg_id has expired');
    if (inbound.replies >= this.limits[kind].replies) return createErrorResponse(40034128, 'too many replies');
    inbound.sequences.add(msg_seq);
    if (this.links.test(content)) return createErrorResponse(40054010, `links are not allowed: ${content}`);
    inbound.replies++;
    const message = { ...body, content, to };
    if (this.onMessage) this.onMessage(message);
    else this.sent.push(message);
    return { status: 200, body: { id: `out-${++this.#messageCount}` } };
  }

  #allowReplies({ d }: QqEvent): void {
    const chat = d.group_openid ? `groups/${d.group_openid}` : `users/${d.author.user_openid}`;
    if (!this.#inbound.has(d.id))
      this.#inbound.set(d.id, { chat, at: this.#clock.now(), replies: 0, sequences: new Set() });
  }
}
