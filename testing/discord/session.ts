import { randomUUID } from 'node:crypto';
import type { WebSocket } from 'ws';

const MAX_REPLAY_FRAMES = 10_000;

/** A gateway session. It outlives a dropped socket, and replays what was missed when it is resumed. */
export class Session {
  readonly id = randomUUID();
  readonly intents: number;
  readonly shardCount: number;
  socket: WebSocket;
  #sequence = 0;
  readonly #frames = new Map<number, string>();

  constructor(socket: WebSocket, intents: number, shardCount: number) {
    this.shardCount = shardCount;
    this.socket = socket;
    this.intents = intents;
  }

  dispatch(t: string, d: object): void {
    const s = ++this.#sequence;
    const frame = JSON.stringify({ op: 0, t, s, d });
    this.#frames.set(s, frame).delete(s - MAX_REPLAY_FRAMES);
    if (this.socket.readyState === this.socket.OPEN) this.socket.send(frame);
  }

  /** False when too much was missed. */
  resume(socket: WebSocket, lastSequence: number): boolean {
    if (this.#sequence - lastSequence > MAX_REPLAY_FRAMES) return false;
    this.socket = socket;
    for (const [s, frame] of this.#frames) if (s > lastSequence) socket.send(frame);
    this.dispatch('RESUMED', {});
    return true;
  }
}
