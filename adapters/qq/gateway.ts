import { z } from 'zod';
import { getMonotonicTime } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { InboundBuffer } from '../shared/inbound-buffer.ts';
import { SocketClosedError } from '../shared/json-socket.ts';
import { MIN_STABLE_CONNECTION_MS } from '../shared/timeouts.ts';
import type { QqApiClient } from './api-client.ts';
import { QqGatewayConnection } from './gateway-connection.ts';
import { type Frame, Opcode } from './payloads.ts';
import type { QqTranslator } from './translator.ts';

const GROUP_AND_DIRECT_MESSAGES_INTENT = 1 << 25;

const INVALID_TOKEN_CLOSE_CODE = 4004;
const isSessionEndingCode = (code: number): boolean => code === 4006 || code === 4007 || code >= 4900;
const CLOSE_CODE_ADVICE: Readonly<Record<number, string>> = {
  [INVALID_TOKEN_CLOSE_CODE]: 'QQ refused the access token. If this goes on, check app_id and app_secret',
  4014: 'The bot may not receive group and direct messages. Turn them on in its settings',
  4914: 'The bot is not published, or was taken down, and may use only the sandbox',
  4915: 'Tencent has banned the bot',
};

const gatewaySchema = z.object({ url: z.url({ protocol: /^wss?$/ }) });
const readySchema = z.object({ session_id: z.string() });

interface Session {
  id: string;
  /** The sequence number reported to QQ, which replays every later event on resume. */
  storedSequence: number;
}

/** Receives by WebSocket. The session outlives a connection, and the next one resumes it. */
export class QqGateway {
  readonly #api: QqApiClient;
  readonly #translator: QqTranslator;
  readonly #environment: AdapterEnvironment;
  readonly #buffer: InboundBuffer;
  #session: Session | undefined;

  constructor(api: QqApiClient, translator: QqTranslator, environment: AdapterEnvironment) {
    this.#translator = translator;
    this.#api = api;
    this.#environment = environment;
    this.#buffer = new InboundBuffer(environment);
  }

  /** Resolves once connected. Runs until `signal` aborts or it reports a failure to `host`. */
  start(host: AdapterHost, signal: AbortSignal): Promise<void> {
    this.#buffer.open(host);
    return new Promise((resolve, reject) => {
      let fail: (error: unknown) => void = reject;
      const onReady = (): void => {
        fail = (error) => signal.aborted || host.failed(error);
        resolve();
      };
      this.#runConnectionLoop(host, signal, onReady).catch((error: unknown) => fail(error));
    });
  }

  /** Call after aborting the signal. Stores buffered events without further retries. */
  stop(): Promise<void> {
    return this.#buffer.close();
  }

  async #runConnectionLoop(host: AdapterHost, signal: AbortSignal, onReady: () => void): Promise<never> {
    const { clock } = this.#environment;
    for (;;) {
      const response = await this.#api.call('/gateway', { purpose: 'return the gateway URL', signal });
      const url = gatewaySchema.safeParse(response).data?.url;
      if (!url) throw new FoyerError('qq_no_gateway', 'QQ named no WebSocket gateway. Set webhook = true');
      const openedAt = getMonotonicTime(clock);
      const reason = await this.#runConnection(url, host, signal, onReady);
      if (signal.aborted || getMonotonicTime(clock) - openedAt < MIN_STABLE_CONNECTION_MS) throw reason;
    }
  }

  /** Runs one connection, and resolves with its close reason. */
  async #runConnection(url: string, host: AdapterHost, signal: AbortSignal, onReady: () => void): Promise<unknown> {
    const token = await this.#api.tokenProvider.getToken();
    const connection = new QqGatewayConnection(url, this.#environment, signal, {
      getHandshakeFrame: () => this.#createHandshakeFrame(`QQBot ${token}`),
      getSequence: () => this.#session?.storedSequence,
      onDispatch: (frame) => this.#handleDispatch(frame),
      onReady,
      onHeartbeatAck: () => host.alive(),
      onInvalidSession: () =>
        this.#discardSession()
          ? 'QQ ended the session'
          : 'QQ refused the session. Check that the bot may receive messages',
    });
    return this.#handleClose(await connection.ended, token);
  }

  #createHandshakeFrame(token: string): object {
    const session = this.#session;
    return session
      ? { op: Opcode.resume, d: { token, session_id: session.id, seq: session.storedSequence } }
      : { op: Opcode.identify, d: { token, intents: GROUP_AND_DIRECT_MESSAGES_INTENT, shard: [0, 1] } };
  }

  #handleDispatch(frame: Frame): void {
    const sequence = frame.s ?? 0;
    if (frame.t === 'READY') this.#session = { id: readySchema.parse(frame.d).session_id, storedSequence: sequence };
    const session = this.#session;
    this.#buffer.add({
      message: this.#translator.translate(frame),
      onStored() {
        if (session) session.storedSequence = Math.max(session.storedSequence, sequence);
      },
    });
  }

  /** Invalidates the token or session as the close code requires, and returns an error with advice for the operator. */
  #handleClose(reason: unknown, token: string): unknown {
    const code = reason instanceof SocketClosedError ? (reason.closeCode ?? 0) : 0;
    if (code === INVALID_TOKEN_CLOSE_CODE) this.#api.tokenProvider.invalidate(token);
    if (isSessionEndingCode(code)) this.#discardSession();
    const advice = CLOSE_CODE_ADVICE[code];
    return advice ? new FoyerError('qq_gateway', advice, { cause: reason }) : reason;
  }

  /** Returns whether a session existed. */
  #discardSession(): boolean {
    if (!this.#session) return false;
    this.#session = undefined;
    this.#environment.log.warn(
      'the session with QQ cannot be resumed: messages sent before the next session starts are lost',
    );
    return true;
  }
}
