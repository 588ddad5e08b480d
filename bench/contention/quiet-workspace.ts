import { once } from 'node:events';
import { MessageChannel, Worker } from 'node:worker_threads';
import { createRange } from '../load.ts';

/** They take turns, so that no chat reaches Telegram's limit of one send per second. */
export const QUIET_USER_IDS = createRange(20).map((index) => 100 + index);

export interface QuietOptions {
  intervalMs: number;
  /** Attaches a small HTML file to each message, so that it needs a parser. */
  attachFiles?: boolean;
}

export interface QuietEndpoints {
  telegramUrl: string;
  botToken: string;
  modelUrl: string;
}

export type QuietRequest =
  | { type: 'start' }
  | { type: 'stop'; awaitReplies: boolean }
  | { type: 'send'; userIds: number[]; text: string }
  | { type: 'count'; userIds: number[] };

export interface QuietSample {
  /** For an unanswered message, the time until the sample ended. */
  waitsMs: number[];
  lostCount: number;
}

/** The main thread's handle on `quiet-worker.ts`. */
export class QuietWorkspace {
  readonly endpoints: QuietEndpoints;
  readonly #worker: Worker;

  private constructor(worker: Worker, endpoints: QuietEndpoints) {
    this.#worker = worker;
    this.endpoints = endpoints;
  }

  static async start(options: QuietOptions): Promise<QuietWorkspace> {
    const worker = new Worker(new URL('./quiet-worker.ts', import.meta.url), { workerData: options });
    const [endpoints] = await once(worker, 'message');
    return new QuietWorkspace(worker, endpoints);
  }

  startChatting(): Promise<void> {
    return this.#sendRequest({ type: 'start' });
  }

  stopChatting(awaitReplies: boolean): Promise<QuietSample> {
    return this.#sendRequest({ type: 'stop', awaitReplies });
  }

  /** Sends `text` to the quiet workspace's bot from users of another workspace. */
  sendFromUsers(userIds: number[], text: string): Promise<void> {
    return this.#sendRequest({ type: 'send', userIds, text });
  }

  countAnsweredUsers(userIds: number[]): Promise<number> {
    return this.#sendRequest({ type: 'count', userIds });
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }

  async #sendRequest<T>(request: QuietRequest): Promise<T> {
    const { port1, port2 } = new MessageChannel();
    this.#worker.postMessage({ request, port: port2 }, [port2]);
    const [response] = await once(port1, 'message');
    port1.close();
    return response;
  }
}
