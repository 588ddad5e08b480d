import { z } from 'zod';
import { formatIsoTime } from '../common/clock.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import { createCountLimitError, createInvalidInputError, createNotFoundError } from '../i18n/errors/general.ts';
import { createIndexingInterruptedError } from '../i18n/errors/memory.ts';
import { MAX_DOCUMENT_NAME_LENGTH, resolveDocumentName } from '../memory/document-name.ts';
import { assertStorageAvailable } from '../memory/storage-quota.ts';
import { defineOperation } from './operation.ts';
import { readInSnapshot } from './snapshot-read.ts';

/** For each workspace. Bounds the result of `knowledge.list`. */
const MAX_DOCUMENT_COUNT = 50_000;

const printableTextSchema = nonEmptyStringSchema.regex(/^\P{C}+$/u, 'must have no control characters');

const documentKeyShape = {
  workspace: workspaceIdSchema,
  name: printableTextSchema
    .max(MAX_DOCUMENT_NAME_LENGTH, `must be at most ${MAX_DOCUMENT_NAME_LENGTH} characters`)
    .normalize('NFC'),
};

export const addDocument = defineOperation({
  name: 'knowledge.add',
  summary:
    'Add a document, or replace the one of that name or `source_path`. Without `public`, a replacement keeps its audience',
  access: 'configure_tools',
  input: createStrictObjectSchema({
    ...documentKeyShape,
    text: nonEmptyStringSchema,
    public: z.boolean().optional(),
    source_path: printableTextSchema.max(4096, 'must be at most 4096 characters').optional(),
  }),
  async run({ tx, dependencies, actor, workspace, now, audit }, input) {
    const characters = input.text.length;
    const maxCharacters = dependencies.config.limits.document_characters;
    if (characters > maxCharacters)
      throw createInvalidInputError([
        `${input.name}: is longer than the limit of ${maxCharacters} characters. Split it`,
      ]);
    const { tenant } = workspace;
    const { documents, storage } = tx.workspace(tenant);
    const sourcePath = input.source_path;
    const name = sourcePath ? await resolveDocumentName(documents, { ...input, sourcePath }) : input.name;
    if (name === undefined)
      throw createInvalidInputError([`${input.name}: another file's document has this name. Rename the file`]);
    const previous = await documents.findByName(name);
    if (!previous && (await documents.count()) >= MAX_DOCUMENT_COUNT) throw createCountLimitError(MAX_DOCUMENT_COUNT);
    const isPublic = input.public ?? Boolean(previous?.public);
    const reportProgress = (characterCount: number): void => {
      if (actor.kind === 'operator') actor.reportProgress?.(`${characterCount} of ${characters} characters`);
    };
    const { storageBytes } = getWorkspaceSettings(dependencies.config, workspace);
    const assertDocumentFits = (byteCount: number): Promise<void> =>
      assertStorageAvailable(storage, storageBytes, { byteCount, replacedByteCount: previous?.stored_bytes });
    // The size of the index is unknown until the document is staged.
    await assertDocumentFits(Buffer.byteLength(input.text));
    const { version, byteCount } = await tx.runOutsideTransaction(`stage ${tenant} ${isPublic} ${name}`, () =>
      dependencies.documentIndexer.stage(tenant, { name, text: input.text, isPublic }, reportProgress),
    );
    await assertDocumentFits(byteCount);
    const isPublished = await documents.publish({
      name,
      public: Number(isPublic),
      characters,
      added_at: now,
      source_path: sourcePath ?? previous?.source_path ?? null,
      version,
      indexed: 1,
      stored_bytes: byteCount,
    });
    if (!isPublished) throw createIndexingInterruptedError();
    tx.afterCommit(() => dependencies.documentIndexer.scheduleCompaction(tenant));
    await audit({ target: name, detail: isPublic ? 'public' : undefined });
    return { name, public: isPublic, characters, replaced: previous !== undefined };
  },
});

export const listDocuments = defineOperation({
  name: 'knowledge.list',
  summary: "List a workspace's documents",
  access: 'configure_tools',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run(context) {
    const rows = await readInSnapshot(context, ({ tx, workspace }) => tx.workspace(workspace.tenant).documents.list());
    return rows.map((row) => ({ ...row, public: Boolean(row.public), added_at: formatIsoTime(row.added_at) }));
  },
});

export const removeDocument = defineOperation({
  name: 'knowledge.remove',
  summary: 'Remove a document',
  access: 'configure_tools',
  input: createStrictObjectSchema(documentKeyShape),
  async run({ tx, dependencies, workspace, audit }, { name }) {
    if (!(await tx.workspace(workspace.tenant).documents.delete(name))) throw createNotFoundError();
    tx.afterCommit(() => dependencies.documentIndexer.scheduleCompaction(workspace.tenant));
    await audit({ target: name });
    return { name };
  },
});
