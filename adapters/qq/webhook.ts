import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from 'node:crypto';
import { z } from 'zod';
import { tryParseJson } from '../../core/common/strings.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import {
  createEmptyResponse,
  createMethodNotAllowedResponse,
  createThrottledWarning,
  isWithinClockSkew,
  readRequestBody,
  type ThrottledWarning,
} from '../shared/webhook.ts';
import { frameSchema, Opcode } from './payloads.ts';
import type { QqTranslator } from './translator.ts';

/** The prefix of the 32-byte seed in the PKCS #8 encoding of an Ed25519 key. */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');
const DIGITS = /^\d{1,16}$/;

/**
 * Validation requests are unauthenticated, and are signed with the same key and layout (timestamp + text) as events.
 * Every event contains a brace and this schema allows none, so a validation signature is never valid for an event.
 */
const validationSchema = z.object({
  event_ts: z.union([z.string(), z.int().transform(String)]).pipe(z.string().regex(DIGITS)),
  plain_token: z.string().regex(/^[\w-]{1,64}$/),
});

/** Receives events by HTTP. Core deduplicates a replay within the allowed clock skew. */
export class QqWebhook {
  /** Set while the account is running. */
  host: AdapterHost | undefined;
  readonly #privateKey: KeyObject;
  readonly #publicKey: KeyObject;
  readonly #translator: QqTranslator;
  readonly #environment: AdapterEnvironment;
  readonly #warnRejected: ThrottledWarning;

  constructor(secret: string, translator: QqTranslator, environment: AdapterEnvironment) {
    const key = Buffer.concat([PKCS8_PREFIX, Buffer.alloc(32, secret)]);
    this.#privateKey = createPrivateKey({ key, format: 'der', type: 'pkcs8' });
    this.#publicKey = createPublicKey(this.#privateKey);
    this.#translator = translator;
    this.#environment = environment;
    this.#warnRejected = createThrottledWarning(environment, 'refused a request as not from QQ');
  }

  async handle(request: Request): Promise<Response> {
    if (request.method !== 'POST') return createMethodNotAllowedResponse('POST');
    const body = await readRequestBody(request);
    if (body instanceof Response) return body;
    const frame = frameSchema.safeParse(tryParseJson(body.toString())).data;
    if (!frame) return createEmptyResponse(400);
    if (frame.op === Opcode.validate) return this.#respondToValidation(frame.d);
    if (!this.#verifySignature(request.headers, body)) return createEmptyResponse(401);
    if (!this.host) return createEmptyResponse(503);
    try {
      const message = frame.op === Opcode.dispatch ? this.#translator.translate(frame) : undefined;
      if (message) await this.host.receive([message]);
    } catch (error) {
      this.#environment.log.error({ error }, 'could not store a message from QQ, so it was not acknowledged');
      return createEmptyResponse(503);
    }
    return Response.json({ op: Opcode.acknowledge, d: 0 });
  }

  #respondToValidation(payload: unknown): Response {
    const challenge = validationSchema.safeParse(payload).data;
    if (!challenge) return createEmptyResponse(400);
    const signature = sign(null, Buffer.from(challenge.event_ts + challenge.plain_token), this.#privateKey).toString(
      'hex',
    );
    return Response.json({ plain_token: challenge.plain_token, signature });
  }

  #verifySignature(headers: Headers, body: Buffer): boolean {
    const timestamp = headers.get('x-signature-timestamp') ?? '';
    const signature = Buffer.from(headers.get('x-signature-ed25519') ?? '', 'hex');
    const isSigned =
      DIGITS.test(timestamp) && verify(null, Buffer.concat([Buffer.from(timestamp), body]), this.#publicKey, signature);
    if (isSigned && isWithinClockSkew(Number(timestamp), this.#environment.clock.now())) return true;
    this.#warnRejected({ check: isSigned ? "this machine's clock" : 'app_secret' });
    return false;
  }
}
