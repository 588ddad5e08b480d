import type { ApprovalState } from '../../store/scoped/approvals.ts';
import type { Transaction } from '../../store/store.ts';
import { encodeJournal } from '../agent/codecs.ts';
import type { Journal, ToolCallState } from '../agent/loop.ts';
import { writeAuditEntry } from '../audit/audit-writer.ts';
import type { Log } from '../common/log.ts';
import type { ValidationResult } from '../common/schemas.ts';
import { truncateUtf8, tryParseJson } from '../common/strings.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { ToolCall } from '../contracts/model.ts';
import { type Tool, ToolError, type ToolScope } from '../contracts/tool.ts';
import { createAccessDeniedError } from '../i18n/errors/general.ts';
import {
  createApprovalCancelledError,
  createApprovalDeniedError,
  createApprovalExpiredError,
  createToolDeniedError,
} from '../i18n/errors/tools.ts';
import { Refusal } from '../i18n/refusal.ts';
import { recordRefusal } from '../identity/refusal-log.ts';
import { resolveCaller } from '../identity/resolver.ts';
import { evaluateToolAccess } from '../identity/tool-authorization.ts';
import type { TenantDatabasePool } from '../memory/tenant-databases.ts';
import type { TelemetryEmitter } from '../telemetry/events.ts';
import { getTraceFields } from '../telemetry/events.ts';
import { formatArguments, restoreArguments } from '../tools/approval-arguments.ts';
import {
  findMcpServer,
  hashToolSchema,
  hasServerChanged,
  MAX_CALLS_PER_APPROVAL_REQUEST,
  type WaitingCallEntry,
} from '../tools/approval-target.ts';
import { runWithScope } from '../tools/run-with-scope.ts';
import { ApprovalRequestBatch } from './approval-request.ts';
import {
  type ResumeDependencies,
  type ResumeOptions,
  settleApproval,
  waitForApprovedServers,
} from './approval-resume.ts';
import type { Task } from './task.ts';

const MAX_CALLS_PER_STEP = 32;
const INTERRUPTED_RESULT =
  'The call was interrupted by a restart. It may or may not have taken effect, and was not run again.';
const APPROVAL_REQUEST_FULL_RESULT = `Not run: one approval request holds at most ${MAX_CALLS_PER_APPROVAL_REQUEST} calls. Repeat this call if it is still needed.`;

export interface ToolRunnerDependencies extends ResumeDependencies {
  readonly ownDatabases: TenantDatabasePool;
  readonly log: Log;
  readonly steps: TelemetryEmitter;
}

interface ToolRunnerOptions extends ResumeOptions {
  dependencies: ToolRunnerDependencies;
  /** Every tool that exists for this turn, allowed or not. */
  tools: readonly Tool[];
  createResources(context: IdentityContext): Omit<ToolScope, 'context' | 'signal' | 'now'>;
}

/** A call that passed authorization. */
interface AuthorizedCall {
  index: number;
  tool: Tool;
  args: unknown;
}

/** The inputs of one step's checks. */
interface StepContext {
  tx: Transaction;
  task: Task;
  context: IdentityContext;
  approvalRequests: ApprovalRequestBatch;
  /** The result of `waitForApprovedServers`. */
  serverTools: ReadonlyMap<string, readonly Tool[] | undefined>;
}

function parseArguments(tool: Tool, call: ToolCall): { raw: unknown; args: ValidationResult<unknown> } {
  const raw = tryParseJson(call.arguments.trim() || '{}');
  return { raw, args: raw === undefined ? { ok: false, problems: ['they are not JSON'] } : tool.parse(raw) };
}

const createErrorState = (content: string): ToolCallState => ({ state: 'done', content, isError: true });

/** Authorizes each tool call, and journals it before and after it runs. */
export class ToolRunner {
  readonly #options: ToolRunnerOptions;
  readonly #tools = new Map<string, Tool>();

  constructor(options: ToolRunnerOptions) {
    this.#options = options;
    for (const tool of options.tools) this.#tools.getOrInsert(tool.name, tool);
  }

