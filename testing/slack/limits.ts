import { SlidingWindowLimiter } from '../shared/sliding-window-limiter.ts';
import { type Block, type Params, SlackErrorResponse } from './wire.ts';

/** Calls a minute, for each app and workspace. `chat.postMessage` is limited by channel instead. */
const CALLS_PER_MINUTE: Readonly<Record<string, number>> = {
  'chat.startStream': 20,
  'chat.stopStream': 20,
  'users.conversations': 20,
  'chat.update': 50,
  'chat.delete': 50,
  'conversations.history': 50,
  'conversations.info': 50,
  'conversations.open': 50,
  'conversations.replies': 50,
  'chat.appendStream': 100,
  'chat.postEphemeral': 100,
  'files.completeUploadExternal': 100,
  'files.getUploadURLExternal': 100,
  'files.info': 100,
  'users.info': 100,
  'assistant.threads.setStatus': 600,
};

/** Slack's published rates, with the short bursts that it allows on posts. */
export class RateLimits {
  readonly #windows = new SlidingWindowLimiter(0);

  count(method: string, { channel }: Params, now: number): void {
    const isPost = method === 'chat.postMessage';
    const [key, count, perMs] = isPost ? [`post ${channel}`, 3, 2000] : [method, CALLS_PER_MINUTE[method], 60_000];
    if (count === undefined) return;
    const waitMs = this.#windows.tryAcquire([{ key, count, perMs }], now);
    if (waitMs > 0) throw new SlackErrorResponse('ratelimited', Math.ceil(waitMs / 1000));
  }
}

/** Slack truncates a longer post; the mock rejects it, since the text is lost either way. */
export function checkContent({ text, blocks: json }: Params): { text: string; blocks: Block[] } {
  const blocks: Block[] = JSON.parse(json ?? '[]');
  if (!text?.trim() && blocks.length === 0) throw new SlackErrorResponse('no_text');
  if ((text?.length ?? 0) > 4000) throw new SlackErrorResponse('msg_too_long');
  if (blocks.length > 50 || !blocks.every(isValidBlock)) throw new SlackErrorResponse('invalid_blocks');
  return { text: text ?? '', blocks };
}

export function checkMarkdown(markdown = ''): string {
  if (markdown.length > 12_000) throw new SlackErrorResponse('msg_too_long');
  return markdown;
}

function isValidBlock({ type, text, elements = [] }: Block): boolean {
  const hasValidLength = (value: string | undefined, maxLength: number): boolean =>
    Boolean(value && value.length <= maxLength);
  if (type === 'section') return hasValidLength(text?.text, 3000);
  return (
    type === 'actions' &&
    elements.length > 0 &&
    new Set(elements.map((button) => button.action_id)).size === elements.length &&
    elements.every(
      (button) =>
        hasValidLength(button.text.text, 75) &&
        hasValidLength(button.action_id, 255) &&
        hasValidLength(button.value, 2000),
    )
  );
}
