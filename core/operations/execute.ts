import type { z } from 'zod';
import type { Transaction } from '../../store/store.ts';
import type { PurgeJobFilter } from '../../store/unscoped/maintenance.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { type AuditFields, DEPLOYMENT_TENANT, writeAuditEntry } from '../audit/audit-writer.ts';
import { validateInput } from '../common/schemas.ts';
import type { Role } from '../contracts/roles.ts';
import { REASON_NOT_STORED_TEXT } from '../i18n/commands/basics.ts';
import { createErasurePendingError } from '../i18n/erasure.ts';
import {
  createInvalidInputError,
  createOperatorOnlyError,
  createWorkspaceNotFoundError,
} from '../i18n/errors/general.ts';
import { Refusal } from '../i18n/refusal.ts';
import { assertPermission } from '../identity/authorization.ts';
import { resolveChatRole } from '../identity/effective-role.ts';
import { recordRefusal } from '../identity/refusal-log.ts';
import {
  type Actor,
  isWorkspaceRestricted,
  type Operation,
  type OperationContext,
  type OperationDependencies,
  type Operator,
} from './operation.ts';
import { finishPurgeJobs } from './purge-jobs.ts';

/** Records `refusal` in the caller's workspace, omitting any user or workspace name from outside it. */
async function recordPersonRefusal(
  tx: Transaction,
  dependencies: OperationDependencies,
  person: Extract<Actor, { kind: 'person' }>,
  { name: action, access }: Pick<Operation, 'name' | 'access'>,
  refusal: Refusal,
  target: string | undefined,
): Promise<void> {
  // A non-member's export would include the row, and reveal this workspace and its Admin.
  const isMember = target !== undefined && (await tx.workspace(person.tenant).members.find(target));
  // The holder of a pinned account can forge `/why` from any user.
  const mayNameOtherWorkspace = access === 'self' && refusal.kind === 'conflict' && !person.workspaceRestricted;
  const storedRefusal = mayNameOtherWorkspace ? { code: refusal.code, phrase: REASON_NOT_STORED_TEXT } : refusal;
  await recordRefusal(tx, dependencies, person, storedRefusal, { action, target: isMember ? target : undefined });
}

interface OperationTargets {
  workspace?: string;
  user?: string;
}

interface Authorization {
  workspace: Workspace | undefined;
  role: Role | undefined;
}

/** Authorizes every operation. A workspace that `actor` cannot access gives the same error as a nonexistent one. */
async function authorizeOperation(
  tx: Transaction,
  dependencies: OperationDependencies,
  actor: Actor,
  { access }: Pick<Operation, 'access'>,
  input: OperationTargets,
): Promise<Authorization> {
  const workspace = input.workspace === undefined ? undefined : await tx.workspaces.findById(input.workspace);
  if (actor.kind === 'operator') {
    if (input.workspace !== undefined && !workspace) throw createWorkspaceNotFoundError();
    return { workspace, role: undefined };
  }
  if (access === 'self' && input.user === actor.userId) return { workspace: undefined, role: undefined };
  if (access === 'self' || access === 'operator' || input.workspace === undefined) throw createOperatorOnlyError();
  if (!workspace || (actor.workspaceRestricted && workspace.tenant !== actor.tenant))
    throw createWorkspaceNotFoundError();
  const role = (await resolveChatRole(tx, dependencies, workspace, actor)).effectiveRole?.role;
  assertPermission(role, access);
  return { workspace, role };
}

/**
 * Locks the users and the workspace of a mutating operation. `authorize` runs before, so that a refused caller delays
 * nobody, and again after, since the previous holder of a lock may have changed the role or deleted the workspace.
 */
async function authorizeAndLock(
  tx: Transaction,
  actor: Actor,
  { exclusive }: Pick<Operation, 'exclusive'>,
  { user }: OperationTargets,
  authorize: () => Promise<Authorization>,
): Promise<Authorization> {
  const { workspace } = await authorize();
  const { locks } = tx;
  if (user !== undefined) await locks.lockUserData(user, exclusive ? 'exclusive' : 'shared');
  if (actor.kind === 'person' && actor.userId !== user) await locks.lockUserData(actor.userId, 'shared');
  if (workspace && exclusive) await locks.lockWorkspaceData(workspace.tenant, 'exclusive');
  if (user !== undefined) await locks.lockUserManagement(user);
  if (workspace) await locks.lockWorkspaceManagement(workspace.tenant);
  const authorization = await authorize();
  // The id may now belong to a new workspace, which is not locked.
  if (authorization.workspace?.tenant !== workspace?.tenant) throw createWorkspaceNotFoundError();
  return authorization;
}

/** The operations that read history, usage or audit rows, which a pending erasure has not finished removing. */
const ERASABLE_ROW_READER_PATTERN = /^audit\.|^usage\.(list|report|top)$|\.export$/;
/** The operator's listings can span workspaces, so they would also show the members of one that is being deleted. */
const MEMBER_LISTING_PATTERN = /^identity\.(list|info)$/;

/**
 * Keeps the rows of pending purge jobs out of results. The operator's request runs those jobs first. A person's is
 * refused instead, since it may share its transaction with other users' messages.
 */
