import type { Transaction } from '../../store/store.ts';
import type { CommandDispatcher } from '../commands/dispatcher.ts';
import type { RescheduleRequest } from '../common/scheduler.ts';
import type { Task } from '../turn/task.ts';
import type { TurnRunner } from '../turn/turn-runner.ts';
import { deduplicateMessage } from './stages/deduplicate.ts';
import { type DispatchDependencies, rejectTask, runQueuedCommand } from './stages/dispatch.ts';
import { type EnqueueDependencies, enqueueMessage } from './stages/enqueue.ts';
import { type LimitDependencies, limitMessage } from './stages/limit.ts';
import { type RegisterDependencies, registerMessage } from './stages/register.ts';
import { type ReceivedMessage, type RouteDependencies, routeMessage } from './stages/route.ts';
import type { InboxWorker } from './worker.ts';

// The path of a message:
//
//   adapter → filter → route → deduplicate → register → limit → enqueue      `ingestMessage`, one commit
//   worker → command | handler | agent → reply sink                          `processTask`, one commit at the end
//
// `InboundIngestor` applies `filterMessage` to a batch before it opens the transaction, so that ignored messages cost
// no write. Each later stage takes the output of the one before it, and adds its own fields.

export interface PipelineDependencies
  extends RouteDependencies,
    RegisterDependencies,
    LimitDependencies,
    EnqueueDependencies,
    DispatchDependencies {}

/** The components to which the stages pass a message. */
export interface PipelineComponents {
  readonly commands: CommandDispatcher;
  readonly worker: InboxWorker;
  readonly turns: TurnRunner;
}

/**
 * Determines the sender and the workspace of a message, and stores it. The adapter acknowledges after `tx` commits.
 * Returns false if the chat has no route or the message does not address the bot.
 */
export async function ingestMessage(
  tx: Transaction,
  dependencies: PipelineDependencies,
  components: PipelineComponents,
  received: ReceivedMessage,
): Promise<boolean> {
  await tx.locks.lockUserData(received.message.sender.id, 'shared');
  // Routing only reads. It precedes deduplication so that a message for an unbound chat stores no key.
  const routed = await routeMessage(tx, dependencies, components.commands, received);
  if (!routed) return false;
  // If the workspace was deleted after routing read it, the message has another route.
  if (!(await tx.workspaces.lockAgainstDeletion(routed.route.workspace.tenant)))
    return ingestMessage(tx, dependencies, components, received);
  if (!(await deduplicateMessage(tx, routed))) return true;
  const registered = await registerMessage(tx, dependencies, routed);
  const limited = await limitMessage(tx, dependencies, components.worker, registered);
  await enqueueMessage(tx, dependencies, components, limited);
  return true;
}

/** Processes the first inbox row of a partition, outside any transaction. Every branch replies through `task.sink`. */
export function processTask(
  dependencies: PipelineDependencies,
  components: PipelineComponents,
  task: Task,
): Promise<RescheduleRequest> {
  const invocation = task.row.kind === 'command' ? components.commands.parse(task.envelope.text) : undefined;
  if (invocation) return runQueuedCommand(dependencies, components, task, invocation);
  if (!task.caller.context) return rejectTask(dependencies, task);
  // Runs the embedding program's handler, and the agent unless the handler answers.
  return components.turns.runTurn(task);
}
