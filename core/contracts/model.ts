import { FoyerError } from '../common/errors.ts';

export type ModelCall = (request: Omit<ModelRequest, 'model'>) => Promise<ModelReply>;

export interface ToolCall {
  id: string;
  name: string;
  /** The model's raw output, which may be invalid JSON. */
  arguments: string;
  /** Opaque data that must be sent back to the provider with this call, such as a thought signature. */
  signature?: string;
}

export interface Image {
  mimeType: string;
  base64: string;
}

export type ModelMessage =
  | { role: 'user'; content: string; images?: Image[] }
  | { role: 'assistant'; content: string; toolCalls?: ToolCall[] }
  | { role: 'tool'; callId: string; content: string; isError?: boolean };

export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema of an object. */
  parameters: Record<string, unknown>;
}

export interface ModelRequest {
  model: string;
  system: string;
  messages: readonly ModelMessage[];
  tools: readonly ToolSpec[];
  maxOutputTokens: number;
}

export interface Usage {
  /** Includes `cacheReadTokens` and `cacheWriteTokens`. */
  inputTokens: number;
  /** Includes reasoning. */
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** Set for a transcription, whose input tokens are all audio. */
  audioSeconds?: number;
}

export interface ModelReply {
  /** Without reasoning. May be empty. */
  text: string;
  toolCalls: ToolCall[];
  finish: 'stop' | 'length' | 'filtered';
  /** The text began with reasoning that had a closing tag and no opening one. */
  hasUnpairedTag?: boolean;
  /** Absent if the provider reported no usage. */
  usage?: Usage;
}

export interface CallOptions {
  signal: AbortSignal;
  /** Receives all output. Once it exceeds its limit the stream is closed, and the reply finishes with `length`. */
  outputCounter?: { addChunk(chunk: string): void; readonly exceedsLimit: boolean };
  /** The model is known to omit the opening tag of its reasoning, so no text is visible before the closing tag. */
  expectsClosingTag?: boolean;
  /** Called as text arrives. `getPartialText` returns the visible reply so far. It must not throw. */
  onText?(getPartialText: () => string): void;
}

/** Makes one call without retrying. Rejects with a `ModelError`, or with `signal.reason` once `signal` aborts. */
export type Model = (request: ModelRequest, options: CallOptions) => Promise<ModelReply>;

export type ModelFailure =
  /** A transient failure: outage, overload, rate limit, timeout or a dropped connection. */
  | 'unavailable'
  /** The key is wrong, or its account has no credit. */
  | 'unauthorised'
  | 'context-overflow'
  | 'images-unsupported'
  | 'tools-unsupported'
  /** Any other rejection of the request, such as an unknown model. */
  | 'rejected';

/** `message` has the status and error code, never the provider's error text, which can echo keys and prompts. */
export class ModelError extends FoyerError {
  readonly failure: ModelFailure;
  /** The provider accepted the request, so it may charge for it. */
  readonly accepted: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(failure: ModelFailure, message: string, detail: { accepted?: boolean; retryAfterMs?: number } = {}) {
    super('model_failed', message);
    this.failure = failure;
    this.accepted = detail.accepted ?? false;
    this.retryAfterMs = detail.retryAfterMs;
  }
}

/** A `[providers.<name>]` table, with its preset's defaults filled in. */
export interface ProviderSettings {
  name: string;
  /** A preset's name, `compatible` or `echo`. */
  type: string;
  /** No trailing slash. */
  apiUrl: string;
  apiKey: string | undefined;
  stream: boolean;
  /** The idle timeout: before the response's first byte, and between two chunks. */
  timeoutMs: number;
}
