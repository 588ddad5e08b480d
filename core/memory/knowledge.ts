import type { ScopedStore, TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import { assertContext, type IdentityContext } from '../contracts/identity-context.ts';
import type { KnowledgeAccess } from '../contracts/tool.ts';
import { searchDocuments } from './document-search.ts';

const MAX_RESULT_COUNT = 6;

/** A group that is not bound to the workspace may have any members. */
const canAudienceReadDocuments = ({ audience }: IdentityContext): boolean =>
  audience.kind === 'direct' || audience.trusted;
const isLimitedToPublicDocuments = (context: IdentityContext): boolean => !context.readsMemberDocuments;

/** Whether any of the workspace's documents may be used for this person in this chat. */
export async function hasReadableDocuments(data: TenantRepositories, context: IdentityContext): Promise<boolean> {
  if (!canAudienceReadDocuments(context)) return false;
  const visibility = await data.documents.getWidestVisibility();
  return visibility === 'public' || (visibility === 'members' && !isLimitedToPublicDocuments(context));
}

/** The workspace's documents that the caller and the audience may read. */
export class ScopedKnowledge implements KnowledgeAccess {
  readonly #store: ScopedStore;
  readonly #context: IdentityContext;

  constructor(store: ScopedStore, context: IdentityContext) {
    assertContext(context);
    this.#store = store;
    this.#context = context;
  }

  async search(query: string): Promise<Array<{ source: string; text: string }>> {
    const context = this.#context;
    if (!canAudienceReadDocuments(context)) return [];
    const publicOnly = isLimitedToPublicDocuments(context);
    const passages = await searchDocuments(this.#store, { tenant: context.tenant, publicOnly }, query);
    return passages.slice(0, MAX_RESULT_COUNT).map(({ name, text }) => ({ source: name, text }));
  }
}
