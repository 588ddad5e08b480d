import type { Target } from '../../core/contracts/outbound.ts';
import { getNativeId } from '../shared/translation.ts';
import type { QqApiClient } from './api-client.ts';
import { QqApiError, toSendError } from './errors.ts';

/** Matches the start of a QQ tag, such as a mention or a command link. */
const TAG_START = /<(?=\s*(?:[@#]|qqbot-|emoji:|faceType=))/gi;
const URL_PATTERN = /((?:[a-z\d-]{1,63}\.)+[a-z]{2,}|\d{1,3}(?:\.\d{1,3}){3})(\/[!-~]*)?/gi;

/** A rejected send may consume its `msg_seq`, so each text variant has its own range. */
const SEQUENCES_PER_VARIANT = 1000;

/** Returns the variants to try in order while QQ rejects the links in `text`. Each has the same length as `text`. */
function buildTextVariants(text: string): string[] {
  const escaped = text.replace(TAG_START, '＜').replace(/@(?=everyone)/gi, '＠');
  // Browsers treat U+3002 in a host name as a dot, so the URL can still be pasted.
  const pasteable = escaped.replace(URL_PATTERN, (_, host: string, path = '') => host.replaceAll('.', '。') + path);
  if (pasteable === escaped) return [escaped];
  return [
    escaped,
    pasteable,
    escaped.replace(URL_PATTERN, (url) => url.replaceAll('.', '点')).replaceAll('://', '：//'),
  ];
}

/** Sends one part, as reply number `sequence` to `target.replyTo`. */
export async function sendText(api: QqApiClient, target: Target, text: string, sequence = 1): Promise<void> {
  const path = `/v2/${target.direct ? 'users' : 'groups'}/${getNativeId(target.chatId)}/messages`;
  const variants = buildTextVariants(text);
  for (const [variantIndex, content] of variants.entries()) {
    const body = {
      content,
      msg_type: 0,
      msg_id: target.replyTo,
      msg_seq: sequence + variantIndex * SEQUENCES_PER_VARIANT,
    };
    try {
      await api.call(path, { purpose: 'send a message', body });
      return;
    } catch (error) {
      if (!(error instanceof QqApiError)) throw error;
      const { kind } = error;
      // `duplicate` means an earlier attempt used this `msg_seq`. QQ may have rejected its link, so the next variant is
      // sent: a duplicate is preferable to a lost message.
      if ((kind === 'link-rejected' || kind === 'duplicate') && variantIndex + 1 < variants.length) continue;
      if (kind === 'duplicate' || kind === 'in-review') return;
      throw toSendError(error);
    }
  }
}
