import type { AgentLoopInput } from '../agent/loop.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { Tool } from '../contracts/tool.ts';
import { evaluateToolAccess } from '../identity/tool-authorization.ts';
import type { TransactionRunner } from '../memory/memory-location.ts';
import { buildOutboundMessage } from '../queue/outbox.ts';
import { createScopedResources, type ScopedResources } from '../tools/scoped-resources.ts';
import type { Task } from './task.ts';
import { ToolRunner, type ToolRunnerDependencies } from './tool-runner.ts';
import type { Turn } from './turn.ts';

const REMINDER_TOOLS = new Set(['reminder_set', 'reminder_cancel']);

/** Writes are fenced, so that a tool cannot write for a user who was erased while it ran. */
export function createTurnResources(
  dependencies: ToolRunnerDependencies,
  task: Task,
  context: IdentityContext,
): ScopedResources {
  const runInMainStore: TransactionRunner = (access, work) =>
    access === 'read' ? dependencies.store.read(work) : task.write(work);
  return createScopedResources(dependencies, runInMainStore, {
    workspace: task.caller.workspace,
    context,
    envelope: task.envelope,
  });
}

/** Whether the turn's sink can deliver the result of `tool`. */
function isDeliverable({ task, context, settings }: Turn, tool: Tool): boolean {
  const { supportsDeferredMessages, supportsApprovals } = task.sink.policy;
  if (!supportsDeferredMessages && REMINDER_TOOLS.has(tool.name)) return false;
  return supportsApprovals || evaluateToolAccess(context, settings, tool).effect !== 'supervised';
}

/** Returns the tools to offer to the model, and the function that runs its calls. */
export async function prepareTools(
  dependencies: ToolRunnerDependencies,
  turn: Turn,
  hasDocuments: boolean,
): Promise<Pick<AgentLoopInput, 'tools' | 'runToolCalls'>> {
  const { task, context, settings, budget, toolRegistry } = turn;
  const { language } = context;
  const tools = (await toolRegistry.listTools(task.caller.workspace)).filter(
    (tool) => (hasDocuments || tool.name !== 'knowledge_search') && isDeliverable(turn, tool),
  );
  const runner = new ToolRunner({
    dependencies,
    task,
    toolRegistry,
    tools,
    createResources: (currentContext) => createTurnResources(dependencies, task, currentContext),
    write: (work) => task.write((tx) => budget.settleInTransaction(tx).then(() => work(tx))),
    notifyCaller: (tx, message) =>
      task.sink.sendNotice(tx, task.envelope, language, buildOutboundMessage(message, language)),
  });
  return {
    tools: tools.filter((tool) => evaluateToolAccess(context, settings, tool).effect !== 'deny'),
    runToolCalls: (journal, calls) => {
      turn.hasCalledTools = true;
      return runner.runCalls(journal, calls);
    },
  };
}
