import { z } from 'zod';
import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { JsonSocket } from '../shared/json-socket.ts';
import { type Frame, frameSchema, Opcode } from './payloads.ts';

const READY_TIMEOUT_MS = 30_000;
const MAX_HEARTBEAT_INTERVAL_MS = 45_000;

const helloSchema = z.object({ heartbeat_interval: z.number().positive() });

/** The callbacks through which a connection reads and updates its session. */
export interface ConnectionListener {
  /** Returns the Identify or Resume frame. */
  getHandshakeFrame(): object;
  /** The sequence number that heartbeats report. */
  getSequence(): number | undefined;
  onDispatch(frame: Frame): void;
  /** Called when QQ accepts the handshake. */
  onReady(): void;
  onHeartbeatAck(): void;
  /** Called when QQ rejects the handshake. Returns the close reason. */
  onInvalidSession(): string;
}

/** One connection to QQ's gateway. Handles the handshake and heartbeats. */
export class QqGatewayConnection {
  /** Resolves with the close reason. */
  readonly ended: Promise<unknown>;
  readonly #socket: JsonSocket;
  readonly #clock: Clock;
  readonly #listener: ConnectionListener;
  #heartbeatIntervalMs = MAX_HEARTBEAT_INTERVAL_MS;
  #heartbeatAcknowledged = true;
  /** Cancels the active timer: first the handshake timeout, then the next heartbeat. */
  #cancelTimer: () => void;

  constructor(url: string, { clock, proxy }: AdapterEnvironment, signal: AbortSignal, listener: ConnectionListener) {
    this.#clock = clock;
    this.#listener = listener;
    const onFrame = (raw: unknown): void => {
      const frame = frameSchema.safeParse(raw).data;
      if (frame) this.#handleFrame(frame);
    };
    this.#socket = new JsonSocket(url, { peer: "QQ's gateway", proxy, signal, onFrame });
    this.#cancelTimer = clock.after(READY_TIMEOUT_MS, () =>
      this.#end("QQ's gateway did not accept the connection in time"),
    );
    this.ended = this.#socket.ended.finally(() => this.#cancelTimer());
  }

  #handleFrame(frame: Frame): void {
    switch (frame.op) {
      case Opcode.hello:
        this.#heartbeatIntervalMs = Math.min(
          helloSchema.safeParse(frame.d).data?.heartbeat_interval ?? Infinity,
          MAX_HEARTBEAT_INTERVAL_MS,
        );
        this.#socket.send(this.#listener.getHandshakeFrame());
        break;
      case Opcode.dispatch:
        this.#listener.onDispatch(frame);
        if (frame.t === 'READY' || frame.t === 'RESUMED') {
          this.#sendHeartbeat();
          this.#listener.onReady();
        }
        break;
      case Opcode.heartbeatAck:
        this.#heartbeatAcknowledged = true;
        this.#listener.onHeartbeatAck();
        break;
      case Opcode.reconnect:
        this.#end('QQ asked for a new connection');
        break;
      case Opcode.invalidSession:
        this.#end(this.#listener.onInvalidSession());
    }
  }

  #sendHeartbeat(): void {
    this.#heartbeatAcknowledged = false;
    this.#socket.send({ op: Opcode.heartbeat, d: this.#listener.getSequence() ?? null });
    this.#cancelTimer();
    this.#cancelTimer = this.#clock.after(this.#heartbeatIntervalMs, () =>
      this.#heartbeatAcknowledged ? this.#sendHeartbeat() : this.#end("QQ's gateway stopped answering heartbeats"),
    );
  }

  #end(reason: string): void {
    this.#socket.end(new FoyerError('qq_gateway', reason));
  }
}
