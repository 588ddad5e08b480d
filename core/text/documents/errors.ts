import { FoyerError } from '../../common/errors.ts';

export type UnreadableReason = 'unsupported' | 'not_utf8' | 'no_text' | 'encrypted' | 'damaged' | 'too_complex';

/** The message states the cause and the fix. It never contains the file's content or name. */
export class UnreadableDocumentError extends FoyerError {
  readonly reason: UnreadableReason;

  constructor(reason: UnreadableReason, message: string) {
    super('unreadable_document', message);
    this.reason = reason;
  }
}

export const createEncryptedError = (): UnreadableDocumentError =>
  new UnreadableDocumentError('encrypted', 'The file is protected by a password. Save a copy without one.');

export const createUnsupportedError = (): UnreadableDocumentError =>
  new UnreadableDocumentError(
    'unsupported',
    'Only text, PDF and Word (.docx) files can be read. Save this one as PDF, or a spreadsheet as CSV.',
  );

export const createDamagedError = (): UnreadableDocumentError =>
  new UnreadableDocumentError('damaged', 'The file is damaged or incomplete. Save or export it again.');

export const createTooComplexError = (): UnreadableDocumentError =>
  new UnreadableDocumentError(
    'too_complex',
    'The file takes too much time or memory to read. Split it into smaller files, or save it as text.',
  );
