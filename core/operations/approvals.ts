import { z } from 'zod';
import type { Approval, ApprovalState } from '../../store/scoped/approvals.ts';
import type { Transaction } from '../../store/store.ts';
import { decodeJournal } from '../agent/codecs.ts';
import { formatIsoTime } from '../common/clock.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { describeLateDecision } from '../i18n/approvals.ts';
import { createNotFoundError } from '../i18n/errors/general.ts';
import { createCallerApprovalOnlyError } from '../i18n/errors/tools.ts';
import { Refusal } from '../i18n/refusal.ts';
import { assertPermission } from '../identity/authorization.ts';
import { resolveChatRole } from '../identity/effective-role.ts';
import { resolveCaller } from '../identity/resolver.ts';
import { evaluateToolAccess } from '../identity/tool-authorization.ts';
import { decodeInboxPayload } from '../queue/codecs.ts';
import { WORK_AVAILABLE_SIGNAL } from '../queue/signals.ts';
import { findMcpServer, hasServerChanged } from '../tools/approval-target.ts';
import type { OperationDependencies } from './operation.ts';
import { defineOperation } from './operation.ts';

export const listApprovals = defineOperation({
  name: 'approval.list',
  summary: 'List the tool calls that wait for an Admin',
  access: 'configure_tools',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, include_finished: z.boolean().default(false) }),
  async run({ tx, workspace, now }, { include_finished }) {
    const { approvals } = tx.workspace(workspace.tenant);
    // Approvals that the caller decides contain memory text, which no role may read.
    const waiting = (await approvals.listPending(now)).filter(({ approver }) => approver === 'admins');
    const finished = include_finished ? await approvals.listFinished(now) : [];
    return [...waiting, ...finished].map((row) => ({
      id: row.approval_id,
      user_id: row.user_id,
      tool: row.tool,
      arguments: row.arguments,
      state: row.state,
      expires_at: formatIsoTime(row.expires_at),
    }));
  },
});

/** The state that approving leads to. The turn repeats these checks when it starts the call. */
async function checkApprovedCall(
  tx: Transaction,
  dependencies: OperationDependencies,
  { approval_id: id, tool: name }: Approval,
  turn: { payload: string; journal: string | null },
): Promise<ApprovalState> {
  const { origin } = decodeInboxPayload(turn.payload);
  const caller = await resolveCaller(tx, dependencies, origin);
  if (!caller?.context) return 'forbidden';
  const { workspace, context } = caller;
  const calls = turn.journal === null ? [] : (decodeJournal(turn.journal).calls ?? []);
  const waitingCalls = calls.filter((call) => call.state === 'waiting');
  const target = waitingCalls.find(({ approvalId }) => approvalId === id)?.target;
  if (await hasServerChanged(tx, dependencies, workspace, name, target)) return 'changed';
  const tool = dependencies.running?.listKnownTools(workspace.tenant).find((candidate) => candidate.name === name);
  if (!tool && dependencies.running && !findMcpServer(dependencies, workspace, name)) return 'changed';
  const toolMetadata = tool ?? { name, usualPolicy: 'supervised' };
  if (evaluateToolAccess(context, getWorkspaceSettings(dependencies.config, workspace), toolMetadata).effect === 'deny')
    return 'forbidden';
  return !tool || tool.isConnected?.() === false ? 'deferred' : 'approved';
}

export const decideApproval = defineOperation({
  name: 'approval.decide',
  summary: 'Approve or deny a waiting tool call',
  // The approval names its workspace, and the role there is checked below.
  access: 'self',
  input: createStrictObjectSchema({
    user: userIdSchema.optional(),
    id: nonEmptyStringSchema.toLowerCase(),
    approve: z.boolean(),
  }),
  async run({ tx, dependencies, actor, now, audit }, { id, approve }) {
    const approval = await tx.scheduledWork.findApproval(id);
    const workspace = approval && (await tx.workspaces.findByTenant(approval.tenant));
    if (!approval || !workspace) throw createNotFoundError();
    const { tenant } = workspace;
    if (actor.kind === 'person') {
      const role = (await resolveChatRole(tx, dependencies, workspace, actor)).effectiveRole?.role;
      if (!role || (actor.workspaceRestricted && actor.tenant !== tenant)) throw createNotFoundError();
      if (approval.approver === 'admins') assertPermission(role, 'configure_tools');
      else if (approval.user_id !== actor.userId) throw createCallerApprovalOnlyError();
    }
    const { approvals } = tx.workspace(tenant);
    const turn = await approvals.lockTurn(approval.inbox_id);
    const current = await approvals.findById(id, now);
    if (!current) throw createNotFoundError();
    if (!turn || current.state !== 'pending')
      throw new Refusal('conflict', 'approval_not_pending', describeLateDecision(approval.tool, current.state));
    const state = approve ? await checkApprovedCall(tx, dependencies, approval, turn) : 'denied';
    await approvals.setState(id, state);
    const approved = state === 'approved' || state === 'deferred';
    await audit({ tenant, target: approval.tool, detail: `${approved ? 'approved' : state} ${id}` });
    await tx.inbox.resumeTurn(approval.inbox_id);
    await tx.publishSignal(WORK_AVAILABLE_SIGNAL);
    return { id, tool: approval.tool, approved, state };
  },
});
