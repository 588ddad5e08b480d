export type Params = Record<string, string | undefined>;
export type Json = Record<string, unknown>;

/** Becomes `{ ok: false, error }` or, with `retryAfter`, a 429. */
export class SlackErrorResponse extends Error {
  readonly retryAfter: number | undefined;

  constructor(error: string, retryAfter?: number) {
    super(error);
    this.retryAfter = retryAfter;
  }
}

export interface Block {
  type: string;
  text?: { type: string; text: string; verbatim?: boolean };
  elements?: { text: { text: string }; action_id: string; value: string }[];
}

/** A message from the bot, as it stands after any edits. */
export interface SentMessage {
  channel: string;
  ts: string;
  thread?: string;
  /** As sent, with its escapes. */
  text: string;
  blocks: Block[];
  /** Whether Slack reads markup in what is shown. */
  markup: boolean;
  /** The one user who sees it, if it is ephemeral. */
  onlyFor?: string;
  streaming?: boolean;
  /** Whether it would have notified anyone, at any time. */
  pinged: boolean;
}

/** Escapes user text as Slack does. */
export function escapeText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Returns the visible text, ignoring formatting markers. Blocks hide the `text`. */
export function getDisplayedText({ text, blocks }: SentMessage): string {
  const displayed = blocks.length > 0 ? blocks.flatMap((block) => block.text?.text ?? []).join('\n') : text;
  return displayed.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
}

/** Bare `@here` counts wherever Slack parses it, or is not known not to. */
export function notifiesUsers({ text, blocks, streaming }: SentMessage, linkNames: boolean): boolean {
  const containsMention = (fragment: string, bare: boolean): boolean =>
    /<[@!]/.test(fragment) || (bare && /(?<!\w)@\w/.test(fragment));
  return (
    containsMention(text, linkNames || streaming === true) ||
    blocks.some((block) => block.text?.type === 'mrkdwn' && containsMention(block.text.text, !block.text.verbatim))
  );
}
