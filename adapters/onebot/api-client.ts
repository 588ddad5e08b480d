import { z } from 'zod';
import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { ignoreErrorIf } from '../shared/api-errors.ts';
import { JsonSocket, SocketClosedError } from '../shared/json-socket.ts';
import { RequestTimeoutError, runWithTimeout } from '../shared/timeouts.ts';
import type { OneBotConfig } from './platform.ts';

const REQUEST_TIMEOUT_MS = 30_000;
const INVALID_TOKEN_RETCODES = [1401, 1403];
/** The server queued the action, and will not report its result. */
const ASYNC_RETCODE = 1;

const responseSchema = z.object({ retcode: z.int(), echo: z.unknown().optional(), data: z.unknown().optional() });

/** An error response from the OneBot server. The server's error text is omitted, since it can quote the message. */
export class OneBotApiError extends FoyerError {
  constructor(action: string, retcode: number) {
    super('onebot_refused', `The OneBot server refused ${action} (retcode ${retcode})`);
  }
}

/** A `catch` handler that resolves to `undefined` when the server rejected the action. */
export const ignoreApiError = ignoreErrorIf((error) => error instanceof OneBotApiError);

const createTokenError = (): FoyerError => new FoyerError('onebot_token', 'The OneBot server refused access_token');

type ActionResponse = z.infer<typeof responseSchema>;

/** One connection to a OneBot server. It sends actions, and receives their responses and events. */
export class OneBotApiClient {
  /** Resolves with the close reason. */
  readonly ended: Promise<unknown>;
  readonly #socket: JsonSocket;
  readonly #opened: Promise<void>;
  readonly #clock: Clock;
  readonly #pendingCalls = new Map<string, PromiseWithResolvers<ActionResponse>>();
  #callCount = 0;

  constructor(
    config: OneBotConfig,
    { clock, proxy }: AdapterEnvironment,
    listener?: { signal: AbortSignal; onEvent(event: object): void },
  ) {
    this.#clock = clock;
    this.#socket = new JsonSocket(config.url, {
      peer: 'the OneBot server',
      proxy,
      headers: config.access_token ? { authorization: `Bearer ${config.access_token}` } : undefined,
      signal: listener?.signal,
      onFrame: (frame) => {
        if (typeof frame === 'object' && frame && 'post_type' in frame) listener?.onEvent(frame);
        else this.#handleResponse(frame);
      },
    });
    this.ended = this.#socket.ended.then((reason) => {
      const status = reason instanceof SocketClosedError ? reason.httpStatus : undefined;
      const error = status === 401 || status === 403 ? createTokenError() : reason;
      for (const pendingCall of this.#pendingCalls.values()) pendingCall.reject(error);
      return error;
    });
    this.#opened = this.#socket.waitUntilOpen().catch(() => {});
  }

  get isClosed(): boolean {
    return this.#socket.isClosed;
  }

  /** Resolves with the response's `data`. Throws a `OneBotApiError` for an error `retcode`. */
  async call(action: string, params: object = {}, timeoutMs = REQUEST_TIMEOUT_MS): Promise<unknown> {
    await this.#opened;
    if (this.isClosed) throw await this.ended;
    const echo = String(++this.#callCount);
    const pendingCall = Promise.withResolvers<ActionResponse>();
    this.#pendingCalls.set(echo, pendingCall);
    try {
      this.#socket.send({ action, params, echo });
      const { retcode, data } = await runWithTimeout(this.#clock, timeoutMs, () => pendingCall.promise);
      if (retcode !== 0 && retcode !== ASYNC_RETCODE) throw new OneBotApiError(action, retcode);
      return data;
    } catch (error) {
      if (!(error instanceof RequestTimeoutError)) throw error;
      throw new FoyerError('onebot_late', `The OneBot server did not answer ${action} within ${timeoutMs / 1000} s`);
    } finally {
      this.#pendingCalls.delete(echo);
    }
  }

  end(reason?: unknown): void {
    this.#socket.end(reason);
  }

  #handleResponse(frame: unknown): void {
    const response = responseSchema.safeParse(frame).data;
    if (!response) return;
    const pendingCall = this.#pendingCalls.get(String(response.echo));
    if (pendingCall) pendingCall.resolve(response);
    // Most servers accept the handshake, and then reject the token in a response without `echo`.
    else if (!response.echo && INVALID_TOKEN_RETCODES.includes(response.retcode)) this.end(createTokenError());
  }
}

const STATUS_TIMEOUT_MS = 15_000;

const offlineSchema = z.object({ online: z.literal(false) });

/**
 * Throws if the server is unreachable or the account is offline. A server that rejects `get_status` counts as online.
 */
export async function assertOnline(connection: OneBotApiClient): Promise<void> {
  const status = await connection.call('get_status', {}, STATUS_TIMEOUT_MS).catch(ignoreApiError);
  if (offlineSchema.safeParse(status).success) {
    throw new FoyerError('onebot_offline', 'The QQ account is logged out. Log it in again at the OneBot server');
  }
}
