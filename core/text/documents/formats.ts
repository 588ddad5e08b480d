import { extname } from 'node:path';
import { createDamagedError, createEncryptedError, createUnsupportedError, UnreadableDocumentError } from './errors.ts';

export interface FileLabel {
  name?: string | undefined;
  mimeType?: string | undefined;
}

const TEXT_TYPE_PATTERN =
  /^text\/|^application\/(.+\+)?(x-)?(json|ndjson|xml|yaml|toml|sql|javascript|typescript|sh|tex)$/;
const PDF_TYPE = 'application/pdf';
const DOCX_TYPE = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
const DOC_TYPE = 'application/msword';

/** File extensions take precedence over the MIME type: platforms label `.ts` as video and `.csv` as Excel. */
const READABLE_NAME_PATTERN =
  /\.(pdf|docx?|txt|md|markdown|csv|tsv|jsonl?|ya?ml|toml|xml|log|sql|[cm]?[jt]sx?|py|rb|rs|go|php|pl|sh|srt)$/i;
const BINARY_NAME_PATTERN =
  /\.(zip|gz|tgz|bz2|xz|7z|rar|tar|jar|exe|dll|so|msi|dmg|apk|iso|bin|xlsx?|pptx?|od[tsp]|hwpx?|rtf|epub|png|jpe?g|gif|webp|heic|mp[34]|mov|ogg|wav)$/i;

/** Removes the parameters of `mimeType`, and converts it to lower case. */
export const normalizeMimeType = (mimeType = ''): string => mimeType.replace(/;.*/s, '').trim().toLowerCase();

export const isTextType = (mimeType: string | undefined): boolean =>
  TEXT_TYPE_PATTERN.test(normalizeMimeType(mimeType));

/** Returns false if the name or MIME type shows that the file is unsupported, so that it need not be downloaded. */
export function mayBeReadable({ name = '', mimeType }: FileLabel): boolean {
  if (READABLE_NAME_PATTERN.test(name)) return true;
  if (BINARY_NAME_PATTERN.test(name)) return false;
  const type = normalizeMimeType(mimeType);
  return isTextType(type) || ['', 'application/octet-stream', PDF_TYPE, DOCX_TYPE, DOC_TYPE].includes(type);
}

const ZIP_SIGNATURE = 'PK\x03\x04';
/** The container of old Office files, and of new ones that have a password. */
const COMPOUND_SIGNATURE = '\xd0\xcf\x11\xe0';

/** The magic bytes take precedence over `label`. Throws `UnreadableDocumentError` for an unsupported format. */
export function detectFormat(bytes: Buffer, label: FileLabel): 'text' | 'pdf' | 'docx' {
  const start = bytes.toString('latin1', 0, 5);
  const isLabeledAs = (extension: string, type: string): boolean =>
    extname(label.name ?? '').toLowerCase() === extension || normalizeMimeType(label.mimeType) === type;

  if (start === '%PDF-') return 'pdf';
  if (start.startsWith(ZIP_SIGNATURE)) {
    if (isLabeledAs('.docx', DOCX_TYPE) || bytes.includes('word/document')) return 'docx';
    throw createUnsupportedError();
  }
  if (start.startsWith(COMPOUND_SIGNATURE)) {
    if (bytes.includes(Buffer.from('EncryptedPackage', 'utf16le'))) throw createEncryptedError();
    if (!isLabeledAs('.docx', DOCX_TYPE) && !isLabeledAs('.doc', DOC_TYPE)) throw createUnsupportedError();
  } else if (isLabeledAs('.pdf', PDF_TYPE)) return 'pdf';
  else if (isLabeledAs('.docx', DOCX_TYPE)) throw createDamagedError();
  else if (!isLabeledAs('.doc', DOC_TYPE)) {
    if (mayBeReadable(label)) return 'text';
    throw createUnsupportedError();
  }
  throw new UnreadableDocumentError(
    'unsupported',
    'The old Word format (.doc) cannot be read. Save it as .docx or PDF.',
  );
}
