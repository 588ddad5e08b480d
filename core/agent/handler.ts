import { FoyerError } from '../common/errors.ts';
import type { Handler } from '../contracts/handler.ts';
import { type CallOptions, ModelError, type ModelMessage } from '../contracts/model.ts';
import { ToolError } from '../contracts/tool.ts';
import { joinLines } from '../i18n/localized-text.ts';
import { Refusal } from '../i18n/refusal.ts';
import { prepareImage, UnreadableImageError } from '../models/images.ts';
import type { ScopedFunction } from '../tools/run-with-scope.ts';
import { type AgentLoopInput, type AgentResult, type Journal, TurnFailure } from './loop.ts';

/** Returns the top stack frame. `stack` begins with `message`, which is skipped because it may imitate a frame. */
function getThrowLocation({ stack = '', message }: Error): string {
  const start = stack.indexOf(message);
  const frames = start < 0 ? '' : stack.slice(start + message.length);
  return /\n +(at .*:\d+:\d+\)?)$/m.exec(frames)?.[1] ?? 'at an unknown location';
}

/** An extension's error can quote a user's message, so it is replaced by one with only its name and location. */
export function redactExtensionError(error: unknown, source: string): unknown {
  if (error instanceof Refusal || error instanceof TurnFailure || error instanceof ModelError) return error;
  if (error instanceof UnreadableImageError) return error;
  const description = error instanceof Error ? `${error.name} ${getThrowLocation(error)}` : typeof error;
  return new FoyerError('extension_failed', `${source} threw ${description}`);
}

/** Resizes a handler's images: the budget reservation covers only images within the size limits. */
async function prepareMessageImages(message: ModelMessage, tenant: string, signal: AbortSignal): Promise<ModelMessage> {
  if (message.role !== 'user' || !message.images) return message;
  const images = await Array.fromAsync(message.images, ({ base64 }) =>
    prepareImage(Buffer.from(base64, 'base64'), tenant, signal),
  );
  return { ...message, images };
}

type HandlerInput = Pick<AgentLoopInput, 'agent' | 'history' | 'images' | 'callModel'> &
  Required<Pick<CallOptions, 'onText'>> & { summary: string | undefined };

/** Runs `handler` and appends its reply to `journal`. Returns undefined if it delegates to the built-in agent. */
export async function runHandler(
  handler: Handler,
  { agent, history, images, summary, callModel, onText }: HandlerInput,
  journal: Journal,
  runInScope: (run: ScopedFunction) => Promise<string>,
): Promise<AgentResult | undefined> {
  const pendingCalls: Promise<unknown>[] = [];
  let hasReturned = false;
  const run: ScopedFunction = async (scope, redact) =>
    (await handler({
      ...scope,
      text: journal.messages[0]?.content ?? '',
      images,
      // A copy, since the built-in agent may still need the original.
      history: structuredClone(history.flatMap(({ messages }) => messages)),
      summary,
      stream(partialText) {
        if (!hasReturned) onText(() => redact(partialText));
      },
      async ask({ system = '', messages }) {
        if (hasReturned) throw new FoyerError('turn_over', 'ask works only until the handler returns');
        const redacted = messages.map((message) => ({ ...message, content: redact(message.content) }));
        const call = Array.fromAsync(redacted, (message) =>
          prepareMessageImages(message, scope.context.tenant, scope.signal),
        ).then((prepared) =>
          callModel({
            system: redact(system),
            messages: prepared,
            tools: [],
            maxOutputTokens: agent.max_output_tokens,
          }),
        );
        pendingCalls.push(call);
        return (await call).text;
      },
    })) ?? '';
  try {
    const text = await runInScope(run);
    if (!text.trim()) return undefined;
    journal.messages.push({ role: 'assistant', content: text });
    return { text, truncated: false, overflowed: false };
  } catch (error) {
    if (error instanceof ToolError) throw new TurnFailure('handler_refused', joinLines(error.message));
    throw redactExtensionError(error, 'the handler');
  } finally {
    hasReturned = true;
    // A model call that outlived the turn would never be charged, nor its reservation released.
    await Promise.allSettled(pendingCalls);
  }
}
