import type { ApprovalState } from '../../store/scoped/approvals.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import { TurnFailure } from '../agent/loop.ts';
import type { Clock } from '../common/clock.ts';
import { raceAbortSignal } from '../common/timeout.ts';
import type { Config } from '../config/config.ts';
import type { AnsweredStatus } from '../contracts/pending-request.ts';
import type { Tool } from '../contracts/tool.ts';
import type { Account } from '../delivery/account.ts';
import { notifyAdmins } from '../delivery/notify-admins.ts';
import { describeApprovalOutcome, describeApprovalState } from '../i18n/approvals.ts';
import type { SystemMessage } from '../queue/outbox.ts';
import type { Keyring } from '../secrets/keyring.ts';
import { findMcpServer, hasServerChanged, type WaitingCallEntry } from '../tools/approval-target.ts';
import type { Task } from './task.ts';
import type { ToolRegistry } from './tool-registry.ts';

export interface ResumeDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry<Account>;
}

export interface ResumeOptions {
  dependencies: ResumeDependencies;
  task: Task;
  toolRegistry: ToolRegistry;
  /** The turn's own fenced write. */
  write: Task['write'];
  notifyCaller(tx: Transaction, message: SystemMessage): Promise<void>;
}

/**
 * Waits for the MCP servers of the approved calls among `waitingCalls`. Maps each such call's tool name to the
 * current tools of its server, or to undefined if the server did not answer.
 */
export async function waitForApprovedServers(
  options: ResumeOptions,
  waitingCalls: readonly WaitingCallEntry[],
): Promise<Map<string, readonly Tool[] | undefined>> {
  const { dependencies, task, toolRegistry, write } = options;
  const { workspace } = task.caller;
  const { signal } = task.abortController;
  try {
    const serverByTool = await write(async (tx) => {
      const servers = new Map<string, string>();
      for (const { approvalId, target } of waitingCalls) {
        const approval = await tx.workspace(workspace.tenant).approvals.findById(approvalId, dependencies.clock.now());
        if (approval?.state !== 'approved' && approval?.state !== 'deferred') continue;
        const [server] = findMcpServer(dependencies, workspace, approval.tool) ?? [];
        if (server === undefined || toolRegistry.isLocal(approval.tool)) continue;
        if (!(await hasServerChanged(tx, dependencies, workspace, approval.tool, target)))
          servers.set(approval.tool, server);
      }
      return servers;
    });
    signal.throwIfAborted();
    const waits = new Map<string, Promise<readonly Tool[] | undefined>>();
    const entries = [...serverByTool].map(async ([tool, server]) => {
      const wait = waits.getOrInsertComputed(server, () => toolRegistry.waitForServer(workspace, server, signal));
      return [tool, await wait] as const;
    });
    return new Map(await raceAbortSignal(Promise.all(entries), signal));
  } catch (error) {
    if (signal.aborted) await reportStoppedCalls(options, waitingCalls);
    throw error;
  }
}

/** Notifies the Admins of approved calls whose turn was stopped or timed out. The turn's own write would be refused. */
function reportStoppedCalls(
  { dependencies, task }: ResumeOptions,
  waitingCalls: readonly WaitingCallEntry[],
): Promise<void> {
  const { workspace } = task.caller;
  return dependencies.store.write(async (tx) => {
    const { approvals } = tx.workspace(workspace.tenant);
    await approvals.lockTurn(task.row.id);
    for (const { approvalId } of waitingCalls) {
      const approval = await approvals.findById(approvalId, dependencies.clock.now());
      const isAllowed = approval?.state === 'approved' || approval?.state === 'deferred';
      // A turn that is released to another node is aborted too, but the next node resumes it.
      if (approval?.state !== 'stopped' && !(isAllowed && task.abortController.signal.reason instanceof TurnFailure))
        continue;
      await approvals.setState(approvalId, 'stopped');
      if (approval.approver !== 'admins') continue;
      await notifyAdmins(tx, dependencies, { workspace }, () => ({
        phrase: describeApprovalOutcome(approval, 'stopped'),
      }));
    }
  });
}

/** Stores the final `state` of an approval, and reports it to those whose last notice is now outdated. */
export async function settleApproval(
  { dependencies, task, notifyCaller }: ResumeOptions,
  tx: Transaction,
  approvalId: string,
  state: ApprovalState,
): Promise<void> {
  const { workspace, userId } = task.caller;
  const { approvals } = tx.workspace(workspace.tenant);
  const approval = await approvals.findById(approvalId, dependencies.clock.now());
  if (!approval) return;
  await approvals.setState(approvalId, state);
  const isCancelled = state !== 'started';
  if (isCancelled) await notifyCaller(tx, { phrase: describeApprovalState(approval.tool, state) });
  const isOutdated = approval.state === 'deferred' || (isCancelled && approval.state === 'approved');
  if (!isOutdated || approval.approver !== 'admins') return;
  const isCallerNotified = isCancelled && task.envelope.chat.direct && task.sink.policy.supportsDeferredMessages;
  const except = isCallerNotified ? userId : undefined;
  await notifyAdmins(tx, dependencies, { workspace, except }, () => ({
    phrase: describeApprovalOutcome(approval, state),
  }));
}

/** Lists the approved calls that did not run. Undefined if there are none. Call it before `approvals.detachFromTurn`. */
export async function listCancelledCalls(tx: Transaction, { row }: Task): Promise<AnsweredStatus['cancelledCalls']> {
  if (row.journal === null) return undefined;
  const calls = (await tx.workspace(row.tenant).approvals.listByTurn(row.id))
    .filter(({ state }) => state === 'forbidden' || state === 'changed' || state === 'unavailable')
    .map(({ approval_id: id, tool, state }) => ({ id, tool, state, message: describeApprovalState(tool, state).en }));
  return calls.length > 0 ? calls : undefined;
}
