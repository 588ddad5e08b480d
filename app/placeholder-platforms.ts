import { z } from 'zod';
import { FoyerError } from '../core/common/errors.ts';
import { getAccountType, type Platforms } from '../core/config/accounts.ts';
import type { ConfigSource } from '../core/config/source.ts';
import type { Platform } from '../core/contracts/platform.ts';

/** The name of a custom channel or platform. No built-in name matches it. */
export const CUSTOM_NAME_PATTERN = /^x-[a-z0-9-]{1,30}$/;

function createPlaceholderPlatform(type: string, keys: string[]): Platform {
  const explanation = `The type ${type} exists only in the program that passes it to createFoyer`;
  return {
    channel: type,
    keys: z.strictObject(Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]))),
    async create(_keys, { account }) {
      throw new FoyerError(
        'own_platform',
        `Cannot run channels.${account}. ${explanation}: start that program instead.`,
      );
    },
    async *diagnose() {
      yield { status: 'warning', detail: `It was not checked. ${explanation}: read that program's log` };
    },
  };
}

/**
 * For each custom platform type in the config file, returns a platform that accepts any keys and cannot start.
 * They let the command line manage and check a deployment without the embedding program's code.
 */
export function createPlaceholderPlatforms({ data }: ConfigSource): Platforms {
  // `data` is not validated yet, so it can have any shape.
  const tables = Object.entries(Object(Object(data).channels)).map(([name, table]) => ({
    type: getAccountType(name, Object(table)),
    keys: Object.keys(Object(table)),
  }));
  const keys = tables.flatMap((table) => table.keys);
  return Object.fromEntries(
    tables.flatMap(({ type }) =>
      CUSTOM_NAME_PATTERN.test(type) ? [[type, createPlaceholderPlatform(type, keys)]] : [],
    ),
  );
}
