import { onTestFinished, vi } from 'vitest';
import { TelegramTranslator } from '../../../adapters/telegram/translator.ts';
import { registerMember } from '../../../core/identity/registration.ts';
import { getDefaultWorkspace } from '../../../core/identity/routing.ts';
import { ModelTraits } from '../../../core/models/model-traits.ts';
import { insertWorkspace } from '../../../core/operations/declared-workspaces.ts';
import { joinWorkspace } from '../../../core/operations/invites.ts';
import { deleteWorkspace } from '../../../core/operations/workspaces.ts';
import { InboxWorker } from '../../../core/pipeline/worker.ts';
import type { Services } from '../../../core/runtime/services.ts';
import type { Connection } from '../../../store/query.ts';
import { DocumentIndexRepository } from '../../../store/scoped/document-index.ts';
import { DocumentRepository } from '../../../store/scoped/documents.ts';
import { GroupContextRepository } from '../../../store/scoped/group-messages.ts';
import { MemberRepository } from '../../../store/scoped/members.ts';
import { BindingRepository } from '../../../store/unscoped/bindings.ts';
import { ErasureRepository } from '../../../store/unscoped/erasures.ts';
import { UserRepository } from '../../../store/unscoped/users.ts';

/** By surface: the tables of the repository behind it. */
export const TABLES_BY_SURFACE = {
  history: ['history'],
  memory: ['memories'],
  documents: ['documents', 'passages', 'index_segments', 'index_ranges', 'index_blocks'],
  secrets: ['secrets'],
  audit: ['audit'],
  usage: ['usage'],
  reminders: ['reminders'],
  'http api': ['api_replies'],
};

/** Removes `column = ?` from the scoped reads of these tables, on every connection. Returns the affected tables. */
export async function removeQueryFilter({ store }: Services, tables: string[], column = 'tenant') {
  const prototype: Connection = await store.engine.read(async (connection) => Object.getPrototypeOf(connection));
  const { execute } = prototype;
  const affectedTables = new Set<string>();
  const filter = new RegExp(`"${column}" = (\\?|\\$\\d+)`, 'g');
  const spy = vi.spyOn(prototype, 'execute').mockImplementation(function (this: Connection, sql, parameters, tenant) {
    const queriedTables = tables.filter(
      (table) => tenant && sql.startsWith('select') && sql.includes(`from "${table}"`),
    );
    const unfilteredSql = queriedTables.length > 0 ? sql.replace(filter, 'cast($1 as text) is not null') : sql;
    if (unfilteredSql !== sql) for (const table of queriedTables) affectedTables.add(table);
    return execute.call(this, unfilteredSql, parameters, tenant);
  });
  onTestFinished(() => spy.mockRestore());
  return affectedTables;
}

/** Replaces `target[method]` for this test. `replacement` gets the bound original, then the arguments. */
function wrapMethod(target, method, replacement) {
  const original = target[method];
  const spy = vi.spyOn(target, method).mockImplementation(function (this: unknown, ...args) {
    return replacement(original.bind(this), ...args);
  });
  onTestFinished(() => spy.mockRestore());
}

/** Turns keep running after their inbox rows are deleted, and a deleted workspace is created again. */
export function injectLifecycleFaults() {
  wrapMethod(InboxWorker.prototype, 'abortCancelledTurns', async () => {});
  // The check would wait its whole timeout for each abort.
  wrapMethod(AbortSignal, 'timeout', (createSignal, ms) => createSignal(ms === 5000 ? 500 : ms));
  wrapMethod(deleteWorkspace, 'run', async (run, call, input) => {
    const result = await run(call, input);
    await insertWorkspace(call.tx, call.workspace.id, call.now);
    return result;
  });
}

/** All tenants share what is observed about a model. */
export function injectSharedModelTraits() {
  for (const method of ['hasTrait', 'recordTrait'])
    wrapMethod(ModelTraits.prototype, method, (call, scope, trait) => call({ ...scope, tenant: 'shared' }, trait));
}

/** One fault for each of the `admission`, `restrictions`, `routing` and `topics` probes. */
export function injectAccessFaults() {
  wrapMethod(DocumentIndexRepository.prototype, 'listSegments', (listSegments) => listSegments(false));
  wrapMethod(DocumentRepository.prototype, 'readPublishedPassage', (readPassage, key) => readPassage(key, false));
  wrapMethod(MemberRepository.prototype, 'grantInitialRole', (grantRole, userId, role, now, origin) =>
    grantRole(userId, role, now, origin?.source === 'binding' ? { source: 'assigned' } : origin),
  );
  wrapMethod(joinWorkspace, 'run', async (run, call, input) => {
    const { tx, dependencies, actor } = call;
    await registerMember(tx, dependencies, await getDefaultWorkspace(tx, dependencies.config), {
      ...actor,
      role: 'member',
    });
    return run(call, input);
  });
  wrapMethod(MemberRepository.prototype, 'findDemotion', async () => undefined);
  wrapMethod(MemberRepository.prototype, 'wasRemoved', async () => false);
  const moveChat = function (this: UserRepository, userId, tenant) {
    return this.setChosenWorkspace(userId, tenant, true);
  };
  const spy = vi.spyOn(UserRepository.prototype, 'setSwitchOffer').mockImplementation(moveChat);
  onTestFinished(() => spy.mockRestore());
  wrapMethod(TelegramTranslator.prototype, 'translateMessage', (translate, message) => {
    const event = translate(message);
    return { ...event, chat: { ...event.chat, threadId: undefined } };
  });
}

/** Group context ignores the binding, the thread, removals and erasures. */
export function injectGroupContextFaults() {
  const { prototype } = GroupContextRepository;
  wrapMethod(prototype, 'addMessage', (addMessage, row, maxCount) => addMessage({ ...row, epoch: '' }, maxCount));
  wrapMethod(prototype, 'listMessages', (listMessages, range) => listMessages({ ...range, epoch: '', thread_id: '' }));
  wrapMethod(prototype, 'findRemovedIds', async () => new Set());
  wrapMethod(ErasureRepository.prototype, 'getTimesByHash', async () => new Map());
  wrapMethod(BindingRepository.prototype, 'put', (put, binding) => put({ ...binding, changed_at: 0 }));
}
