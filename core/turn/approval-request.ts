import type { Approval } from '../../store/scoped/approvals.ts';
import type { Transaction } from '../../store/store.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import { writeAuditEntry } from '../audit/audit-writer.ts';
import type { Clock } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import type { RescheduleRequest } from '../common/scheduler.ts';
import type { Config } from '../config/config.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { Tool } from '../contracts/tool.ts';
import type { Account } from '../delivery/account.ts';
import { getCommandFormatter } from '../delivery/account.ts';
import { listReachableAdmins, notifyAdmins } from '../delivery/notify-admins.ts';
import {
  APPROVE_ALL_LABEL,
  APPROVE_LABEL,
  DENY_ALL_LABEL,
  DENY_LABEL,
  describeAdminsNotified,
  describeApprovalRequest,
  describeDecisionCommands,
  OTHER_ADMINS_NOTIFIED_TEXT,
} from '../i18n/approvals.ts';
import { createApprovalLimitError, createNoApproverError } from '../i18n/errors/tools.ts';
import { type CommandFormatter, joinLines } from '../i18n/localized-text.ts';
import { evaluateAccess } from '../identity/authorization.ts';
import type { SystemMessage } from '../queue/outbox.ts';
import type { Keyring } from '../secrets/keyring.ts';
import {
  computeServerFingerprint,
  hashToolSchema,
  MAX_CALLS_PER_APPROVAL_REQUEST,
  type WaitingCallEntry,
} from '../tools/approval-target.ts';
import type { Task } from './task.ts';
import type { Turn } from './turn.ts';

interface ApprovalRequestDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry<Account>;
}

type NewApproval = Omit<Approval, 'tenant' | 'state'>;

const HOUR_MS = 3_600_000;

/** Collects the supervised calls of one step, so that each approver gets one message. Valid for one transaction. */
export class ApprovalRequestBatch {
  readonly #tx: Transaction;
  readonly #dependencies: ApprovalRequestDependencies;
  readonly #task: Task;
  readonly #context: IdentityContext;
  readonly #approvals: NewApproval[] = [];
  #hasReachableAdmin: boolean | undefined;

  constructor(tx: Transaction, dependencies: ApprovalRequestDependencies, task: Task, context: IdentityContext) {
    this.#tx = tx;
    this.#dependencies = dependencies;
    this.#task = task;
    this.#context = context;
  }

  get isFull(): boolean {
    return this.#approvals.length >= MAX_CALLS_PER_APPROVAL_REQUEST;
  }

