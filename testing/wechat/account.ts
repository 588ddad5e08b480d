import { randomBytes } from 'node:crypto';
import type { Clock } from '../../core/common/clock.ts';
import { describeError } from '../../core/common/errors.ts';
import type { Toml } from '../temp-deployment.ts';
import { computeSignature, decrypt, encrypt, type Fields, fromXml, toXml } from './wire.ts';

export const MAX_TEXT_BYTES = 2047;
const MESSAGE_REPLY_QUOTA = { left: 5, lastsMs: 48 * 3_600_000 };
const FOLLOW_REPLY_QUOTA = { left: 3, lastsMs: 60_000 };
const MAX_ATTEMPTS = 3;
const ATTEMPT_TIMEOUT_MS = 5000;

export interface AccountOptions {
  /** False: the customer-service and media APIs answer 48001. */
  verified?: boolean;
  plaintext?: boolean;
}

/** A callback as it goes over the wire. */
export interface SignedCallback {
  query: Record<string, string>;
  body: string;
}

export interface DisplayedMessage {
  openId: string;
  text: string;
  by: 'api' | 'response';
}

/** One Official Account: its keys, its followers' chats and their reply quotas. */
export class WechatAccount {
  readonly appId = `wx${randomBytes(8).toString('hex')}`;
  readonly secret = randomBytes(16).toString('hex');
  readonly token = randomBytes(12).toString('hex');
  readonly aesKey = randomBytes(22).toString('hex').slice(0, 43);
  readonly originalId = 'gh_0123456789ab';
  verified: boolean;
  /** The callback target: a URL, or a handler in this process. */
  callback: string | ((request: Request) => Promise<Response>) = 'http://127.0.0.1:1';
  /** What followers have been shown, oldest first. */
  readonly shown: DisplayedMessage[] = [];
  onShown: (shown: DisplayedMessage) => void = (shown) => void this.shown.push(shown);
  /** Pictures by media id. */
  readonly media = new Map<string, Buffer>();
  /** Failures injected into the next sends: an error code, or a connection reset. */
  readonly faults: (number | 'reset')[] = [];
  /** The error code of each send to a follower that was refused. */
  readonly refusals: number[] = [];
  /** How many callbacks are waiting for their response. */
  open = 0;
  readonly #apiUrl: string;
  readonly #clock: Clock;
  readonly #plaintext: boolean;
  readonly #quotas = new Map<string, { left: number; until: number }>();
  /** Above 2 ** 53, so that consecutive ids collide if parsed as numbers. */
  #lastId = 7_000_000_000_000_000_000n;
  #nonce = 1000;

  constructor(apiUrl: string, clock: Clock, { verified = true, plaintext = false }: AccountOptions) {
    this.#apiUrl = apiUrl;
    this.#clock = clock;
    this.verified = verified;
    this.#plaintext = plaintext;
  }

