import type { Toml } from '../../testing/temp-deployment.ts';
import { startTelegramChannel } from '../channels/telegram.ts';
import type { Row } from '../row.ts';
import { attachSeededStore, type StoreShape } from '../seed.ts';
import { createFoyerRow } from './foyer.ts';

/** Foyer on Telegram, with a seeded store. */
export function createSeededRow(name: string, shape: StoreShape, overrides?: Toml): Row {
  const row = createFoyerRow(name, startTelegramChannel, overrides);
  return {
    ...row,
    async prepare(context) {
      await row.prepare?.(context);
      await attachSeededStore(context.deployment, shape);
    },
  };
}
