import type { CallOptions, ModelReply } from '../contracts/model.ts';

const OPENING_TAG = '<think>';
const CLOSING_TAG = '</think>';
/** Each tag that is examined costs a scan of the text before it. */
const MAX_TAG_COUNT = 32;

/**
 * Removes the reasoning that some models put before a reply. A tag delimits reasoning if it opens the reply, or closes
 * a block that the server's prompt template opened. Any other tag is ordinary text.
 */
function removeReasoningPrefix(rawText: string): string {
  const startsWithTag = rawText.trimStart().startsWith(OPENING_TAG);
  const closingIndex = startsWithTag ? rawText.indexOf(CLOSING_TAG) : findUnpairedTag(rawText);
  if (closingIndex === -1) return startsWithTag ? '' : rawText;
  return rawText.slice(closingIndex + CLOSING_TAG.length).trimStart();
}

/** Removes the reasoning from a finished reply's text, and reports whether it had only a closing tag. */
export function stripReasoning(reply: ModelReply, { expectsClosingTag }: CallOptions): ModelReply {
  if (findUnpairedTag(reply.text) !== -1)
    return { ...reply, text: removeReasoningPrefix(reply.text), hasUnpairedTag: true };
  const endedInReasoning = expectsClosingTag && reply.finish === 'length' && !reply.text.includes(CLOSING_TAG);
  return { ...reply, text: endedInReasoning ? '' : removeReasoningPrefix(reply.text) };
}

/** Removes the reasoning from a partial reply, and withholds a suffix that may be the start of a tag. */
export function getVisiblePartialText(rawText: string, { expectsClosingTag }: CallOptions): string {
  const visible = removeReasoningPrefix(rawText);
  if (expectsClosingTag && visible === rawText) return '';
  const lastBracketIndex = visible.lastIndexOf('<');
  if (lastBracketIndex === -1) return visible;
  const tail = visible.slice(lastBracketIndex);
  return OPENING_TAG.startsWith(tail) || CLOSING_TAG.startsWith(tail)
    ? visible.slice(0, lastBracketIndex).trimEnd()
    : visible;
}

/** Whether a closing tag after `before` pairs with one in the prose, or stands in a code span or block. */
function mentionsTag(before: string): boolean {
  return before.includes(OPENING_TAG) || before.endsWith('`') || before.split('```').length % 2 === 0;
}

/** Whether the text around a closing tag makes it part of a sentence. */
function isInsideSentence(before: string, after: string): boolean {
  const followsWordAndSpace = /[\p{L}\p{N},:] $/u.test(before.slice(-3));
  const isQuoted = /["'“‘「(（]$/.test(before.slice(-1)) && /^["'”’」)）]/.test(after);
  const sentenceContinues =
    /^(?:[,.;:!?)](?:\s|$)|[，。、；：！？）])/.test(after) || (before === '' && /^ \p{Ll}/u.test(after));
  return followsWordAndSpace || isQuoted || sentenceContinues;
}

/** The index of the closing tag that ends reasoning which has no opening tag, or -1. */
function findUnpairedTag(rawText: string): number {
  const delimiter = rawText
    .matchAll(new RegExp(CLOSING_TAG, 'g'))
    .take(MAX_TAG_COUNT)
    .find(({ index }) => {
      const before = rawText.slice(0, index);
      return !mentionsTag(before) && !isInsideSentence(before, rawText.slice(index + CLOSING_TAG.length));
    });
  return delimiter?.index ?? -1;
}
