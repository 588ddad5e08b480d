/** Matches the `<` of a tag that WeChat renders, and the `:` of a WeChat deep link. */
const ACTIVE_MARKUP = /<(?=[\s/]*(?:a|img|_wc_\w*)\b)|(?<=weixin|\bmp|小程序):(?=\/\/)/gi;
/** Clients strip these, so they could be used to split a tag and evade `ACTIVE_MARKUP`. */
const CONTROL_CHARACTERS = /[^\P{Cc}\t\n]/gu;

/** Escapes labelled links and mini program links. The result is within `maxBytes` if `text` is. */
export function escapeActiveMarkup(text: string, maxBytes = Number.POSITIVE_INFINITY): string {
  const visible = text.replace(CONTROL_CHARACTERS, '');
  const fullWidth = visible.replace(ACTIVE_MARKUP, (character) => (character === '<' ? '＜' : '：'));
  // Full-width characters take 3 bytes each.
  return Buffer.byteLength(fullWidth) <= maxBytes
    ? fullWidth
    : visible.replace(ACTIVE_MARKUP, (character) => (character === '<' ? '[' : ' '));
}
