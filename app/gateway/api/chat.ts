import { z } from 'zod';
import { buildChatId, DEFAULT_SESSION } from '../../../adapters/http/account.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../../../core/common/schemas.ts';
import { type AnsweredStatus, getReplyId, type WaitingStatus } from '../../../core/contracts/pending-request.ts';
import { describeApprovalState } from '../../../core/i18n/approvals.ts';
import { createInvalidInputError, createNotFoundError } from '../../../core/i18n/errors/general.ts';
import type { ApprovalState } from '../../../store/scoped/approvals.ts';
import type { Store } from '../../../store/store.ts';
import { convertTurnFailure, createTurnCancelledError } from '../http-error.ts';
import { parseRequestInput, readJson } from '../request-body.ts';
import {
  type ApiCaller,
  type ChatDependencies,
  type ChatRouteContext,
  createPendingRequest,
  loadRequestStatus,
  submitChatRequest,
} from './chat-request.ts';
import { createEventStreamResponse, DeltaTracker, formatServerSentEvent } from './event-stream.ts';

const SESSION_ID_PATTERN = /^[0-9a-z]{20}$/;
const REPLY_ID_PATTERN = /^[0-9a-z]{1,64}$/;

const sessionSchema = nonEmptyStringSchema
  .max(128, 'must be at most 128 characters')
  .regex(/^\P{C}*$/u, 'must have no control characters')
  .nullish();

export const chatSchema = createStrictObjectSchema({
  message: z.string().regex(/\S/, 'must not be empty'),
  session: sessionSchema.describe('A name of your choice, or a session_id from an earlier reply'),
  session_id: sessionSchema.describe('The same as session'),
  stream: z.boolean().nullish(),
});

/** Another user's session id is treated as a plain name, so it opens an empty session of the caller. */
async function resolveChatId({ store }: { store: Store }, caller: ApiCaller, session: string): Promise<string> {
  const sessionChatId = SESSION_ID_PATTERN.test(session)
    ? await store.read((tx) => tx.scheduledWork.findSessionChatId(caller.tenant, session))
    : undefined;
  return sessionChatId?.startsWith(buildChatId(caller, '')) ? sessionChatId : buildChatId(caller, session);
}

type ApprovalView = WaitingStatus['approvals'][number] & { state?: ApprovalState };

function describeApproval({ id, tool, approver, state = 'pending' }: ApprovalView): string {
  if (state !== 'pending') return describeApprovalState(tool, state).en;
  return approver === 'caller'
    ? `${tool} waits for your approval: send /approve ${id} or /deny ${id}`
    : `${tool} waits for an Admin, who will see its arguments, to approve ${id}`;
}

function buildReplyBody(outcome: AnsweredStatus | WaitingStatus, replyId: string): object {
  if (outcome.state === 'answered')
    return {
      reply: outcome.text,
      session_id: outcome.sessionId,
      cut_off: outcome.truncated || undefined,
      cancelled_calls: outcome.cancelledCalls,
    };
  const approvals = outcome.approvals.map((approval): ApprovalView => ({ state: 'pending', ...approval }));
  return {
    reply: approvals.map(describeApproval).join('\n'),
    session_id: outcome.sessionId,
    reply_id: replyId,
    approvals,
  };
}

/** The stored status lists the approvals as they were when the turn was suspended. This adds their current states. */
async function refreshApprovals(
  { store, clock }: ChatDependencies,
  { tenant }: ApiCaller,
  outcome: AnsweredStatus | WaitingStatus,
): Promise<AnsweredStatus | WaitingStatus> {
  if (outcome.state === 'answered') return outcome;
  return store.read(async (tx) => {
    const approvals: ApprovalView[] = [];
    for (const approval of outcome.approvals) {
      const row = await tx.workspace(tenant).approvals.findById(approval.id, clock.now());
      approvals.push({ ...approval, state: row?.state ?? 'withdrawn' });
    }
    return { ...outcome, approvals };
  });
}

const createReplyResponse = (outcome: AnsweredStatus | WaitingStatus, replyId: string): Response =>
  Response.json(buildReplyBody(outcome, replyId), { status: outcome.state === 'answered' ? 200 : 202 });

export async function handleChat(context: ChatRouteContext, caller: ApiCaller, request: Request): Promise<Response> {
  const { dependencies } = context;
  const input = parseRequestInput(chatSchema, await readJson(request, dependencies.config.limits.http_body_bytes));
  if (input.session && input.session_id) throw createInvalidInputError(['Give session or session_id, not both']);
  const id = await resolveChatId(dependencies, caller, input.session ?? input.session_id ?? DEFAULT_SESSION);
  const exchange = createPendingRequest(request, caller, input.stream ?? false, [id, input.message]);
  const message = { chat: { id, direct: true, places: [] }, text: input.message, exchange };
  const replyId = getReplyId(exchange);
  if (!input.stream)
    return createReplyResponse(
      await refreshApprovals(dependencies, caller, await submitChatRequest(context, request, caller, message)),
      replyId,
    );

  const deltas = new DeltaTracker();
  const formatDeltaEvents = (partialText: string): string => {
    const delta = deltas.getDelta(partialText);
    return (
      (delta.isRestart ? formatServerSentEvent({}, 'restart') : '') +
      (delta.text ? formatServerSentEvent({ text: delta.text }, 'delta') : '')
    );
  };
  return createEventStreamResponse(
    dependencies,
    async ({ send, keepAlive }) => {
      const outcome = await submitChatRequest(context, request, caller, message, {
        onText: (partialText) => send(formatDeltaEvents(partialText)),
        onWaiting: (waiting) => send(formatServerSentEvent(buildReplyBody(waiting, replyId), 'waiting')),
        onIdle: keepAlive,
      });
      return (
        (outcome.state === 'answered' ? formatDeltaEvents(outcome.text) : '') +
        formatServerSentEvent(buildReplyBody(outcome, replyId), 'done')
      );
    },
    (error) => formatServerSentEvent(error.body, 'error'),
  );
}

/** Returns the current status of a request that got a 202 response. */
export async function handleGetReply(
  dependencies: ChatDependencies,
  caller: ApiCaller,
  replyId: string,
): Promise<Response> {
  const status = REPLY_ID_PATTERN.test(replyId) ? await loadRequestStatus(dependencies, caller, replyId) : undefined;
  if (status === 'gone') throw createTurnCancelledError();
  if (!status || status.state === 'queued') throw createNotFoundError();
  if (status.state === 'failed') throw convertTurnFailure(status, dependencies.clock.now());
  return createReplyResponse(await refreshApprovals(dependencies, caller, status), replyId);
}
