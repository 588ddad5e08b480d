import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import {
  ADMIN,
  GUEST,
  MEMBER,
  OTHER_TENANT_OWNER,
  runAsOperator,
  startTwoTenantFixture,
} from '../../../helpers/two-tenants.ts';

const acme = { workspace: 'acme' };

test("the heaviest users, names and exported audit rows are those of one's own workspace", async () => {
  const foyer = await startTwoTenantFixture();
  for (const [user, words] of [
    [ADMIN, 1],
    [MEMBER, 2000],
    [GUEST, 1000],
    [OTHER_TENANT_OWNER, 4000],
  ])
    await foyer.say(user, 'word '.repeat(words));

  expect(await runAsOperator(foyer, 'usage.top', { ...acme, limit: 2 })).toMatchObject({
    rows: [
      { user_id: MEMBER, calls: 1 },
      { user_id: GUEST, calls: 1 },
    ],
    more: true,
  });
  expect(await runAsOperator(foyer, 'identity.names', { ...acme, users: [MEMBER, OTHER_TENANT_OWNER] })).toEqual({
    [MEMBER]: 'Person 7003',
  });
  const { csv } = await runAsOperator(foyer, 'audit.export', { ...acme, action: 'identity.assign' });
  expect(parse(csv, { columns: true })).toHaveLength(4);
  expect(csv).not.toContain(OTHER_TENANT_OWNER);
});
