import { assertJsonWithinLimits, JsonTooComplexError } from '../common/json-limits.ts';
import type { ToolCall } from '../contracts/model.ts';

/** One server-sent event, or a body that is not streamed. It fits a reply of 128,000 tokens. */
export const MAX_EVENT_LENGTH = 2 * 2 ** 20;
const MAX_EVENT_ELEMENTS = 50_000;
/** A shorter event is too small to be costly, so a streamed token is not scanned. */
const MIN_SCANNED_EVENT_LENGTH = 2048;
const MAX_TOOL_CALLS = 256;
const MAX_ARGUMENT_LENGTH = 2 ** 20;
const MAX_ARGUMENT_ELEMENTS = 10_000;

/** The message continues a sentence that starts with the provider's name. */
export class OutputLimitError extends Error {}

export const createEventTooLongError = (): OutputLimitError =>
  new OutputLimitError(`sent an event or body longer than the limit of ${MAX_EVENT_LENGTH} characters`);

function assertJsonSize(json: string, maxElementCount: number, subject: string): void {
  try {
    assertJsonWithinLimits(json, maxElementCount);
  } catch (error) {
    throw error instanceof JsonTooComplexError ? new OutputLimitError(`sent ${subject}. ${error.message}`) : error;
  }
}

export function assertEventSize(json: string): void {
  if (json.length > MAX_EVENT_LENGTH) throw createEventTooLongError();
  if (json.length >= MIN_SCANNED_EVENT_LENGTH) assertJsonSize(json, MAX_EVENT_ELEMENTS, 'an oversized event or body');
}

export function assertToolCallCount(callCount: number): void {
  if (callCount > MAX_TOOL_CALLS)
    throw new OutputLimitError(`sent more than the limit of ${MAX_TOOL_CALLS} tool calls`);
}

/** Bounds the calls of one reply, before their arguments are parsed and validated. */
export function assertToolCallSizes(calls: readonly ToolCall[]): void {
  assertToolCallCount(calls.length);
  if (
    calls.reduce((sum, call) => sum + call.id.length + call.name.length + call.arguments.length, 0) >
    MAX_ARGUMENT_LENGTH
  )
    throw new OutputLimitError(`sent tool calls longer than the limit of ${MAX_ARGUMENT_LENGTH} characters in total`);
  for (const call of calls) assertJsonSize(call.arguments, MAX_ARGUMENT_ELEMENTS, 'oversized tool arguments');
}
