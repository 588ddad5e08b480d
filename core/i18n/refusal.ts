import { FoyerError } from '../common/errors.ts';
import type { LocalizedText } from './localized-text.ts';

/** `not_found` is also used for a resource that exists but belongs to someone else. */
export type RefusalKind = 'forbidden' | 'invalid' | 'not_found' | 'conflict' | 'limit' | 'unavailable';

/** An error whose message the user may read. `code` is written to the audit log; `phrase` is not. */
export class Refusal extends FoyerError {
  readonly kind: RefusalKind;
  readonly phrase: LocalizedText;

  constructor(kind: RefusalKind, code: string, phrase: LocalizedText) {
    super(code, phrase.en);
    this.kind = kind;
    this.phrase = phrase;
  }
}

export function defineRefusal<Args extends unknown[]>(
  kind: RefusalKind,
  code: string,
  buildText: (...args: Args) => LocalizedText,
): (...args: Args) => Refusal {
  return (...args) => new Refusal(kind, code, buildText(...args));
}
