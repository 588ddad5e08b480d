import { sql } from 'kysely';
import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';
import { DocumentIndexRepository } from './document-index.ts';

export type DocumentRow = Omit<Tables['documents'], 'tenant'>;
export type DocumentVersion = Pick<DocumentRow, 'name' | 'version'>;
export type PassageKey = DocumentVersion & { position: number };
type ByName<Params = unknown> = Scoped<{ name: string } & Params>;

const insertDocument = defineScopedQuery((db, p: Scoped<DocumentRow>) =>
  db.insertInto('documents').values({
    tenant: p.tenant,
    name: p.name,
    public: p.public,
    characters: p.characters,
    added_at: p.added_at,
    source_path: p.source_path,
    version: p.version,
    indexed: p.indexed,
    stored_bytes: p.stored_bytes,
  }),
);

const deleteDocument = defineScopedQuery((db, p: ByName) =>
  db.deleteFrom('documents').where('tenant', '=', p.tenant).where('name', '=', p.name).returningAll(),
);

const insertPassage = defineScopedQuery((db, p: Scoped<PassageKey & { text: string }>) =>
  db
    .insertInto('passages')
    .values({ tenant: p.tenant, name: p.name, version: p.version, position: p.position, text: p.text }),
);

const selectByName = defineScopedQuery((db, p: ByName) =>
  db.selectFrom('documents').selectAll().where('tenant', '=', p.tenant).where('name', '=', p.name),
);

const selectBySourcePath = defineScopedQuery((db, p: Scoped<{ sourcePath: string }>) =>
  db.selectFrom('documents').select('name').where('tenant', '=', p.tenant).where('source_path', '=', p.sourcePath),
);

const countDocuments = defineScopedQuery((db, p: Scoped) =>
  db
    .selectFrom('documents')
    .select((eb) => eb.fn.countAll<number>().as('count'))
    .where('tenant', '=', p.tenant),
);

const selectUnindexed = defineScopedQuery((db, p: Scoped) =>
  db.selectFrom('documents').selectAll().where('tenant', '=', p.tenant).where('indexed', '=', sql.lit(0)).limit(1),
);

const selectPassages = defineScopedQuery((db, p: Scoped<PassageKey & { limit: number }>) =>
  db
    .selectFrom('passages')
    .select('text')
    .where((eb) => eb.and({ tenant: p.tenant, name: p.name, version: p.version }))
    .where('position', '>=', p.position)
    .orderBy('position')
    .limit(p.limit),
);

const selectPublishedPassage = defineScopedQuery((db, p: Scoped<PassageKey & { minPublic: number }>) => {
  const version = { tenant: p.tenant, name: p.name, version: p.version };
  const document = db
    .selectFrom('documents')
    .select('name')
    .where((eb) => eb.and(version))
    .where('public', '>=', p.minPublic);
  return db
    .selectFrom('passages')
    .select('text')
    .where((eb) => eb.and({ ...version, position: p.position }))
    .where((eb) => eb.exists(document));
});

const selectDocuments = defineScopedQuery((db, p: Scoped) =>
  db
    .selectFrom('documents')
    .select(['name', 'public', 'characters', 'added_at'])
    .where('tenant', '=', p.tenant)
    .orderBy('name'),
);

const selectWidestVisibility = defineScopedQuery((db, p: Scoped) =>
  db.selectFrom('documents').select('public').where('tenant', '=', p.tenant).orderBy('public', 'desc').limit(1),
);

const selectLegacyPostings = defineScopedQuery((db, p: Scoped<{ term: string; minPublic: number; limit: number }>) =>
  db
    .selectFrom('passage_terms')
    .select(['name', 'position', 'weight'])
    .where((eb) => eb.and({ tenant: p.tenant, term: p.term }))
    .where((outer) =>
      outer.exists(
        outer
          .selectFrom('documents')
          .select('documents.name')
          .where((eb) => eb.and({ 'documents.tenant': p.tenant, version: '' }))
          .whereRef('documents.name', '=', 'passage_terms.name')
          .where('public', '>=', p.minPublic),
      ),
    )
    .limit(p.limit),
);

export class DocumentRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  get index(): DocumentIndexRepository {
    return new DocumentIndexRepository(this.#scope);
  }

  /** Adds consecutive passages, starting at `first`. They are invisible until their version is published. */
  async stagePassages(first: PassageKey, texts: readonly string[]): Promise<void> {
    for (const [offset, text] of texts.entries())
      await insertPassage(this.#scope, { ...first, position: first.position + offset, text });
  }

  /** Replaces the document of this name with a staged version. Returns false if that version's job was abandoned. */
  async publish(document: DocumentRow): Promise<boolean> {
    await this.index.acquireLock();
    if (!(await this.index.publishJob(document.version))) return false;
    await this.delete(document.name);
    await insertDocument(this.#scope, document);
    return true;
  }

  /** Returns the deleted row. Its passages and postings are hidden, and remain for `deleteAbandonedBatch`. */
  async delete(name: string): Promise<DocumentRow | undefined> {
    await this.index.acquireLock();
    const [document] = await deleteDocument(this.#scope, { name });
    if (document) await this.index.retireVersion(name, document.version);
    return document;
  }

  async findByName(name: string): Promise<DocumentRow | undefined> {
    return (await selectByName(this.#scope, { name }))[0];
  }

  async findNameBySourcePath(sourcePath: string): Promise<string | undefined> {
    return (await selectBySourcePath(this.#scope, { sourcePath }))[0]?.name;
  }

  async count(): Promise<number> {
    return (await countDocuments(this.#scope, {}))[0]?.count ?? 0;
  }

  async findUnindexed(): Promise<DocumentRow | undefined> {
    return (await selectUnindexed(this.#scope, {}))[0];
  }

  /** The texts of up to `limit` passages, starting at `first`. */
  async readPassages(first: PassageKey, limit: number): Promise<string[]> {
    return (await selectPassages(this.#scope, { ...first, limit })).map(({ text }) => text);
  }

  /** Undefined unless the passage's version is published and, with `publicOnly`, public. */
  async readPublishedPassage(key: PassageKey, publicOnly: boolean): Promise<string | undefined> {
    return (await selectPublishedPassage(this.#scope, { ...key, minPublic: Number(publicOnly) }))[0]?.text;
  }

  /** Without source paths, which describe the operator's file system. */
  list(): Promise<Array<Pick<DocumentRow, 'name' | 'public' | 'characters' | 'added_at'>>> {
    return selectDocuments(this.#scope, {});
  }

  /** `public` if any document is public, `members` if all are for Members only, `none` if there are no documents. */
  async getWidestVisibility(): Promise<'none' | 'members' | 'public'> {
    const [first] = await selectWidestVisibility(this.#scope, {});
    return first ? (first.public ? 'public' : 'members') : 'none';
  }

  /** Up to `limit` occurrences of `term` in the documents that have not been reindexed since `003-search-index`. */
  listLegacyPostings(
    term: string,
    publicOnly: boolean,
    limit: number,
  ): Promise<Array<{ name: string; position: number; weight: number }>> {
    return selectLegacyPostings(this.#scope, { term, minPublic: Number(publicOnly), limit });
  }
}
