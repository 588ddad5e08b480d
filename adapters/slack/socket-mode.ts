import { z } from 'zod';
import { type Clock, getMonotonicTime } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { ProxySettings } from '../../core/common/proxy.ts';
import { type Rate, RateLimiter } from '../../core/common/rate-limiter.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import { JsonSocket } from '../shared/json-socket.ts';
import { MIN_STABLE_CONNECTION_MS, runWithTimeout } from '../shared/timeouts.ts';
import type { SlackApiClient } from './api-client.ts';
import type { SlackBackfill } from './backfill.ts';
import type { SlackUpdateHandler } from './update-handler.ts';

const HELLO_TIMEOUT_MS = 30_000;
const PING_INTERVAL_MS = 15_000;
/** How long a replaced socket stays open if Slack does not close it. */
const OVERLAP_TIMEOUT_MS = 30_000;
/** Slack allows an app ten connections. */
const REFRESH_RATE: Rate = { key: 'refresh', count: 5, perMs: 60_000 };
const REFRESH_REASONS: readonly unknown[] = ['warning', 'refresh_requested'];

const frameSchema = z.object({
  type: z.string(),
  reason: z.string().optional(),
  envelope_id: z.string().optional(),
  payload: z.unknown().optional(),
});

interface SocketModeDependencies {
  /** Authenticated with `app_token`. */
  appApi: SlackApiClient;
  proxy: ProxySettings | undefined;
  updateHandler: SlackUpdateHandler;
  backfill: SlackBackfill;
  clock: Clock;
  signal: AbortSignal;
  onFailure(error: unknown): void;
}

/**
 * Receives by Socket Mode until `signal` aborts. The SDK's client is not used: it overlaps sockets during a refresh only
 * with `autoReconnectEnabled`, which turns a failed reconnection into an unhandled rejection.
 */
export class SlackSocketMode {
  readonly #dependencies: SocketModeDependencies;
  readonly #refreshLimiter: RateLimiter;

  constructor(dependencies: SocketModeDependencies) {
    this.#dependencies = dependencies;
    this.#refreshLimiter = new RateLimiter(dependencies.clock);
  }

  /** Resolves once Slack has sent `hello`. */
  async connect(): Promise<void> {
    const { appApi, proxy, updateHandler, clock, signal, onFailure } = this.#dependencies;
    const { url = '' } = await appApi.apps.connections.open();
    const hello = Promise.withResolvers<void>();
    const refreshRequest = Promise.withResolvers<true>();
    const socket = new JsonSocket(url, {
      peer: 'Slack',
      proxy,
      signal,
      pingIntervalMs: PING_INTERVAL_MS,
      onFrame(json) {
        const { type, reason, envelope_id, payload } = frameSchema.safeParse(json).data ?? {};
        if (type === 'hello') hello.resolve();
        else if (type === 'disconnect' && REFRESH_REASONS.includes(reason)) refreshRequest.resolve(true);
        else if (type === 'disconnect') socket.end(reason);
        else if (envelope_id) {
          // If the acknowledgement is lost, Slack redelivers the event and core deduplicates it.
          void updateHandler
            .store(payload)
            .then((response) => response && socket.send({ envelope_id, payload: response }));
        }
      },
    });
    try {
      await runWithTimeout(clock, HELLO_TIMEOUT_MS, () =>
        Promise.race([hello.promise, socket.ended.then((reason) => Promise.reject(reason))]),
      );
    } catch (cause) {
      socket.end(cause);
      throw createConnectionError('did not open', cause);
    }
    this.#replaceSocket(socket, refreshRequest.promise).catch(onFailure);
  }

  /** Waits for a refresh request or the end of `socket`, and connects again. */
  async #replaceSocket(socket: JsonSocket, refreshRequest: Promise<true>): Promise<void> {
    const { backfill, clock, signal } = this.#dependencies;
    const openedAt = getMonotonicTime(clock);
    const isRefresh = await Promise.race([refreshRequest, socket.ended.then(() => false)]);
    if (signal.aborted) return;
    if (isRefresh) {
      if (this.#refreshLimiter.tryAcquire(REFRESH_RATE.key, [REFRESH_RATE]))
        throw createConnectionError('was refreshed too often');
      await this.connect();
      await waitWithTimeout(clock, OVERLAP_TIMEOUT_MS, socket.ended);
      return socket.end(undefined);
    }
    if (getMonotonicTime(clock) - openedAt < MIN_STABLE_CONNECTION_MS) throw createConnectionError('was closed');
    await backfill.markGaps();
    await this.connect();
    await backfill.fillGaps();
  }
}

function createConnectionError(problem: string, cause?: unknown): FoyerError {
  const advice = 'If this goes on, check that Socket Mode is on in the app and that WebSockets can reach Slack';
  return new FoyerError('slack_socket_closed', `The Socket Mode connection ${problem}. ${advice}`, { cause });
}
