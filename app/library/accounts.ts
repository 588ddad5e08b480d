import { z } from 'zod';
import { type AccountConfig, readAccounts } from '../../core/config/accounts.ts';
import type { Adapter } from '../../core/contracts/adapter.ts';
import type { FirstContact } from '../../core/contracts/roles.ts';

/** An account with a custom adapter. The last four fields are the config keys that every account accepts. */
export interface OwnAccount {
  adapter: Adapter;
  /** The prefix of its user ids. Defaults to `x-<account name>`. Accounts on one platform share it. */
  channel?: `x-${string}`;
  workspace?: string;
  firstContact?: FirstContact;
  mentionOnly?: boolean;
  streaming?: boolean;
}

/** The adapter is passed as the account's keys, so that a reload finds the account unchanged and leaves it running. */
const PASS_THROUGH_PLATFORM = {
  keys: z.strictObject({}),
  create: async (adapter: Adapter): Promise<Adapter> => adapter,
};

export function buildCustomAccountConfigs(
  accounts: Readonly<Record<string, OwnAccount>>,
  configuredAccounts: readonly AccountConfig[],
  problems: string[],
): AccountConfig[] {
  const entries = Object.entries(accounts);
  return entries.flatMap(([name, account]) => {
    const { adapter, channel = `x-${name}`, workspace, firstContact, mentionOnly, streaming } = account;
    if (configuredAccounts.some((other) => other.name === name))
      problems.push(`accounts.${name}: the config has a channel of that name`);
    const [firstAccountName] = entries.find(([, other]) => other.adapter === adapter) ?? [];
    if (firstAccountName !== name)
      problems.push(`accounts.${name}: has the adapter of accounts.${firstAccountName}. Give each its own`);
    const table = { workspace, first_contact: firstContact, mention_only: mentionOnly, streaming };
    const accountConfigs = readAccounts({ [name]: table }, { [name]: { channel, ...PASS_THROUGH_PLATFORM } }, problems);
    return accountConfigs.map((settings) => ({ ...settings, keys: adapter }));
  });
}
