import { formatSuggestion } from '../common/closest-match.ts';
import { createStrictObjectSchema, validateInput } from '../common/schemas.ts';
import type { Platform } from '../contracts/platform.ts';
import type { FirstContact } from '../contracts/roles.ts';
import { accountShape } from './schema.ts';
import type { Environment } from './source.ts';

export type Platforms = Readonly<Record<string, Platform>>;

/** The platform-independent settings of one account. */
export interface AccountSettings {
  name: string;
  channel: string;
  /** The id of the workspace that the account is pinned to. */
  workspace?: string;
  firstContact?: FirstContact;
  /** The default for users whose platform reports no language. */
  language?: string;
  mentionOnly: boolean;
  streaming: boolean;
}

export interface AccountConfig extends AccountSettings {
  platform: Platform;
  apiUrl: string | undefined;
  keys: unknown;
}

type RawAccountTables = Record<string, Record<string, unknown>>;

export function readAccountsFromEnvironment(platforms: Platforms, env: Environment): RawAccountTables {
  return Object.fromEntries(
    Object.entries(platforms).flatMap(([type, platform]) => {
      const keys = platform.fromEnvironment?.(env);
      return keys ? [[type, keys]] : [];
    }),
  );
}

/** The platform type of `[channels.<name>]`: its `type` key, or else `name`. */
export function getAccountType(name: string, { type }: { type?: unknown }): string {
  return String(type ?? name)
    .trim()
    .toLowerCase();
}

function readAccount(name: string, raw: RawAccountTables[string], platforms: Platforms): AccountConfig | string[] {
  const pathPrefix = ['channels', name];
  const type = getAccountType(name, raw);
  const platform = Object.hasOwn(platforms, type) ? platforms[type] : undefined;
  if (!platform) {
    const types = Object.keys(platforms);
    return [`channels.${name}: set type to one of ${types.join(', ')}.${formatSuggestion(type, types)}`];
  }
  const validated = validateInput(
    createStrictObjectSchema({ ...platform.keys.shape, ...accountShape }),
    raw,
    pathPrefix,
  );
  if (!validated.ok) return validated.problems;
  // The platform's keys are validated again on their own, for its rules that span several keys.
  const platformKeys = Object.fromEntries(Object.entries(raw).filter(([key]) => !Object.hasOwn(accountShape, key)));
  const keys = validateInput(platform.keys, platformKeys, pathPrefix);
  if (!keys.ok) return keys.problems;
  return {
    name,
    channel: platform.channel,
    workspace: validated.value.workspace,
    firstContact: validated.value.first_contact,
    language: validated.value.language,
    mentionOnly: validated.value.mention_only,
    streaming: validated.value.streaming,
    platform,
    apiUrl: validated.value.api_url,
    keys: keys.value,
  };
}

/** Ignores the `webhook*` keys, since the same bot may receive by polling or by webhook. */
function computeBotIdentity({ channel, apiUrl, keys }: AccountConfig): string {
  return JSON.stringify([channel, apiUrl, keys], (key, value) => (key.startsWith('webhook') ? undefined : value));
}

export function readAccounts(tables: RawAccountTables, platforms: Platforms, problems: string[]): AccountConfig[] {
  const accounts: AccountConfig[] = [];
  for (const [name, raw] of Object.entries(tables)) {
    const account = readAccount(name, raw, platforms);
    if (Array.isArray(account)) {
      problems.push(...account);
      continue;
    }
    // Two accounts on one bot would consume each other's messages, possibly into different workspaces.
    const duplicate = accounts.find((other) => computeBotIdentity(other) === computeBotIdentity(account));
    if (duplicate)
      problems.push(`channels.${name}: is the same bot as channels.${duplicate.name}. Give each account its own`);
    accounts.push(account);
  }
  return accounts;
}
