import type {
  StoredApiReply,
  StoredFailure,
  StoredInboxPayload,
  StoredOutboxPayload,
  StoredPendingRequest,
  StoredQueuedMessage,
  StoredQuote,
  StoredReminderOrigin,
} from '../../store/formats/schemas.ts';
import { type AllFields, parseStored } from '../../store/formats/versions.ts';
import {
  fromStoredAttachment,
  fromStoredChat,
  fromStoredModelMessage,
  fromStoredTarget,
  toStoredAttachment,
  toStoredChat,
  toStoredModelMessage,
  toStoredTarget,
} from '../contracts/codecs.ts';
import type { Quote } from '../contracts/inbound.ts';
import type { RequestFailure, RequestStatus } from '../contracts/pending-request.ts';
import { fromStoredRequestOrigin, toStoredRequestOrigin } from '../identity/codecs.ts';
import type { EnqueuedRequest, Envelope, QueuedMessage } from './inbox.ts';
import type { OutboxPayload } from './outbox.ts';

/** The part of the message that set a reminder from which the reminder's own envelope is built. */
type ReminderEnvelope = Pick<Envelope, 'origin' | 'target' | 'chat'>;

function toStoredPendingRequest(request: EnqueuedRequest): AllFields<StoredPendingRequest> {
  return {
    requestId: request.requestId,
    tenant: request.tenant,
    stream: request.stream,
    once: request.idempotency && { keyHash: request.idempotency.keyHash, requestHash: request.idempotency.requestHash },
    earlier: request.clientHistory?.map(toStoredModelMessage),
    model: request.model,
    maxOutputTokens: request.maxOutputTokens,
    storedAt: request.storedAt,
  };
}

function fromStoredPendingRequest(stored: StoredPendingRequest): AllFields<EnqueuedRequest> {
  return {
    requestId: stored.requestId,
    tenant: stored.tenant,
    stream: stored.stream,
    idempotency: stored.once && { keyHash: stored.once.keyHash, requestHash: stored.once.requestHash },
    clientHistory: stored.earlier?.map(fromStoredModelMessage),
    model: stored.model,
    maxOutputTokens: stored.maxOutputTokens,
    storedAt: stored.storedAt,
  };
}

function toStoredQuote(quote: Quote): AllFields<StoredQuote> {
  return {
    text: quote.text,
    name: quote.name,
    userId: quote.userId,
    attachments: quote.attachments?.map(toStoredAttachment),
    descriptions: quote.descriptions,
  };
}

function toStoredMessage(message: QueuedMessage): AllFields<StoredQueuedMessage> {
  return {
    text: message.text,
    quote: message.quote && toStoredQuote(message.quote),
    attachments: message.attachments?.map(toStoredAttachment),
    descriptions: message.descriptions,
    forward: message.forward && { origin: message.forward.origin },
    messageId: message.messageId,
    mayContinue: message.mayContinue,
  };
}

function fromStoredQuote(stored: StoredQuote): AllFields<Quote> {
  return {
    text: stored.text,
    name: stored.name,
    userId: stored.userId,
    attachments: stored.attachments?.map(fromStoredAttachment),
    descriptions: stored.descriptions,
  };
}

function fromStoredMessage(stored: StoredQueuedMessage): AllFields<QueuedMessage> {
  return {
    text: stored.text,
    quote: stored.quote && fromStoredQuote(stored.quote),
    attachments: stored.attachments?.map(fromStoredAttachment),
    descriptions: stored.descriptions,
    forward: stored.forward && { origin: stored.forward.origin },
    messageId: stored.messageId,
    mayContinue: stored.mayContinue,
  };
}

export function encodeInboxPayload(envelope: Envelope): string {
  return JSON.stringify({
    stamp: toStoredRequestOrigin(envelope.origin),
    target: toStoredTarget(envelope.target),
    chat: toStoredChat(envelope.chat),
    ...toStoredMessage(envelope),
    earlierMessages: envelope.earlierMessages?.map(toStoredMessage),
    announce: envelope.workspaceChangeNotice,
    switchOffer: envelope.switchOffer,
    reminder: envelope.isReminder,
    sentAt: envelope.sentAt,
    overflowed: envelope.contextOverflowed,
    exchange: envelope.pendingRequest && toStoredPendingRequest(envelope.pendingRequest),
  } satisfies AllFields<StoredInboxPayload>);
}

export function decodeInboxPayload(json: string): Envelope {
  const stored = parseStored('inbox payload', json);
  return {
    origin: fromStoredRequestOrigin(stored.stamp),
    target: fromStoredTarget(stored.target),
    chat: fromStoredChat(stored.chat),
    ...fromStoredMessage(stored),
    earlierMessages: stored.earlierMessages?.map(fromStoredMessage),
    workspaceChangeNotice: stored.announce,
    switchOffer: stored.switchOffer,
    isReminder: stored.reminder,
    sentAt: stored.sentAt,
    contextOverflowed: stored.overflowed,
    pendingRequest: stored.exchange && fromStoredPendingRequest(stored.exchange),
  } satisfies AllFields<Envelope>;
}

