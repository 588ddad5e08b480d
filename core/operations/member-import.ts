import { z } from 'zod';
import type { PendingImportRow } from '../../store/scoped/pending-imports.ts';
import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { createRandomId } from '../common/ids.ts';
import { runPacedStep } from '../common/paced-step.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import { hasMinRole, type Role } from '../contracts/roles.ts';
import { createInvalidInputError } from '../i18n/errors/general.ts';
import { Refusal } from '../i18n/refusal.ts';
import { decodeProfileLayer, encodeProfileLayer } from '../identity/codecs.ts';
import { findDemotion, wasRemoved } from '../identity/effective-role.ts';
import { executeOperation } from './execute.ts';
import { type MemberRow, parseMemberCsv } from './member-csv.ts';
import { assignRole } from './members.ts';
import { defineOperation, type OperationContext, type OperationDependencies, type Operator } from './operation.ts';
import { updateMemberProfile } from './profiles.ts';

const MAX_REPORTED_PROBLEMS = 50;
/** The rows in one transaction of a stepwise import. */
const STEP_ROW_COUNT = 50;

type ImportRow = Omit<MemberRow, 'row'> & { row?: number };

interface ImportTotals {
  added: number;
  notMoved: number;
  problems: string[];
}

function createImportError(problems: string[]): Refusal {
  const omittedCount = problems.length - MAX_REPORTED_PROBLEMS;
  const omittedNote = omittedCount > 0 ? [`and ${omittedCount} more`] : [];
  return createInvalidInputError([
    ...problems.slice(0, MAX_REPORTED_PROBLEMS),
    ...omittedNote,
    'Nothing was imported.',
  ]);
}

/** The file may predate a removal or a demotion, so only `identity.assign` can reverse either. */
async function assertNotRestricted(
  { tx, dependencies, workspace }: OperationContext<Workspace>,
  userId: string,
  role: Role,
): Promise<void> {
  const remedy = `Delete the row, or first run: foyer identity assign ${userId} --workspace ${workspace.id} --role ${role}`;
  if (await wasRemoved(tx, dependencies, workspace.tenant, userId)) {
    throw createInvalidInputError([
      `${userId} was removed from ${workspace.id}, and an import does not readmit. ${remedy}`,
    ]);
  }
  const demotion = await findDemotion(tx, dependencies, workspace.tenant, userId);
  if (demotion && !hasMinRole(demotion.role, role)) {
    throw createInvalidInputError([
      `${userId} was demoted to ${demotion.role}, and an import does not undo that. ${remedy}`,
    ]);
  }
}

/** Adds the outcome of each row to `totals`. A refused row does not stop the others. */
async function applyRows(context: OperationContext<Workspace>, rows: ImportRow[], totals: ImportTotals): Promise<void> {
  for (const { row, userId, role, profile } of rows) {
    if (row && context.actor.kind === 'operator') context.actor.reportProgress?.(`row ${row}`);
    try {
      await context.tx.users.lockUser(userId);
      await assertNotRestricted(context, userId, role);
      const assignment = await assignRole(context, userId, role);
      if (assignment.previous_role === null) totals.added++;
      if (assignment.direct_chat === 'elsewhere') totals.notMoved++;
      if (Object.keys(profile).length > 0) await updateMemberProfile(context, userId, profile);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      totals.problems.push(`row ${row}: ${error.message}`);
    }
  }
}

const createTotals = (): ImportTotals => ({ added: 0, notMoved: 0, problems: [] });

/** Rolls back the savepoint of a dry run. */
class DryRunRollback extends Error {}

interface ImportPlan {
  members: MemberRow[];
  /** Applied in the operation's own transaction. */
  immediateRows: MemberRow[];
  /** Checked by a dry run, and applied after the commit. */
  deferredRows: PendingImportRow[];
  deferredTotals: ImportTotals;
}

/**
 * Checks the rows in short transactions that are rolled back. Rows that add or change an Owner are left to the final
 * transaction, because the last-Owner rule depends on all of them.
 */
