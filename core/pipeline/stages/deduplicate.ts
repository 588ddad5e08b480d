import type { Transaction } from '../../../store/store.ts';
import type { InboundMessage } from '../../contracts/inbound.ts';
import type { ReceivedMessage } from './route.ts';

/** Returns false for a duplicate. The sink supplies the key: the platform's message key, or an idempotency key. */
export function deduplicateMessage(
  tx: Transaction,
  { sink, message, receivedAt }: ReceivedMessage<InboundMessage>,
): Promise<boolean> {
  return sink.claimMessage(tx, message, receivedAt);
}
