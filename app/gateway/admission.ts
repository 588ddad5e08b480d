import type { ServerResponse } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import type { Clock } from '../../core/common/clock.ts';
import { FairSemaphore, type Permit } from '../../core/common/fair-semaphore.ts';
import { TimeoutController } from '../../core/common/timeout.ts';
import { getAttachmentMemoryLimits } from '../../core/config/attachment-memory.ts';
import type { Config } from '../../core/config/config.ts';
import type { Principal } from './authentication.ts';
import { createBusyError } from './http-error.ts';

const MIB = 2 ** 20;
/** A body up to this size reserves no memory: the number of connections bounds the total. */
const UNMETERED_BODY_BYTES = 32 * 1024;
/** The bytes, the decoded text and the parsed value. */
const BODY_COPY_COUNT = 3;
/** Bodies up to `MIB` have their own memory, so that they never wait behind uploads. */
const SMALL_BODY_LIMITS = { capacity: 96 * MIB, capacityPerKey: 32 * MIB };
/** Less than the listener's `requestTimeout`, which keeps running while a body waits. */
const BODY_WAIT_TIMEOUT_MS = 10_000;
const MAX_WAITING_BODIES_PER_WORKSPACE = 64;
const MIN_OPEN_REQUESTS_PER_USER = 512;

/** The bindings are empty for a request that has no connection, as in the isolation check. */
export type GatewayEnvironment = { Bindings: Partial<HttpBindings> };

interface AdmissionDependencies {
  readonly config: Config;
  readonly clock: Clock;
}

/** A larger `limits.concurrent_turns` raises it, so that one program can use every turn slot. */
const getMaxOpenRequestsPerUser = ({ limits }: Config): number =>
  Math.max(MIN_OPEN_REQUESTS_PER_USER, limits.concurrent_turns);

/** The permits of one request. They are released once its response has closed and no `retain` is outstanding. */
export class RequestLease {
  readonly #permits = new DisposableStack();
  #referenceCount = 0;

  constructor(response: ServerResponse | undefined) {
    if (!response || response.closed) return;
    const reference = this.retain();
    response.once('close', () => reference[Symbol.dispose]());
  }

  retain(): Disposable {
    this.#referenceCount++;
    return { [Symbol.dispose]: () => void (--this.#referenceCount === 0 && this.#permits.dispose()) };
  }

  addPermit(permit: Disposable): void {
    if (this.#permits.disposed) permit[Symbol.dispose]();
    else this.#permits.use(permit);
  }
}

/** Bounds one node's open requests, and the memory of their bodies. */
export class RequestAdmission {
  readonly #dependencies: AdmissionDependencies;
  readonly #requestsByUser: FairSemaphore;
  readonly #requestsByWorkspace: FairSemaphore;
  readonly #smallBodies: FairSemaphore;
  /** Separate from the turns' attachment memory: a request holds its body while its turn waits for that. */
  readonly #largeBodies: FairSemaphore;

  constructor(dependencies: AdmissionDependencies) {
    this.#dependencies = dependencies;
    const getUserLimit = (): number => getMaxOpenRequestsPerUser(dependencies.config);
    const maxWaitersPerKey = MAX_WAITING_BODIES_PER_WORKSPACE;
    this.#requestsByUser = new FairSemaphore(() => ({ capacity: Infinity, capacityPerKey: getUserLimit() }));
    this.#requestsByWorkspace = new FairSemaphore(() => ({
      capacity: 4 * getUserLimit(),
      capacityPerKey: 2 * getUserLimit(),
    }));
    this.#smallBodies = new FairSemaphore(() => ({ ...SMALL_BODY_LIMITS, maxWaitersPerKey }));
    this.#largeBodies = new FairSemaphore(() => ({
      ...getAttachmentMemoryLimits(dependencies.config.limits),
      maxWaitersPerKey,
    }));
  }

  /** Counts `request` as open, or throws a 429. Returns the result of `meterBody`. */
  admitRequest(principal: Principal, request: Request, lease: RequestLease): Request {
    if (principal.kind === 'operator') return this.meterBody('operator', request, lease);
    const { tenant, userId } = principal.origin;
    const maxCount = getMaxOpenRequestsPerUser(this.#dependencies.config);
    const userPermit = this.#requestsByUser.tryAcquire(`${tenant} ${userId}`);
    if (!userPermit) throw createBusyError(`This key or user already has the limit of ${maxCount} open requests`);
    lease.addPermit(userPermit);
    const workspacePermit = this.#requestsByWorkspace.tryAcquire(tenant);
    if (!workspacePermit)
      throw createBusyError(
        `Open requests are at the limit of ${2 * maxCount} for a workspace, or ${4 * maxCount} for this server`,
      );
    lease.addPermit(workspacePermit);
    return this.meterBody(tenant, request, lease);
  }

  /** Returns a request whose body waits for memory under `key` before it is read past `UNMETERED_BODY_BYTES`. */
  meterBody(key: string, request: Request, lease: RequestLease, maxBytes = Infinity): Request {
    const { headers } = request;
    const declaredBytes = headers.has('transfer-encoding') ? Infinity : Number(headers.get('content-length'));
    if (declaredBytes <= UNMETERED_BODY_BYTES || !request.body) return request;
    const { url, method, signal, body } = request;
    const reserveMemory = (): Promise<Permit> => this.#reserveBody(key, Math.min(declaredBytes, maxBytes));
    async function* readChunks(): AsyncGenerator<Uint8Array> {
      let byteCount = 0;
      let permit: Permit | undefined;
      for await (const chunk of body) {
        byteCount += chunk.length;
        if (!permit && byteCount > UNMETERED_BODY_BYTES) {
          permit = await reserveMemory();
          lease.addPermit(permit);
        }
        yield chunk;
      }
      // A chunked body's size is known only now.
      permit?.shrink(BODY_COPY_COUNT * byteCount);
    }
    return new Request(url, { method, headers, signal, body: ReadableStream.from(readChunks()), duplex: 'half' });
  }

  async #reserveBody(key: string, declaredBytes: number): Promise<Permit> {
    using timeout = new TimeoutController(this.#dependencies.clock, BODY_WAIT_TIMEOUT_MS, () =>
      createBusyError(
        `No memory for this body became free within ${BODY_WAIT_TIMEOUT_MS / 1000} s (limits.inflight_attachment_bytes)`,
      ),
    );
    const semaphore = declaredBytes <= MIB ? this.#smallBodies : this.#largeBodies;
    return await semaphore.acquire(key, BODY_COPY_COUNT * declaredBytes, timeout.signal);
  }
}
