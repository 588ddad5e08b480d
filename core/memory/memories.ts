import { z } from 'zod';
import type { Page } from '../../store/scoped/audit-log.ts';
import type { MemoryRepository } from '../../store/scoped/memories.ts';
import type { ScopedStore, TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import { nonEmptyStringSchema, validateInput } from '../common/schemas.ts';
import { sanitizeForStorage } from '../common/strings.ts';
import { type Audience, assertContext, type IdentityContext } from '../contracts/identity-context.ts';
import type { Memory, MemoryAccess } from '../contracts/tool.ts';
import { createCountLimitError, createInvalidInputError } from '../i18n/errors/general.ts';
import { Refusal } from '../i18n/refusal.ts';
import { assertPermission } from '../identity/authorization.ts';
import { createSignature, searchMemories } from './memory-search.ts';
import { assertMemoryStorageAvailable } from './storage-quota.ts';

const MAX_KEY_LENGTH = 100;
const MAX_VALUE_LENGTH = 4000;
const MAX_RESULT_COUNT = 10;
const MAX_RECALL_COUNT = 12;

const memoryKeySchema = nonEmptyStringSchema
  .max(MAX_KEY_LENGTH, `must be at most ${MAX_KEY_LENGTH} characters`)
  .overwrite((key) => sanitizeForStorage(key).normalize('NFC').toLowerCase().replace(/\s+/g, ' '));
const memoryValueSchema = nonEmptyStringSchema
  .max(MAX_VALUE_LENGTH, `must be at most ${MAX_VALUE_LENGTH} characters`)
  .overwrite(sanitizeForStorage);
const memorySchema = z.object({ key: memoryKeySchema, value: memoryValueSchema });

/** The value of the `audience` column of memories and reminders. */
export const getAudienceKey = (audience: Audience): string => (audience.kind === 'group' ? audience.place : 'direct');

interface MemoryLimits {
  maxMemoryCount: number;
  /** The workspace's storage quota. */
  quotaBytes: number;
}

/** The caller's memories for the audience of `context`. */
export class ScopedMemories implements MemoryAccess {
  readonly #store: ScopedStore;
  readonly #context: IdentityContext;
  readonly #limits: MemoryLimits;

  constructor(store: ScopedStore, context: IdentityContext, limits: MemoryLimits) {
    assertContext(context);
    this.#store = store;
    this.#context = context;
    this.#limits = limits;
  }

  fullName(key: string): string {
    return `workspace:${this.#context.workspaceId}:user:${this.#context.userId}:${key}`;
  }

  async store(key: string, value: string, now: number): Promise<string> {
    const validation = validateInput(memorySchema, { key, value });
    if (!validation.ok) throw createInvalidInputError(validation.problems);
    const memory = validation.value;
    const signature = createSignature(memory);
    const { maxMemoryCount, quotaBytes } = this.#limits;
    await this.#withRepository('write', async (repository, { storage }) => {
      await assertMemoryStorageAvailable(storage, quotaBytes, {
        userId: this.#context.userId,
        audience: getAudienceKey(this.#context.audience),
        key: memory.key,
        byteCount: Buffer.byteLength(memory.key + memory.value + signature),
      });
      if (!(await repository.delete(memory.key)) && (await repository.count()) >= maxMemoryCount)
        throw createCountLimitError(maxMemoryCount);
      await repository.add(memory, signature, now);
    });
    return memory.key;
  }

  async forget(name: string): Promise<boolean> {
    const prefix = this.fullName('');
    const key = memoryKeySchema.safeParse(name.startsWith(prefix) ? name.slice(prefix.length) : name);
    return key.success && this.#withRepository('write', (repository) => repository.delete(key.data));
  }

  list(page: Page): Promise<Memory[]> {
    return this.#withRepository('read', (repository) => repository.listRecent(page));
  }

  async search(query: string): Promise<Memory[]> {
    const matches = await searchMemories((work) => this.#withRepository('read', work), query);
    return matches?.slice(0, MAX_RESULT_COUNT) ?? this.list({ limit: MAX_RESULT_COUNT, offset: 0 });
  }

  recall(message: string): Promise<Memory[]> {
    return this.#recall(message).catch((error: unknown) => (error instanceof Refusal ? [] : Promise.reject(error)));
  }

  /** The memories that match the message, then the newest. */
  async #recall(message: string): Promise<Memory[]> {
    const newest = await this.list({ limit: MAX_RECALL_COUNT + 1, offset: 0 });
    if (newest.length <= MAX_RECALL_COUNT) return newest;
    const matches = await this.search(message);
    const unmatched = newest.filter(({ key }) => !matches.some((memory) => memory.key === key));
    return [...matches, ...unmatched].slice(0, MAX_RECALL_COUNT);
  }

  #withRepository<T>(
    access: 'read' | 'write',
    work: (repository: MemoryRepository, data: TenantRepositories) => Promise<T>,
  ): Promise<T> {
    const { userId, role, audience } = this.#context;
    assertPermission(role, 'store_memories');
    return this.#store[access]((data) => work(data.memories(userId, getAudienceKey(audience)), data));
  }
}
