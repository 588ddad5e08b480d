import type { Image, ModelMessage } from './model.ts';
import type { ToolScope } from './tool.ts';

/** One inbound message, with its resolved identity and scoped resources. */
export interface HandlerTurn extends ToolScope {
  /** The message as a model receives it: with its quote, its attachments' text and, in a group, the sender's name. */
  text: string;
  images: readonly Image[];
  /** The session's recent messages, oldest first, and a summary of those before. */
  history: readonly ModelMessage[];
  summary: string | undefined;
  /** Shows the reply so far, where the platform can. */
  stream(partialText: string): void;
  /**
   * Calls the workspace's model without tools. The budget, retries and fallbacks apply. The result is not sent to the
   * chat.
   */
  ask(request: { system?: string; messages: readonly ModelMessage[] }): Promise<string>;
}

/**
 * Returns a Markdown reply, which commits with the history, or undefined to delegate to the built-in agent. A
 * `ToolError`'s message is shown to the user, and the turn is not stored in the history. After a crash the handler may
 * run again for the same message, with the same `context.requestId`.
 */
export type Handler = (turn: HandlerTurn) => Promise<string | undefined> | string | undefined;
