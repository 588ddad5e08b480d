import { basename, sep } from 'node:path';
import type { DocumentRepository, DocumentVersion } from '../../store/scoped/documents.ts';
import { splitIntoChunks } from './chunking.ts';

export const MAX_DOCUMENT_NAME_LENGTH = 200;
/** File names that by convention recur in many directories. */
const GENERIC_FILE_NAME = /^(index|readme)\./i;
const MIN_SHARED_WORD_RATIO = 0.5;
/** Two texts are compared by this many of their first passages. */
const COMPARED_PASSAGE_COUNT = 8;

interface SourceFile {
  /** The preferred document name. */
  name: string;
  sourcePath: string;
  text: string;
}

/** The names that `path` can have, shortest first: `index.md`, `billing/index.md`, `docs/billing/index.md`. */
export function listPathSuffixes(path: string): string[] {
  const segments = path.normalize('NFC').split(sep);
  return segments.map((_, index) => segments.slice(-index - 1).join('/'));
}

function collectWords(passages: Iterable<string>): Set<string> {
  const segmenter = new Intl.Segmenter('und', { granularity: 'word' });
  const words = new Set<string>();
  for (const passage of passages)
    for (const { segment, isWordLike } of segmenter.segment(passage.toLowerCase())) if (isWordLike) words.add(segment);
  return words;
}

async function isSimilarText(documents: DocumentRepository, document: DocumentVersion, text: string): Promise<boolean> {
  const storedWords = collectWords(await documents.readPassages({ ...document, position: 0 }, COMPARED_PASSAGE_COUNT));
  const words = collectWords(splitIntoChunks(text).take(COMPARED_PASSAGE_COUNT));
  return storedWords.intersection(words).size > MIN_SHARED_WORD_RATIO * Math.max(storedWords.size, words.size);
}

/**
 * The name to store `file` under: that of the document which it replaces, or else the shortest unused one.
 * Undefined when every name is taken by another file.
 */
export async function resolveDocumentName(
  documents: DocumentRepository,
  file: SourceFile,
): Promise<string | undefined> {
  const sameSourceName = await documents.findNameBySourcePath(file.sourcePath);
  if (sameSourceName !== undefined) return sameSourceName;

  // A document without a source path is matched by file name, and by text too where that name is ambiguous.
  const fileName = basename(file.sourcePath).normalize('NFC');
  const sameNameDocument = await documents.findByName(fileName);
  if (sameNameDocument?.source_path === null) {
    const ambiguous = file.name !== fileName || GENERIC_FILE_NAME.test(fileName);
    if (!ambiguous || (await isSimilarText(documents, sameNameDocument, file.text))) return fileName;
  }

  const longerNames = listPathSuffixes(file.sourcePath).filter(
    ({ length }) => length > file.name.length && length <= MAX_DOCUMENT_NAME_LENGTH,
  );
  for (const name of [file.name, ...longerNames]) if (!(await documents.findByName(name))) return name;
  return undefined;
}