export function encodeReminderOrigin(envelope: ReminderEnvelope): string {
  return JSON.stringify({
    stamp: toStoredRequestOrigin(envelope.origin),
    target: toStoredTarget(envelope.target),
    chat: toStoredChat(envelope.chat),
  } satisfies AllFields<StoredReminderOrigin>);
}

export function decodeReminderOrigin(json: string): ReminderEnvelope {
  const stored = parseStored('reminder origin', json);
  return {
    origin: fromStoredRequestOrigin(stored.stamp),
    target: fromStoredTarget(stored.target),
    chat: fromStoredChat(stored.chat),
  } satisfies AllFields<ReminderEnvelope>;
}

function toStoredFailure(failure: RequestFailure): AllFields<StoredFailure> {
  return {
    code: failure.code,
    kind: failure.kind,
    retryAfterSeconds: failure.retryAfterSeconds,
    final: failure.isFinal,
  };
}

function fromStoredFailure(stored: StoredFailure): AllFields<RequestFailure> {
  return { code: stored.code, kind: stored.kind, retryAfterSeconds: stored.retryAfterSeconds, isFinal: stored.final };
}

export function encodeOutboxPayload(payload: OutboxPayload): string {
  return JSON.stringify({
    key: payload.key,
    requestId: payload.requestId,
    target: toStoredTarget(payload.target),
    content: { text: payload.content.text, format: payload.content.format },
    buttons: payload.buttons?.map((button) => ({ label: button.label, command: button.command })),
    file: payload.file && { name: payload.file.name, mimeType: payload.file.mimeType, content: payload.file.content },
    replaces: payload.replaces,
    language: payload.language,
    failure: payload.failure && toStoredFailure(payload.failure),
    allotted: payload.reservedSlot && {
      part: payload.reservedSlot.part,
      length: payload.reservedSlot.length,
      replyTo: payload.reservedSlot.replyTo,
      token: payload.reservedSlot.token,
      sequence: payload.reservedSlot.sequence,
    },
  } satisfies AllFields<StoredOutboxPayload>);
}

export function decodeOutboxPayload(json: string): OutboxPayload {
  const stored = parseStored('outbox payload', json);
  return {
    key: stored.key,
    requestId: stored.requestId,
    target: fromStoredTarget(stored.target),
    content: { text: stored.content.text, format: stored.content.format },
    buttons: stored.buttons?.map((button) => ({ label: button.label, command: button.command })),
    file: stored.file && { name: stored.file.name, mimeType: stored.file.mimeType, content: stored.file.content },
    replaces: stored.replaces,
    language: stored.language,
    failure: stored.failure && fromStoredFailure(stored.failure),
    reservedSlot: stored.allotted && {
      part: stored.allotted.part,
      length: stored.allotted.length,
      replyTo: stored.allotted.replyTo,
      token: stored.allotted.token,
      sequence: stored.allotted.sequence,
    },
  } satisfies AllFields<OutboxPayload>;
}

function toStoredApiReply(status: RequestStatus): AllFields<StoredApiReply> {
  switch (status.state) {
    case 'queued':
      return { state: 'queued', inboxId: status.inboxId };
    case 'waiting':
      return {
        state: 'waiting',
        inboxId: status.inboxId,
        sessionId: status.sessionId,
        approvals: status.approvals.map((approval) => ({
          id: approval.id,
          tool: approval.tool,
          arguments: approval.arguments,
          approver: approval.approver,
          expires_at: approval.expires_at,
        })),
      };
    case 'answered':
      return {
        state: 'answered',
        sessionId: status.sessionId,
        text: status.text,
        remarks: status.warnings,
        cutOff: status.truncated,
        cancelledCalls: status.cancelledCalls?.map((call) => ({
          id: call.id,
          tool: call.tool,
          state: call.state,
          message: call.message,
        })),
        usage: status.usage && { inputTokens: status.usage.inputTokens, outputTokens: status.usage.outputTokens },
      };
    case 'failed':
      return { state: 'failed', ...toStoredFailure(status), message: status.message };
  }
}

function fromStoredApiReply(stored: StoredApiReply): AllFields<RequestStatus> {
  switch (stored.state) {
    case 'queued':
      return { state: 'queued', inboxId: stored.inboxId };
    case 'waiting':
      return {
        state: 'waiting',
        inboxId: stored.inboxId,
        sessionId: stored.sessionId,
        approvals: stored.approvals.map((approval) => ({
          id: approval.id,
          tool: approval.tool,
          arguments: approval.arguments,
          approver: approval.approver,
          expires_at: approval.expires_at,
        })),
      };
    case 'answered':
      return {
        state: 'answered',
        sessionId: stored.sessionId,
        text: stored.text,
        warnings: stored.remarks,
        truncated: stored.cutOff,
        cancelledCalls: stored.cancelledCalls?.map((call) => ({
          id: call.id,
          tool: call.tool,
          state: call.state,
          message: call.message,
        })),
        usage: stored.usage && { inputTokens: stored.usage.inputTokens, outputTokens: stored.usage.outputTokens },
      };
    case 'failed':
      return { state: 'failed', ...fromStoredFailure(stored), message: stored.message };
  }
}

export const encodeApiReply = (status: RequestStatus): string => JSON.stringify(toStoredApiReply(status));

export const decodeApiReply = (json: string): RequestStatus => fromStoredApiReply(parseStored('API reply', json));