async function planStepwiseImport(context: OperationContext<Workspace>, members: MemberRow[]): Promise<ImportPlan> {
  const plan: ImportPlan = { members, immediateRows: [], deferredRows: [], deferredTotals: createTotals() };
  for (let index = 0; index < members.length; index += STEP_ROW_COUNT) {
    const rows = members.slice(index, index + STEP_ROW_COUNT);
    const checkStep = async (tx: Transaction): Promise<{ ownerRows: Set<MemberRow>; totals: ImportTotals }> => {
      const step = { ownerRows: new Set<MemberRow>(), totals: createTotals() };
      for (const member of rows) {
        const membership = await tx.workspace(context.workspace.tenant).members.find(member.userId);
        if (member.role === 'owner' || membership?.role === 'owner') step.ownerRows.add(member);
      }
      const otherRows = rows.filter((member) => !step.ownerRows.has(member));
      try {
        await tx.runInSavepoint(async () => {
          await applyRows({ ...context, tx, audit: async () => {} }, otherRows, step.totals);
          throw new DryRunRollback();
        });
      } catch (error) {
        if (!(error instanceof DryRunRollback)) throw error;
      }
      return step;
    };
    const { ownerRows, totals } = await runPacedStep(() => context.dependencies.store.write(checkStep));
    plan.deferredTotals.added += totals.added;
    plan.deferredTotals.notMoved += totals.notMoved;
    plan.deferredTotals.problems.push(...totals.problems);
    for (const member of rows) {
      if (ownerRows.has(member)) plan.immediateRows.push(member);
      else
        plan.deferredRows.push({
          user_id: member.userId,
          role: member.role,
          profile: encodeProfileLayer(member.profile),
        });
    }
  }
  return plan;
}

async function planImport(context: OperationContext<Workspace>, csv: string): Promise<ImportPlan> {
  const { dependencies, workspace, now } = context;
  const members = parseMemberCsv(csv, workspace.id);
  if (!members.ok) throw createImportError(members.problems);
  // SQLite runs one transaction at a time, so a running server's messages would wait for a long one.
  const isStepwise =
    members.value.length > STEP_ROW_COUNT &&
    dependencies.store.engine.dialect === 'sqlite' &&
    (await dependencies.store.read((tx) => tx.nodes.listAll())).some((node) => node.expires_at > now);
  if (isStepwise) return planStepwiseImport(context, members.value);
  return { members: members.value, immediateRows: members.value, deferredRows: [], deferredTotals: createTotals() };
}

/** A row whose user has been removed or demoted since the import was accepted is skipped. */
const applyPendingRows = defineOperation({
  name: 'identity.import',
  summary: 'Apply one step of an accepted import',
  access: 'operator',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run(context) {
    const storedRows = await context.tx.workspace(context.workspace.tenant).pendingImports.takeRows(STEP_ROW_COUNT);
    const rows = storedRows.map(({ user_id, role, profile }) => ({
      userId: user_id,
      role,
      profile: decodeProfileLayer(profile),
    }));
    await applyRows(context, rows, createTotals());
    return rows.length;
  },
});

/** Applies the rows of every accepted import, whichever process accepted it, until none remains or `signal` aborts. */
export async function finishPendingImports(
  dependencies: OperationDependencies,
  { signal, reportProgress }: { signal?: AbortSignal; reportProgress?(detail: string): void },
): Promise<void> {
  const operator: Operator = { kind: 'operator', channel: 'import', requestId: createRandomId(16) };
  if (!(await dependencies.store.read((tx) => tx.maintenance.findWorkspaceIdWithPendingImport()))) return;
  let totalRowCount = 0;
  while (!signal?.aborted) {
    const rowCount = await runPacedStep(async () => {
      return dependencies.store.write(async (tx) => {
        const workspace = await tx.maintenance.findWorkspaceIdWithPendingImport();
        if (!workspace) return 0;
        const outcome = await executeOperation(tx, dependencies, operator, applyPendingRows, { workspace });
        if (!outcome.ok) throw outcome.refusal;
        return outcome.result;
      });
    });
    if (rowCount === 0) return;
    totalRowCount += rowCount;
    reportProgress?.(`${totalRowCount.toLocaleString('en')} rows applied`);
  }
}

export const importMembers = defineOperation({
  name: 'identity.import',
  summary: 'Assign every member of a CSV file, or none',
  access: 'operator',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, csv: z.string() }),
  async run(context, { csv }) {
    const { tx, workspace } = context;
    const plan = await tx.runOutsideTransaction(`import ${workspace.tenant}`, () => planImport(context, csv));
    const totals = structuredClone(plan.deferredTotals);
    await applyRows(context, plan.immediateRows, totals);
    if (totals.problems.length > 0) throw createImportError(totals.problems);
    await tx.workspace(workspace.tenant).pendingImports.addRows(plan.deferredRows);
    const metadata = new Set(plan.members.flatMap((member) => Object.keys(member.profile.metadata ?? {})));
    return {
      workspace_id: workspace.id,
      added: totals.added,
      updated: plan.members.length - totals.added,
      not_moved: totals.notMoved,
      metadata_columns: [...metadata],
    };
  },
  finish: finishPendingImports,
});
