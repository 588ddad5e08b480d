import { FoyerError } from './errors.ts';

const MAX_JSON_DEPTH = 64;

export class JsonTooComplexError extends FoyerError {
  constructor(problem: string) {
    super('too_complex', `The JSON ${problem}`);
  }
}

/**
 * Bounds the depth and the element count of JSON before it is parsed: `{},` takes three bytes as text, and over a
 * hundred times that once it is parsed and validated. It does not check the syntax.
 */
export class JsonScanner {
  readonly #maxElementCount: number;
  #elementCount = 0;
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  /** Each array item and each object member is one element, and so is the content of an empty array or object. */
  constructor(maxElementCount: number) {
    this.#maxElementCount = maxElementCount;
  }

  /** Scans the next UTF-8 bytes. Throws `JsonTooComplexError`. */
  scanChunk(chunk: Uint8Array): void {
    let isInString = this.#isInString;
    let isEscaped = this.#isEscaped;
    // An iterator is several times slower on megabytes.
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (isEscaped) isEscaped = false;
      else if (isInString) {
        if (byte === 0x5c /* \ */) isEscaped = true;
        // No JSON string contains a line feed, but the comment of a server-sent event may have an unpaired quote.
        else if (byte === 0x22 /* " */ || byte === 0x0a) isInString = false;
      } else if (byte === 0x22 /* " */) isInString = true;
      else if (byte === 0x2c /* , */) this.#countElement(0);
      else if (byte === 0x5b /* [ */ || byte === 0x7b /* { */) this.#countElement(1);
      else if ((byte === 0x5d /* ] */ || byte === 0x7d) /* } */ && this.#depth > 0) this.#depth--;
    }
    this.#isInString = isInString;
    this.#isEscaped = isEscaped;
  }

  #countElement(depthIncrement: number): void {
    this.#depth += depthIncrement;
    if (this.#depth > MAX_JSON_DEPTH)
      throw new JsonTooComplexError(`is nested deeper than the limit of ${MAX_JSON_DEPTH} levels`);
    if (++this.#elementCount > this.#maxElementCount)
      throw new JsonTooComplexError(`has more than the limit of ${this.#maxElementCount} elements`);
  }
}

/** Throws `JsonTooComplexError`. */
export function assertJsonWithinLimits(json: string, maxElementCount: number): void {
  new JsonScanner(maxElementCount).scanChunk(Buffer.from(json));
}