async function waitForPurgeOrRefuse(
  { tx, dependencies, actor, workspace }: OperationContext,
  operationName: string,
): Promise<void> {
  const isOperatorListing = actor.kind === 'operator' && MEMBER_LISTING_PATTERN.test(operationName);
  if (!isOperatorListing && !ERASABLE_ROW_READER_PATTERN.test(operationName)) return;
  const filter = { tenant: workspace?.tenant ?? (isWorkspaceRestricted(actor) ? actor.tenant : undefined) };
  const jobs = await tx.maintenance.listPurgeJobs(filter);
  if (jobs.length === 0) return;
  if (actor.kind === 'operator') {
    const subject = `purge ${jobs.map((job) => job.job_id).join()}`;
    return tx.runOutsideTransaction(subject, () => finishPurgeJobs(dependencies, filter, actor));
  }
  const tenants = filter.tenant === undefined ? await tx.users.listTenants(actor.userId) : [filter.tenant];
  if (jobs.some((job) => job.user_id !== null && tenants.includes(job.tenant))) throw createErasurePendingError();
}

export type OperationOutcome<Result> =
  /** After an erasure or a deletion, `result` is true only once no purge job matches `purgeFilter`. */
  | { ok: true; result: Result; purgeFilter?: PurgeJobFilter; finish?: Operation['finish'] }
  | { ok: false; refusal: Refusal };

/**
 * Validates, authorizes, runs and audits `operation` in `tx`. A refusal rolls back the operation's changes and is
 * returned, not thrown, so that its audit row is committed.
 */
export async function executeOperation<Schema extends z.ZodObject, Result>(
  tx: Transaction,
  dependencies: OperationDependencies,
  actor: Actor,
  operation: Operation<Schema, Result>,
  rawInput: z.input<Schema>,
): Promise<OperationOutcome<Result>> {
  const action = operation.name;
  let tenant = DEPLOYMENT_TENANT;
  let target: string | undefined;
  try {
    const validation = validateInput(operation.input, rawInput);
    if (!validation.ok) throw createInvalidInputError(validation.problems);
    const input = validation.value as z.output<Schema> & OperationTargets;
    target = input.user;
    const authorize = (): Promise<Authorization> => authorizeOperation(tx, dependencies, actor, operation, input);
    const { workspace, role } = await (operation.readOnly
      ? authorize()
      : authorizeAndLock(tx, actor, operation, input, authorize));
    tenant = workspace?.tenant ?? DEPLOYMENT_TENANT;
    let audited = operation.readOnly ?? false;
    const audit = (fields: AuditFields): Promise<void> => {
      audited = true;
      return writeAuditEntry(tx, dependencies, actor, { tenant, action, target, ...fields, outcome: 'ok' });
    };
    const context = {
      tx,
      dependencies,
      actor,
      now: dependencies.clock.now(),
      workspace: workspace as Workspace,
      role,
      audit,
    };
    await waitForPurgeOrRefuse(context, operation.name);
    const runAndAudit = async (): Promise<Result> => {
      const result = await operation.run(context, input);
      if (!audited) await audit({});
      return result;
    };
    const result = await (operation.readOnly ? runAndAudit() : tx.runInSavepoint(runAndAudit));
    const purgeFilter = operation.exclusive && { tenant: workspace?.tenant, userId: input.user };
    return { ok: true, result, purgeFilter, finish: operation.finish };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (actor.kind === 'person') await recordPersonRefusal(tx, dependencies, actor, operation, error, target);
    else if (!operation.readOnly)
      await recordRefusal(tx, dependencies, { ...actor, tenant }, error, { action, target });
    return { ok: false, refusal: error };
  }
}

/** Call after the commit. Throws the refusal, or returns the result once the operation's remaining steps have ended. */
export async function completeOperation<Result>(
  dependencies: OperationDependencies,
  outcome: OperationOutcome<Result>,
  options?: Pick<Operator, 'reportProgress'>,
): Promise<Result> {
  if (!outcome.ok) throw outcome.refusal;
  if (outcome.purgeFilter) await finishPurgeJobs(dependencies, outcome.purgeFilter, options);
  await outcome.finish?.(dependencies, options ?? {});
  return outcome.result;
}

/** Executes `operation` in its own transaction, and throws a refusal instead of returning it. */
export async function executeAsOperator<Schema extends z.ZodObject, Result>(
  dependencies: OperationDependencies,
  actor: Extract<Actor, { kind: 'operator' }>,
  operation: Operation<Schema, Result>,
  rawInput: z.input<Schema>,
): Promise<Result> {
  const work = (tx: Transaction): Promise<OperationOutcome<Result>> =>
    executeOperation(tx, dependencies, actor, operation, rawInput);
  const outcome = await (operation.readOnly ? dependencies.store.read(work) : dependencies.store.write(work));
  // The target may be missing because an interrupted command has begun to remove it.
  if (!outcome.ok && operation.exclusive && outcome.refusal.kind === 'not_found')
    await finishPurgeJobs(dependencies, {}, actor);
  return completeOperation(dependencies, outcome, actor);
}
