import type { AccountSpec } from '../accounts/account-registry.ts';
import type { CommandFormatter } from '../i18n/localized-text.ts';
import type { OutboxDispatcher } from './outbox-dispatcher.ts';

/** An account that runs in this process. */
export interface Account extends AccountSpec {
  readonly dispatcher: OutboxDispatcher;
}

export function getCommandFormatter({ adapter }: Pick<Account, 'adapter'>, direct: boolean): CommandFormatter {
  return (command) => adapter.spell?.(command, direct) ?? `/${command}`;
}
