import { isValidSlackRequest } from '@slack/bolt';
import { z } from 'zod';
import type { Clock } from '../../core/common/clock.ts';
import { tryParseJson } from '../../core/common/strings.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import {
  createEmptyResponse,
  createMethodNotAllowedResponse,
  createThrottledWarning,
  isWithinClockSkew,
  readRequestBody,
  type ThrottledWarning,
} from '../shared/webhook.ts';
import type { SlackUpdateHandler } from './update-handler.ts';

/** Anchored to a form's syntax, so that the same text inside a JSON event does not match. */
const SSL_CHECK_PATTERN = /^(token=[\w-]*&)?ssl_check=1(&|$)/;
const challengeSchema = z.object({ type: z.literal('url_verification'), challenge: z.string() });

/** Events, slash commands and button presses, all at one URL. */
export class SlackWebhook {
  /** Set as soon as `start` is called, so that an event waits for start-up instead of Slack's retry a minute later. */
  updateHandler: Promise<SlackUpdateHandler | undefined> | undefined;
  readonly #secret: string;
  readonly #clock: Clock;
  readonly #warnRejected: ThrottledWarning;

  constructor(secret: string, environment: AdapterEnvironment) {
    this.#secret = secret;
    this.#clock = environment.clock;
    this.#warnRejected = createThrottledWarning(environment, 'refused a request as not from Slack');
  }

  /** Slack redelivers an event that gets no 2xx response. */
  async handle(request: Request): Promise<Response> {
    if (request.method !== 'POST') return createMethodNotAllowedResponse('POST');
    const bytes = await readRequestBody(request);
    if (bytes instanceof Response) return bytes;
    const body = bytes.toString();
    // Slack checks a slash command's certificate with an unsigned request.
    if (SSL_CHECK_PATTERN.test(body)) return createEmptyResponse(200);
    if (!this.#verifySignature(request.headers, body)) return createEmptyResponse(401);
    const payload = parsePayload(request.headers.get('content-type'), body);
    if (payload === undefined) return createEmptyResponse(400);
    const challenge = challengeSchema.safeParse(payload).data?.challenge;
    if (challenge !== undefined) return Response.json({ challenge });
    const acknowledgement = await (await this.updateHandler)?.store(payload);
    if (!acknowledgement) return createEmptyResponse(503);
    return acknowledgement.text ? Response.json(acknowledgement) : createEmptyResponse(200);
  }

  #verifySignature(headers: Headers, body: string): boolean {
    const now = this.#clock.now();
    const timestamp = Number(headers.get('x-slack-request-timestamp'));
    const signatureHeaders = {
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': headers.get('x-slack-signature') ?? '',
    };
    // Bolt rejects old timestamps, but not future ones.
    const isFresh = isWithinClockSkew(timestamp, now);
    if (
      isFresh &&
      isValidSlackRequest({ signingSecret: this.#secret, body, headers: signatureHeaders, nowMilliseconds: now })
    ) {
      return true;
    }
    this.#warnRejected({ check: isFresh ? 'signing_secret' : "this machine's clock" });
    return false;
  }
}

/** Events are JSON, commands are forms, and presses are JSON inside a form. */
function parsePayload(contentType: string | null, body: string): unknown {
  if (!contentType?.startsWith('application/x-www-form-urlencoded')) return tryParseJson(body);
  const form = Object.fromEntries(new URLSearchParams(body));
  return form.payload === undefined ? form : tryParseJson(form.payload);
}