  /** Its `[channels.<name>]` table. */
  get config(): Toml {
    const mode = this.#plaintext ? { plaintext: true } : { encoding_aes_key: this.aesKey };
    const { appId: app_id, secret: app_secret, token } = this;
    return { type: 'wechat', api_url: this.#apiUrl, app_id, app_secret, token, ...mode };
  }

  get seconds(): number {
    return Math.floor(this.#clock.now() / 1000);
  }

  textsTo(openId: string): string[] {
    return this.shown.filter((message) => message.openId === openId).map(({ text }) => text);
  }

  /** A follower's message or event, not yet sent. It replaces their reply quota. */
  compose(openId: string, content: string | Fields): string {
    const fields = typeof content === 'string' ? { MsgType: 'text', Content: content } : content;
    const isEvent = fields.MsgType === 'event';
    const { left, lastsMs } = isEvent ? FOLLOW_REPLY_QUOTA : MESSAGE_REPLY_QUOTA;
    this.#quotas.set(openId, { left, until: this.#clock.now() + lastsMs });
    const xml = toXml({ ToUserName: this.originalId, FromUserName: openId, CreateTime: this.seconds, ...fields });
    return isEvent ? xml : `${xml.slice(0, -'</xml>'.length)}<MsgId>${++this.#lastId}</MsgId></xml>`;
  }

  /** The options produce an invalid callback. */
  sign(xml: string, { seconds = this.seconds, token = this.token, appId = this.appId } = {}): SignedCallback {
    const [timestamp, nonce] = [String(seconds), String(++this.#nonce)];
    const query = { signature: computeSignature(token, timestamp, nonce), timestamp, nonce };
    if (this.#plaintext) return { query, body: xml };
    const Encrypt = encrypt(this.aesKey, xml, appId);
    return {
      query: { ...query, encrypt_type: 'aes', msg_signature: computeSignature(token, timestamp, nonce, Encrypt) },
      body: toXml({ ToUserName: this.originalId, Encrypt }),
    };
  }

  /** One request, as it is. Without a body, it is the handshake's GET. */
  request({ query, body }: { query: SignedCallback['query']; body?: string }, signal?: AbortSignal): Promise<Response> {
    const { callback } = this;
    const url = `${typeof callback === 'string' ? callback : 'http://127.0.0.1/'}?${new URLSearchParams(query)}`;
    const init = { method: body === undefined ? 'GET' : 'POST', headers: { 'content-type': 'text/xml' }, body, signal };
    return typeof callback === 'string' ? fetch(url, init) : callback(new Request(url, init));
  }

  say(openId: string, content: string | Fields): Promise<number> {
    return this.deliver(this.sign(this.compose(openId, content)));
  }

  /** Makes up to three five-second attempts, records any reply, and returns the attempt count. Throws if all fail. */
  async deliver(signed: SignedCallback): Promise<number> {
    const failures: string[] = [];
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const body = await this.#attemptCallback(signed).catch(
        (error: unknown) => void failures.push(describeError(error)),
      );
      if (body === undefined) continue;
      if (body !== 'success' && body !== '') this.#displayPassiveReply(body);
      return attempt;
    }
    throw new Error(`The follower was told that the account is unavailable: ${failures.join(', ')}`);
  }

  /** The customer-service API. Returns its error code. */
  send(openId: string, text: string): number | 'reset' {
    if (!this.verified) return 48001;
    const quota = this.#quotas.get(openId);
    if (!quota) return 40003;
    const getCodeIf = (code: number, condition: boolean): number | undefined => (condition ? code : undefined);
    const fault =
      this.faults.shift() ??
      getCodeIf(44004, text === '') ??
      getCodeIf(45002, Buffer.byteLength(text) > MAX_TEXT_BYTES) ??
      getCodeIf(45015, this.#clock.now() > quota.until) ??
      getCodeIf(45047, quota.left === 0);
    if (typeof fault === 'number') this.refusals.push(fault);
    if (fault) return fault;
    quota.left--;
    this.onShown({ openId, text, by: 'api' });
    return 0;
  }

  async #attemptCallback(signed: SignedCallback): Promise<string> {
    const controller = new AbortController();
    const cancel = this.#clock.after(ATTEMPT_TIMEOUT_MS, () => controller.abort());
    this.open++;
    try {
      const response = await this.request(signed, controller.signal);
      const body = await response.text();
      controller.signal.throwIfAborted();
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      return body;
    } finally {
      this.open--;
      cancel();
    }
  }

  #displayPassiveReply(body: string): void {
    let reply = fromXml(body);
    if (!this.#plaintext) {
      const { Encrypt = '', MsgSignature, TimeStamp = '', Nonce = '' } = reply;
      if (MsgSignature !== computeSignature(this.token, TimeStamp, Nonce, Encrypt))
        throw new Error('The reply is wrongly signed');
      const { xml, appId } = decrypt(this.aesKey, Encrypt);
      if (appId !== this.appId) throw new Error('The reply is for another AppID');
      reply = fromXml(xml);
    }
    const { ToUserName: openId = '', FromUserName, MsgType, Content: text = '' } = reply;
    if (FromUserName !== this.originalId || MsgType !== 'text') throw new Error('The reply is wrongly addressed');
    if (Buffer.byteLength(text) > MAX_TEXT_BYTES) throw new Error('The reply is too long');
    this.onShown({ openId, text, by: 'response' });
  }
}
