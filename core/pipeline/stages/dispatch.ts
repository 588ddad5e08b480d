import type { CommandDispatcher, CommandInvocation } from '../../commands/dispatcher.ts';
import type { Clock } from '../../common/clock.ts';
import { createAccessDeniedError } from '../../i18n/errors/general.ts';
import type { Keyring } from '../../secrets/keyring.ts';
import type { TelemetryEmitter } from '../../telemetry/events.ts';
import { getTraceFields } from '../../telemetry/events.ts';
import type { Task } from '../../turn/task.ts';
import { isRemovedUserInGroup, rejectMessage } from '../reject-message.ts';
import type { InboxWorker } from '../worker.ts';

export interface DispatchDependencies {
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly steps: TelemetryEmitter;
}

/** Runs the command in the transaction that deletes its inbox row. */
export async function runQueuedCommand(
  dependencies: DispatchDependencies,
  { commands, worker }: { commands: CommandDispatcher; worker: InboxWorker },
  task: Task,
  invocation: CommandInvocation,
): Promise<undefined> {
  const { clock, steps } = dependencies;
  const { envelope, account, caller } = task;
  const { chat } = envelope;
  const isChatAdmin =
    invocation.needsChatAdmin && !chat.direct && (await account.adapter.administers?.(caller.userId, chat));
  if (isRemovedUserInGroup(envelope) && !caller.context && !isChatAdmin)
    return void (await task.finish((tx) => rejectMessage(tx, dependencies, task, createAccessDeniedError('removed'))));
  const actor = { ...caller, administeredScopeIds: isChatAdmin ? chat.places : undefined };
  const startedAt = clock.now();
  await task.finish((tx) => commands.run(tx, { account, envelope, actor, worker }, invocation));
  steps.record({ name: 'command', ...getTraceFields(caller), startedAt, endedAt: clock.now() });
}

/** Ends a task whose caller lost access while it was queued. A summary or a reminder is dropped without a reply. */
export async function rejectTask(dependencies: DispatchDependencies, task: Task): Promise<undefined> {
  const { row, envelope, caller } = task;
  await task.finish(async (tx) => {
    if (row.kind === 'turn' && !envelope.isReminder)
      await rejectMessage(tx, dependencies, task, createAccessDeniedError(caller.denialReason));
  });
}
