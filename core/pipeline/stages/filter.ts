import type { CommandDispatcher } from '../../commands/dispatcher.ts';
import type { Log } from '../../common/log.ts';
import { findUserIdProblem, parseChannel } from '../../contracts/ids.ts';
import { type InboundMessage, isEmptyMessage } from '../../contracts/inbound.ts';
import type { Account } from '../../delivery/account.ts';

/** Returns false if `message` can be ignored without reading the store. */
export function filterMessage(
  log: Log,
  commands: CommandDispatcher,
  { settings, adapter }: Account,
  message: InboundMessage,
): boolean {
  const { sender, chat, addressed } = message;
  // `exchange` selects a workspace and bypasses the channel check, so only an adapter that authenticates may set it.
  if (message.exchange) return adapter.exchanges !== undefined;
  if (isEmptyMessage(message)) return false;
  const isExplicitlyAddressed = chat.direct || (addressed === true && !message.bareCommand);
  if (!isExplicitlyAddressed && !message.forward && commands.parse(message.text)?.known === false) return false;
  if (sender.kind !== 'person') return sender.kind === 'chat';
  if (parseChannel(sender.id) !== settings.channel || findUserIdProblem(sender.id)) {
    log.warn({ account: settings.name }, 'a message was ignored: sender.id is not a valid user id of this channel');
    return false;
  }
  // An unaddressed message may continue a waiting one, or be kept as group context.
  return true;
}
