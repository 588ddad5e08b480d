import { BodyTooLargeError, readBoundedBody } from '../../core/common/bounded-body.ts';
import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { Log } from '../../core/common/log.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import type { InboundMessage } from '../../core/contracts/inbound.ts';
import type { InboundBuffer } from '../shared/inbound-buffer.ts';
import { RequestTimeoutError, runWithTimeout, TRANSFER_TIMEOUT_MS } from '../shared/timeouts.ts';
import type { WechatyIdMapper } from './ids.ts';
import type { WechatyConfig } from './platform.ts';
import { AWAITING_SCAN_STATUSES, type Bot, type Contact, type Puppet, type Sdk } from './sdk.ts';
import { translateMessage } from './translator.ts';

const REQUEST_TIMEOUT_MS = 30_000;
const STOP_TIMEOUT_MS = 5000;
/** After login, puppet errors can contain contact ids and message text, so Foyer logs this advice instead. */
const VERBOSE_LOG_ADVICE = 'start with WECHATY_LOG=verbose to see why';

/** State and dependencies shared by consecutive sessions. */
export interface SessionDependencies {
  clock: Clock;
  log: Log;
  sdk: Sdk;
  config: WechatyConfig;
  idMapper: WechatyIdMapper;
  /** A puppet never redelivers, so messages not yet stored at logout stay in this buffer. */
  buffer: InboundBuffer;
}

/** One run of the puppet, from its QR code to its logout. */
export class WechatySession {
  /** The bot's own contact, while logged in. */
  self: Contact | undefined;
  readonly #dependencies: SessionDependencies;
  readonly #puppet: Puppet;
  readonly #bot: Bot;
  #pendingStart: Promise<unknown> = Promise.resolve();
  #phase: 'starting' | 'started' | 'closed' = 'starting';
  #hasLoggedIn = false;

  constructor(dependencies: SessionDependencies, host: AdapterHost) {
    const { sdk, config, idMapper, buffer, log } = dependencies;
    this.#dependencies = dependencies;
    this.#puppet = new sdk.Puppet({ ...config.puppet_options });
    this.#bot = sdk.build({ puppet: this.#puppet, name: config.session_file });
    this.#bot.on('login', (self) => {
      this.self = self;
      this.#hasLoggedIn = true;
      idMapper.detectTemporaryIds(self.id);
      host.alive();
    });
    this.#bot.on('error', (error) => {
      if (this.#phase === 'closed') return;
      if (this.#hasLoggedIn) log.warn(`the puppet reported an error: ${VERBOSE_LOG_ADVICE}`);
      // Wechaty's `start` resolves even when the puppet's has failed.
      else if (this.#phase === 'starting') host.failed(new Error(`The puppet did not start: ${error.message}`));
      else log.warn({ error }, 'the puppet reported an error');
    });
    this.#puppet.on('logout', () => {
      this.self = undefined;
      host.failed(new FoyerError('wechaty_logged_out', 'WeChat logged the account out: scan the QR code in the log'));
    });
    this.#puppet.on('scan', ({ qrcode, status }) => {
      if (qrcode && AWAITING_SCAN_STATUSES.includes(status)) this.#showQrCode(qrcode);
    });
    // Wechaty's own event comes after look-ups, which can reorder a chat's messages.
    this.#puppet.on('message', ({ messageId }) => {
      if (this.#phase !== 'closed') this.#bufferMessage(messageId, host.mentionOnly);
    });
    buffer.open(host);
  }

  /** Resolves once the puppet has started, which can be long before the QR code is scanned. */
  async start(): Promise<void> {
    this.#pendingStart = this.#bot.start();
    await this.#pendingStart;
    if (this.#phase === 'starting') this.#phase = 'started';
  }

  async close(): Promise<void> {
    const { buffer, clock, log } = this.#dependencies;
    const wasStarting = this.#phase === 'starting';
    this.#phase = 'closed';
    const stored = buffer.close();
    const stopped = Promise.allSettled([this.#pendingStart, stored])
      .then(() => this.#bot.stop())
      .catch(() => log.warn(`the puppet did not stop cleanly: ${VERBOSE_LOG_ADVICE}`));
    // Wechaty cannot abort `start`, so a puppet that is still starting is stopped in the background.
    await waitWithTimeout(clock, STOP_TIMEOUT_MS, wasStarting ? stored : stopped);
  }

  async send(chatId: string, text: string, mentionIds?: string[]): Promise<void> {
    const sendText = () => this.#puppet.messageSendText(chatId, text, mentionIds);
    await this.#callPuppet('send a message', REQUEST_TIMEOUT_MS, sendText);
  }

  async download(messageId: string, maxBytes: number, signal: AbortSignal): Promise<Uint8Array> {
    const open = async () => (await this.#puppet.messageFile(messageId)).toStream();
    const stream = await this.#callPuppet('download a file', TRANSFER_TIMEOUT_MS, open, signal);
    const read = (): Promise<Buffer> => readBoundedBody(stream, maxBytes);
    return this.#callPuppet('download a file', TRANSFER_TIMEOUT_MS, read, signal).finally(() => stream.destroy());
  }

  #bufferMessage(messageId: string, mentionOnly: boolean): void {
    const { buffer, log } = this.#dependencies;
    try {
      buffer.add({ message: this.#fetchMessage(messageId, mentionOnly) });
    } catch (error) {
      // The session continues: a new login would need a QR code scan and would not recover the message.
      log.error({ error }, 'a WeChat message is lost');
    }
  }

  #fetchMessage(id: string, mentionOnly: boolean): Promise<InboundMessage | undefined> {
    return this.#callPuppet('fetch a message', REQUEST_TIMEOUT_MS, async () => {
      const message = await this.#bot.Message.find({ id });
      if (!message) throw new Error('not found');
      return translateMessage(message, this.#bot.currentUser, this.#dependencies.idMapper, mentionOnly);
    }).catch((error: unknown) => {
      this.#dependencies.log.error({ error }, 'a WeChat message could not be read, and is skipped');
      return undefined;
    });
  }

  /** Puppets support neither abort signals nor timeouts, so `call` is abandoned rather than cancelled. */
  async #callPuppet<T>(action: string, timeoutMs: number, call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await runWithTimeout(this.#dependencies.clock, timeoutMs, call, signal);
    } catch (error) {
      if (error instanceof BodyTooLargeError) throw error;
      const cause = error instanceof RequestTimeoutError ? error.message : VERBOSE_LOG_ADVICE;
      const reason = signal?.aborted ? 'the turn was stopped' : cause;
      throw new FoyerError('wechaty_failed', `The puppet did not ${action}: ${reason}`);
    }
  }

  #showQrCode(content: string): void {
    const { sdk, log } = this.#dependencies;
    const imageUrl = `https://wechaty.js.org/qrcode/${encodeURIComponent(content)}`;
    log.warn({ qr_code: content, picture: imageUrl }, 'scan this QR code with WeChat to log the account in');
    // Without a TTY, the drawing would corrupt the JSON log.
    if (!process.stderr.isTTY) return;
    sdk.renderQrCode(content).then(
      (drawing) => process.stderr.write(`${drawing}\n`),
      (error: unknown) => log.warn({ error }, 'could not draw the QR code'),
    );
  }
}
