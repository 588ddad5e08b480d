import type { Transaction } from '../../../store/store.ts';
import type { CommandDispatcher } from '../../commands/dispatcher.ts';
import type { Config } from '../../config/config.ts';
import { getPartitionKey, type InboundMessage, isEmptyMessage } from '../../contracts/inbound.ts';
import type { Account } from '../../delivery/account.ts';
import { decodeInboxPayload, encodeInboxPayload } from '../../queue/codecs.ts';
import { listMessages, toQueuedMessage } from '../../queue/inbox.ts';
import { getMessageBytes, isWithinBatchBytes } from '../batching.ts';
import type { InboxWorker } from '../worker.ts';

/**
 * Replaces the sender's own queued message with `edited`. Does nothing if its turn has started, or if `edited` is
 * empty, is a command or exceeds `limits.message_bytes`.
 */
export async function applyEdit(
  tx: Transaction,
  { config }: { config: Config },
  { commands, worker }: { commands: CommandDispatcher; worker: InboxWorker },
  { settings }: Account,
  edited: InboundMessage,
): Promise<void> {
  const { sender, chat, messageId } = edited;
  if (sender.kind !== 'person' || messageId === undefined || isEmptyMessage(edited)) return;
  if (getMessageBytes(edited) > config.limits.message_bytes || (!edited.forward && commands.parse(edited.text))) return;
  for (const row of await tx.inbox.lockUserTurns(getPartitionKey(settings.name, chat), sender.id)) {
    const envelope = decodeInboxPayload(row.payload);
    const queuedMessages = listMessages(envelope);
    const index = queuedMessages.findIndex((message) => message.messageId === messageId);
    const original = queuedMessages[index];
    if (!original) continue;
    // An edit changes neither what a message replies to nor its origin, and a platform's event may omit both.
    const { quote = edited.quote, forward = edited.forward } = original;
    const messages = queuedMessages.with(index, { ...toQueuedMessage(edited), quote, forward });
    if ((messages.length > 1 && !isWithinBatchBytes(config, messages)) || !worker.tryReserveRow(row)) return;
    const payload = encodeInboxPayload({ ...envelope, ...messages.at(-1), earlierMessages: messages.slice(0, -1) });
    return tx.inbox.updateBatch({ ...row, payload });
  }
}