  readonly runCalls = async (journal: Journal, calls: readonly ToolCall[]): Promise<void> => {
    const { dependencies, task, write } = this.#options;
    const previousStates = journal.calls ?? [];
    const waitingCalls = previousStates.filter((call) => call.state === 'waiting');
    const serverTools: StepContext['serverTools'] =
      waitingCalls.length > 0 ? await waitForApprovedServers(this.#options, waitingCalls) : new Map();
    // A server that started late is missing from `options.tools`, and the model may call it again.
    for (const tool of serverTools.values().flatMap((listed) => listed ?? [])) this.#tools.getOrInsert(tool.name, tool);
    const step = await write(async (tx) => {
      // A role or policy may have changed since the model was shown its tools.
      const caller = await resolveCaller(tx, dependencies, task.envelope.origin);
      if (!caller?.context) throw createAccessDeniedError(caller?.denialReason);
      const { context } = caller;
      const states: ToolCallState[] = [];
      const authorized: AuthorizedCall[] = [];
      const currentTask = { ...task, caller };
      const approvalRequests = new ApprovalRequestBatch(tx, dependencies, currentTask, context);
      const stepContext = { tx, task: currentTask, context, serverTools, approvalRequests };
      for (const [index, call] of calls.entries()) {
        const state = previousStates[index] ?? { state: 'new' };
        const next =
          index < MAX_CALLS_PER_STEP
            ? await this.#advanceCall(stepContext, call, state)
            : createErrorState('Too many calls at once.');
        if ('tool' in next) authorized.push({ index, ...next });
        states.push('tool' in next ? { state: 'running' } : next);
      }
      for (const notice of await approvalRequests.sendRequests()) await this.#options.notifyCaller(tx, notice);
      await tx.inbox.setJournal(task.row.id, encodeJournal({ ...journal, calls: states }));
      return { context, states, authorized };
    });
    journal.calls = step.states;
    await Promise.all(step.authorized.map((call) => this.#executeCall(step.context, journal, call)));
  };

  async #advanceCall(
    stepContext: StepContext,
    call: ToolCall,
    state: ToolCallState,
  ): Promise<ToolCallState | Omit<AuthorizedCall, 'index'>> {
    const { dependencies } = this.#options;
    const { tx, task, context, approvalRequests } = stepContext;
    if (state.state === 'done') return state;
    const tool = this.#tools.get(call.name);
    // An unknown tool name may contain conversation text, so it is not audited.
    const target = tool || state.state === 'waiting' ? call.name : 'unknown';
    const auditEntry = { tenant: context.tenant, action: 'tool.call', target };
    const recordFailure = async (detail: string, content: string): Promise<ToolCallState> => {
      await writeAuditEntry(tx, dependencies, context, { ...auditEntry, outcome: 'failed', detail });
      return createErrorState(content);
    };
    if (state.state === 'running') return recordFailure('interrupted', INTERRUPTED_RESULT);
    try {
      if (state.state === 'waiting') {
        const authorized = await this.#resumeCall(stepContext, call, state);
        if (authorized)
          await writeAuditEntry(tx, dependencies, context, { ...auditEntry, outcome: 'ok', detail: 'approved' });
        return authorized ?? state;
      }
      if (!tool) throw createToolDeniedError('that tool');
      const decision = evaluateToolAccess(
        context,
        getWorkspaceSettings(dependencies.config, task.caller.workspace),
        tool,
      );
      if (decision.effect === 'deny') throw decision.reason;
      const { raw, args } = parseArguments(tool, call);
      if (!args.ok) return await recordFailure('bad_arguments', `Invalid arguments: ${args.problems.join('; ')}`);
      if (decision.effect === 'supervised') {
        if (approvalRequests.isFull) return createErrorState(APPROVAL_REQUEST_FULL_RESULT);
        return await approvalRequests.addCall(tool, formatArguments(args.value, raw));
      }
      await writeAuditEntry(tx, dependencies, context, { ...auditEntry, outcome: 'ok' });
      return { tool, args: args.value };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await recordRefusal(tx, dependencies, context, error, auditEntry);
      return createErrorState(`Refused: ${error.message}`);
    }
  }

  /** Returns the approved call, or undefined while it must wait. Throws a `Refusal` if it will never run. */
  async #resumeCall(
    stepContext: StepContext,
    call: ToolCall,
    waiting: WaitingCallEntry,
  ): Promise<Omit<AuthorizedCall, 'index'> | undefined> {
    const { dependencies, toolRegistry } = this.#options;
    const { tx, task, context, serverTools } = stepContext;
    const { workspace } = task.caller;
    const { approvalId, target } = waiting;
    const cancelCall = async (state: ApprovalState): Promise<never> => {
      await settleApproval(this.#options, tx, approvalId, state);
      throw createApprovalCancelledError(call.name, state);
    };
    const approval = await tx.workspace(context.tenant).approvals.findById(approvalId, dependencies.clock.now());
    if (!approval || approval.state === 'expired') throw createApprovalExpiredError(call.name);
    if (approval.state === 'pending') return undefined;
    if (approval.state === 'denied') throw createApprovalDeniedError(call.name);
    if (approval.state !== 'approved' && approval.state !== 'deferred') return cancelCall(approval.state);
    if (await hasServerChanged(tx, dependencies, workspace, call.name, target)) return cancelCall('changed');

    let tool = this.#tools.get(call.name);
    if (!toolRegistry.isLocal(call.name) && findMcpServer(dependencies, workspace, call.name)) {
      // Approved after this step began to wait for servers. The turn runs again at once, and waits then.
      if (!serverTools.has(call.name)) return undefined;
      const listed = serverTools.get(call.name);
      if (!listed) return cancelCall('unavailable');
      tool = listed.find(({ name }) => name === call.name);
    }
    if (!tool || (target?.schemaHash && target.schemaHash !== hashToolSchema(tool))) return cancelCall('changed');
    if (evaluateToolAccess(context, getWorkspaceSettings(dependencies.config, workspace), tool).effect === 'deny')
      return cancelCall('forbidden');
    const { raw, args } = parseArguments(tool, call);
    const restored = args.ok && (target ? restoreArguments(approval.arguments, args.value, raw) : args);
    if (!restored) return cancelCall('changed');
    await settleApproval(this.#options, tx, approvalId, 'started');
    return { tool, args: restored.value };
  }

  async #executeCall(context: IdentityContext, journal: Journal, { index, tool, args }: AuthorizedCall): Promise<void> {
    const { dependencies, task, write } = this.#options;
    const { tool_result_bytes, tool_seconds } = dependencies.config.limits;
    const startedAt = dependencies.clock.now();
    let result: Extract<ToolCallState, { state: 'done' }>;
    try {
      const scope = { ...this.#options.createResources(context), context };
      const content = await runWithScope(
        dependencies,
        scope,
        { signal: task.abortController.signal, seconds: tool_seconds },
        (toolScope) => tool.run(args, toolScope),
      );
      result = { state: 'done', content: content || '(no output)' };
    } catch (error) {
      task.abortController.signal.throwIfAborted();
      const isUserFacing = error instanceof ToolError || error instanceof Refusal;
      // A tool's own error can quote its arguments, so the log gets only the error name.
      const logFields = { tool: tool.name, tenant: context.tenant, request_id: context.requestId };
      if (!isUserFacing)
        dependencies.log.warn(
          { ...logFields, kind: error instanceof Error ? error.name : typeof error },
          'a tool failed',
        );
      result = { state: 'done', content: isUserFacing ? error.message : 'The tool failed.', isError: true };
    }
    const timing = { startedAt, endedAt: dependencies.clock.now(), failure: result.isError ? 'failed' : undefined };
    dependencies.steps.record({ name: 'tool', ...getTraceFields(context), tool: tool.name, ...timing });
    result.content = truncateUtf8(result.content, tool_result_bytes);
    journal.calls?.splice(index, 1, result);
    await write(async (tx) => {
      await tx.inbox.setJournal(task.row.id, encodeJournal(journal));
      const auditEntry = {
        tenant: context.tenant,
        action: 'tool.result',
        target: tool.name,
        outcome: 'failed',
      } as const;
      if (result.isError) await writeAuditEntry(tx, dependencies, context, auditEntry);
    });
  }
}