  /** Stores an approval and returns its journal entry. Throws a `Refusal` if the Admins cannot be asked. */
  async addCall(tool: Tool, displayedArguments: string): Promise<WaitingCallEntry> {
    const [tx, dependencies, context] = [this.#tx, this.#dependencies, this.#context];
    const { row, caller } = this.#task;
    const { tenant } = context;
    const approval: NewApproval = {
      approval_id: createRandomId(8),
      inbox_id: row.id,
      user_id: context.userId,
      tool: tool.name,
      arguments: displayedArguments,
      approver: tool.ownData ? 'caller' : 'admins',
      expires_at: dependencies.clock.now() + dependencies.config.limits.approval_seconds * 1000,
    };
    if (approval.approver === 'admins') await this.#assertAdminsCanBeAsked(approval);
    await tx.workspace(tenant).approvals.add(approval);
    this.#approvals.push(approval);
    await writeAuditEntry(tx, dependencies, context, {
      tenant,
      action: 'approval.request',
      target: tool.name,
      outcome: 'ok',
      detail: approval.approval_id,
    });
    const target = tool.isConnected
      ? {
          serverFingerprint: await computeServerFingerprint(tx, dependencies, caller.workspace, tool.name),
          schemaHash: hashToolSchema(tool),
        }
      : {};
    return { state: 'waiting', approvalId: approval.approval_id, target };
  }

  /** Queues the request to the Admins, and returns the notices for the caller. */
  async sendRequests(): Promise<SystemMessage[]> {
    const { row, envelope, account, caller } = this.#task;
    const { caller: ownApprovals, admins: adminApprovals } = Object.groupBy(
      this.#approvals,
      ({ approver }) => approver,
    );
    const formatCommand = getCommandFormatter(account, envelope.chat.direct);
    const notices = ownApprovals ? [this.#buildRequest(ownApprovals, formatCommand)] : [];
    if (!adminApprovals) return notices;
    const except = this.#isCallerApprover ? caller.userId : undefined;
    const recipientCount = await notifyAdmins(
      this.#tx,
      this.#dependencies,
      { workspace: caller.workspace, except, approvalInboxId: row.id },
      (formatAdminCommand) => this.#buildRequest(adminApprovals, formatAdminCommand),
    );
    if (!this.#isCallerApprover) {
      const toolNames = [...new Set(adminApprovals.map(({ tool }) => tool))].join(', ');
      return [...notices, { phrase: describeAdminsNotified(formatCommand, toolNames) }];
    }
    const { phrase, buttons } = this.#buildRequest(adminApprovals, formatCommand);
    return [...notices, { phrase: joinLines(phrase, recipientCount > 0 && OTHER_ADMINS_NOTIFIED_TEXT), buttons }];
  }

  get #isCallerAdmin(): boolean {
    return evaluateAccess({ subject: this.#context, action: 'configure_tools' }).effect === 'allow';
  }

  /** An Admin in a direct chat gets the request as a reply, which also works where the bot cannot start a conversation. */
  get #isCallerApprover(): boolean {
    return this.#task.envelope.chat.direct && this.#isCallerAdmin;
  }

  async #assertAdminsCanBeAsked({ tool, user_id, expires_at }: NewApproval): Promise<void> {
    if (this.#isCallerApprover) return;
    const { workspace } = this.#task.caller;
    this.#hasReachableAdmin ??= (await listReachableAdmins(this.#tx, this.#dependencies, { workspace })).length > 0;
    if (!this.#hasReachableAdmin) throw createNoApproverError(tool);
    if (this.#isCallerAdmin) return;
    const limit = this.#dependencies.config.limits.unapproved_calls_per_hour;
    const unapprovedCount = await this.#tx
      .workspace(workspace.tenant)
      .approvals.countUnapproved(user_id, expires_at - HOUR_MS);
    if (unapprovedCount >= limit) throw createApprovalLimitError(limit);
  }

  /** Each call keeps its own id. The buttons decide all the calls that the message shows. */
  #buildRequest(approvals: readonly NewApproval[], formatCommand: CommandFormatter): SystemMessage {
    const { userId, displayName, workspaceId } = this.#context;
    const requester = displayName === userId ? userId : `${JSON.stringify(displayName)} (${userId})`;
    const minutes = Math.ceil(this.#dependencies.config.limits.approval_seconds / 60);
    const ids = approvals.map(({ approval_id }) => approval_id).join(' ');
    const hasSeveralCalls = approvals.length > 1;
    return {
      phrase: joinLines(
        ...approvals.flatMap((approval) => [
          describeApprovalRequest(requester, workspaceId, approval),
          describeDecisionCommands(formatCommand, approval, minutes),
        ]),
      ),
      buttons: [
        { label: hasSeveralCalls ? APPROVE_ALL_LABEL : APPROVE_LABEL, command: `/approve ${ids}` },
        { label: hasSeveralCalls ? DENY_ALL_LABEL : DENY_LABEL, command: `/deny ${ids}` },
      ],
    };
  }
}

/** Releases the turn until its approvals are decided or expire. Reschedules it immediately if none is pending. */
export function suspendTurn(clock: Clock, { task, context: { sessionId } }: Turn): Promise<RescheduleRequest> {
  const { row, envelope, sink } = task;
  return task.write(async (tx) => {
    const now = clock.now();
    const approvals = (await tx.workspace(row.tenant).approvals.listByTurn(row.id)).filter(
      ({ state, expires_at }) => state === 'pending' && expires_at > now,
    );
    if (approvals.length === 0) return { delayMs: 0 };
    await tx.inbox.suspendTurn(row.id, Math.min(...approvals.map(({ expires_at }) => expires_at)));
    await sink.reportSuspended(tx, envelope, { inboxId: row.id, sessionId, approvals });
    return undefined;
  });
}
