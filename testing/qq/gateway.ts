import type { WebSocket } from 'ws';

const GROUP_AND_DIRECT_MESSAGES = 1 << 25;

/** A frame from the bot. */
export interface BotFrame {
  op: number;
  d: { token?: string; intents?: number; session_id?: string; seq?: number } | number | null;
}

/** One bot's WebSocket session. Events are numbered and kept, so that a resume can replay them. */
export class QqGateway {
  /** What the bot has sent, oldest first. */
  readonly frames: BotFrame[] = [];
  answersHeartbeats = true;
  #socket: WebSocket | undefined;
  #session: { id: string; events: string[] } | undefined;
  #sessionCount = 0;
  /** Called each time that a connection starts to receive events. */
  onReady: (() => void) | undefined;

  get connected(): boolean {
    return this.#socket !== undefined;
  }

  /** `isValid` validates an `Authorization` value. */
  accept(socket: WebSocket, isValid: (authorization: string | undefined) => boolean): void {
    socket.on('error', () => {});
    socket.on('close', () => {
      if (this.#socket === socket) this.#socket = undefined;
    });
    socket.on('message', (data) => {
      const frame: BotFrame = JSON.parse(data.toString());
      this.frames.push(frame);
      const fields = typeof frame.d === 'object' ? frame.d : undefined;
      if (frame.op === 1) {
        if (this.answersHeartbeats) socket.send('{"op":11}');
      } else if (!isValid(fields?.token)) socket.close(4004);
      else if (frame.op === 6) this.#resume(socket, fields?.session_id, fields?.seq ?? 0);
      else if (frame.op !== 2) socket.close(4001);
      else if ((fields?.intents ?? 0) & GROUP_AND_DIRECT_MESSAGES) this.#identify(socket);
      else socket.close(4013);
    });
    socket.send(JSON.stringify({ op: 10, d: { heartbeat_interval: 41_250 } }));
  }

  /** Without a session, the event is lost. */
  dispatch(t: string, d: unknown): void {
    if (!this.#session) return;
    const frame = JSON.stringify({ op: 0, s: this.#session.events.length + 1, t, d });
    this.#session.events.push(frame);
    this.#socket?.send(frame);
  }

  /** Sends op 7. */
  askToReconnect(): void {
    this.#socket?.send('{"op":7}');
    this.#socket = undefined;
  }

  /** Closes the connection with `code`, or terminates it. */
  drop(code?: number): void {
    if (code) this.#socket?.close(code);
    else this.#socket?.terminate();
    this.#socket = undefined;
  }

  /** The next resume is answered with op 9. */
  forgetSession(): void {
    this.#session = undefined;
  }

  #identify(socket: WebSocket): void {
    this.#session = { id: `session-${++this.#sessionCount}`, events: [] };
    this.#socket = socket;
    this.dispatch('READY', { version: 1, session_id: this.#session.id, shard: [0, 1] });
    this.onReady?.();
  }

  #resume(socket: WebSocket, id: string | undefined, after: number): void {
    const session = this.#session;
    if (!session || session.id !== id) {
      socket.send('{"op":9,"d":false}');
      return;
    }
    this.#socket = socket;
    for (const frame of session.events.slice(after)) socket.send(frame);
    this.dispatch('RESUMED', '');
    this.onReady?.();
  }
}
