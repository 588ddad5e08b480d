import { expect, test } from 'vitest';
import { finishAudienceMoves } from '../../core/delivery/chat-migration.ts';
import { MOVE_STEP_ROW_COUNT } from '../../store/scoped/audience-moves.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import { openTestStore } from './open.ts';

test("a group's memories move a step at a time, and a second move waits for the first", async () => {
  const store = await openTestStore(createTempDeployment());
  const memoryCount = MOVE_STEP_ROW_COUNT + 50;
  await store.write(async (tx) => {
    const memories = tx.workspace('w').memories('u', 'a');
    for (let index = 0; index < memoryCount; index++) await memories.add({ key: `k${index}`, value: 'v' }, '', 1);
  });
  const countByAudience = () =>
    store.read(async (tx) => {
      const counts = {};
      for (const audience of ['a', 'b', 'c'])
        counts[audience] = (
          await tx.workspace('w').memories('u', audience).listRecent({ limit: 999, offset: 0 })
        ).length;
      return counts;
    });
  await store.write((tx) => tx.workspace('w').audienceMoves.beginMove('a', 'b'));
  expect(await countByAudience()).toEqual({ a: 50, b: MOVE_STEP_ROW_COUNT, c: 0 });
  await store.write((tx) => tx.workspace('w').audienceMoves.beginMove('b', 'c'));
  await finishAudienceMoves({ store }, new AbortController().signal);
  expect(await countByAudience()).toEqual({ a: 0, b: 0, c: memoryCount });
});
