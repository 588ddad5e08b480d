import { tryParseJson } from '../common/strings.ts';
import type { ModelReply, ModelRequest } from '../contracts/model.ts';

/** Builds one reply from a provider's response. Its methods throw if the response is malformed or reports an error. */
export interface ReplyReader {
  /** The text so far, reasoning tags included. */
  readonly text: string;
  /** The provider sent a finish reason, so the reply is complete. */
  readonly isComplete: boolean;
  /** The text, reasoning and tool calls read since the caller last cleared this field. */
  uncountedOutput: string;
  /** Parses one server-sent event's data. Returns true for the last event. */
  readEvent(data: string): boolean;
  /** Parses a non-streamed response body. */
  readBody(json: string): void;
  buildReply(): ModelReply;
}

/** A wire format, bound to one provider's settings. */
export interface Protocol {
  /** Builds the request path. `base` is the path of `api_url`, without a trailing slash. */
  buildPath(base: string): string;
  headers: Record<string, string>;
  buildBody(request: ModelRequest): object;
  createReader(request: ModelRequest): ReplyReader;
}

/**
 * An error inside a successful response. It must not propagate out of `core/models`: `body` may echo keys and prompts.
 */
export class InBandError extends Error {
  readonly body: unknown;

  constructor(body: unknown) {
    super('the provider reported an error');
    this.body = body;
  }
}

/** A token count from a response; 0 if `value` is not a positive integer. */
export function parseTokenCount(value: unknown): number {
  return typeof value === 'number' && Number.isSafeInteger(value) && value > 0 ? value : 0;
}

/** A text field from a response; empty if `value` is null or undefined. */
export function parseText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value === undefined || value === null) return '';
  throw new TypeError('expected a string');
}

/** Parses `json`. Undefined unless it is a valid JSON object. */
export function parseJsonObject(json: string): Record<string, unknown> | undefined {
  const value = tryParseJson(json);
  return typeof value === 'object' && value && !Array.isArray(value) ? (value as Record<string, unknown>) : undefined;
}

/** The reply of a stream that was closed at its output limit. It has no usage, and no tool calls: they may be partial. */
export function createTruncatedReply(text: string): ModelReply {
  return { text, toolCalls: [], finish: 'length' };
}
