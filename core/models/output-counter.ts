/**
 * On average, each match is at least one token in current tokenizers: three Han or Hangul characters, six kana, a word
 * of up to 24 letters, eight letters of a longer run, three digits, or a run of symbols or whitespace. One space or
 * symbol joins the word after it.
 */
const TOKEN_PATTERN =
  /[\p{sc=Han}\p{sc=Hangul}]{1,3}|[\p{scx=Hiragana}\p{scx=Katakana}]{1,6}|[\p{L}\p{M}]{1,24}(?![\p{L}\p{M}])|[\p{L}\p{M}]{8}|\p{N}{1,3}|[^\p{L}\p{M}\p{N}\s]{1,32}(?![\p{L}\p{M}])\s{0,32}|\s{2,32}/gu;
/** A stream whose chunks average no more than this is split by character, not by token. */
const MAX_CHARACTER_BYTES = 3;

/**
 * Measures one call's output: text, reasoning and tool calls. The provider's tokenizer is unknown, so the token count is
 * a lower bound, and a reply within `maxOutputTokens` does not exceed it.
 */
export class OutputCounter {
  byteCount = 0;
  readonly #maxOutputTokens: number;
  #chunkCount = 0;
  #lastChunk = '';
  /** The length of the current run of identical chunks, which is how a looping model streams. */
  #repeatCount = 0;
  #matchCount = 0;
  /** The text from the start of the last match, which the next chunk may extend. */
  #pendingText = '';

  constructor(maxOutputTokens: number) {
    this.#maxOutputTokens = maxOutputTokens;
  }

  addChunk(chunk: string): void {
    if (!chunk) return;
    this.byteCount += Buffer.byteLength(chunk);
    this.#chunkCount++;
    this.#repeatCount = chunk === this.#lastChunk ? this.#repeatCount + 1 : 1;
    this.#lastChunk = chunk;
    const text = this.#pendingText + chunk;
    let lastMatchIndex = -1;
    for (const { index } of text.matchAll(TOKEN_PATTERN)) {
      if (lastMatchIndex >= 0) this.#matchCount++;
      lastMatchIndex = index;
    }
    this.#pendingText = text.slice(Math.max(0, lastMatchIndex));
  }

  get minTokenCount(): number {
    const hasWholeTokenChunks = this.byteCount > this.#chunkCount * MAX_CHARACTER_BYTES;
    const textTokenCount = this.#matchCount + Math.sign(this.#pendingText.length);
    return Math.max(textTokenCount, hasWholeTokenChunks ? this.#chunkCount : this.#repeatCount);
  }

  get exceedsLimit(): boolean {
    return this.minTokenCount > this.#maxOutputTokens;
  }
}
