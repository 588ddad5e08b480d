import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { MEMBER, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';
import { executeSql, expectedFailure, failReply } from '../backup/fixture.ts';

test('failed replies are listed in pages, without their text or recipient', async () => {
  const foyer = await startTwoTenantFixture();
  expect((await foyer.runCli('queue')).stdout).toBe('Nothing is queued.\n');
  await failReply(foyer, MEMBER, 'MARKER');
  await failReply(foyer, OTHER_TENANT_OWNER, 'MARKER');
  await executeSql(foyer, "update outbox set created_at = created_at - 3 * 3600000, payload = 'MARKER'");
  const failed = { state: 'failed', account: 'bot', attempts: 1, error: 'the bot was blocked' };
  const all = await foyer.runCliJson('queue');
  expect(all).toMatchObject({
    counts: [{ account: 'bot', configured: true, state: 'failed', count: 2 }],
    replies: ['acme', 'beta'].map((id) => ({ ...failed, workspace_id: id })),
    more: false,
  });
  const { stdout } = await foyer.runCli('queue --limit 1');
  expect(stdout).toMatch(/failed +acme +bot +3 h +1 +the bot was blocked\nThere is more: add --page 2/);
  expect((await foyer.runCliJson('queue --limit 1 --page 2')).replies).toMatchObject([{ workspace_id: 'beta' }]);
  expect(stdout + JSON.stringify(all)).not.toMatch(/MARKER|telegram:/);
});

test('a running server sends a retried reply, and never a dropped one', async () => {
  const foyer = await startTwoTenantFixture();
  await failReply(foyer, MEMBER, 'one');
  await failReply(foyer, OTHER_TENANT_OWNER, 'two');
  const [first, second] = (await foyer.runCliJson('queue')).replies;
  await foyer.runCliJson(`queue drop ${second.id}`);
  await foyer.runCliJson(`queue retry ${first.id}`);
  await expect.poll(async () => (await foyer.runCliJson('queue')).counts).toEqual([]);
  expect(foyer.account().delivered).toMatchObject([{ target: { chatId: MEMBER } }]);
  expect(await foyer.runCliJson('audit --action queue.retry')).toMatchObject([{ workspace_id: 'acme', outcome: 'ok' }]);
  expect(await foyer.runCliJson('audit --action queue.drop')).toMatchObject([{ workspace_id: 'beta', outcome: 'ok' }]);
  expect(await foyer.runCli(`queue retry ${second.id}`)).toMatchObject(
    expectedFailure('no kept reply with that id. List them with: foyer queue'),
  );
  expect(await foyer.runCli('queue drop first')).toMatchObject(expectedFailure('whole number'));
});

test('held and pending replies are left to the server, unless their account is gone', async () => {
  const foyer = await startTwoTenantFixture();
  await failReply(foyer, MEMBER, 'one');
  await foyer.pause();
  const [{ id }] = (await foyer.runCliJson('queue')).replies;
  await executeSql(foyer, "update outbox set state = 'held'");
  expect(await foyer.runCli(`queue retry ${id}`)).toMatchObject(expectedFailure("the chat's next message"));
  await executeSql(foyer, "update outbox set state = 'pending'");
  await executeSql(
    foyer,
    `insert into inbox (tenant, account, lane, user_id, node_id, kind, payload, parked_until, not_before, created_at)
     values ('t', 'bot', 'a', 'u', '', 'turn', '', null, 0, 0), ('t', 'bot', 'b', 'u', '', 'turn', '', 9, 0, 0)`,
  );
  expect(await foyer.runCliJson('queue')).toMatchObject({
    counts: ['parked', 'pending', 'waiting'].map((state) => ({ state, count: 1 })),
    replies: [],
  });
  expect(await foyer.runCli(`queue drop ${id}`)).toMatchObject(expectedFailure('has not failed'));

  foyer.deployment.configure({ channels: { bot: undefined, other: createScriptedAccount('other') } });
  await executeSql(foyer, "update inbox set account = 'http:api'");
  const { stdout } = await foyer.runCli('queue');
  expect(stdout).toMatch(/pending +acme +bot \(not configured\)/);
  expect(stdout).toMatch(/http:api +waiting/);
  expect(await foyer.runCliJson(`queue drop ${id}`)).toEqual({ id });
});
