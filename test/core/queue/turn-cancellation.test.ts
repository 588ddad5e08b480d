import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../../app/index.ts';
import { isSummaryRequest } from '../../agent-helpers.ts';
import { createKeyClient, startGatewayFixture } from '../../app/gateway/api/client.ts';
import {
  ADMIN,
  findTablesContaining,
  GROUP,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const UNFINISHED_ANSWER = { text: 'one two three four', hang: 3 };
const inGroup = { group: GROUP };

/** Each runs on its own store connection, so on SQLite no signal reaches the server. */
const CANCELLING_COMMANDS = [
  `identity erase ${MEMBER} --confirm`,
  'workspace delete acme --confirm',
  `identity remove ${MEMBER} --workspace acme`,
  `workspace unbind ${GROUP}`,
];

async function startWithBoundGroup(options?) {
  const foyer = await startTwoTenantFixture(options);
  await foyer.manage('workspace.bind', { workspace: 'acme', place: GROUP });
  const updatePreview = vi.fn(async () => 'preview-1');
  Object.assign(foyer.account(), { preview: { intervalMs: () => 5, update: updatePreview } });
  return { foyer, updatePreview };
}

const listDeliveries = (foyer) => foyer.account().delivered.map(({ text, replaces }) => ({ text, replaces }));
const waitForStoredPreview = (foyer) => {
  const db = inspectDatabase(foyer);
  return expect.poll(() => findTablesContaining(db, 'preview-1')).toEqual(['inbox']);
};

test.each(CANCELLING_COMMANDS)('"%s" aborts the model stream and replaces the preview', async (command) => {
  const { foyer } = await startWithBoundGroup();
  foyer.model.queue(UNFINISHED_ANSWER);
  await foyer.send(MEMBER, 'hello', inGroup);
  await waitForStoredPreview(foyer);
  await foyer.runCliJson(command);
  await expect.poll(() => foyer.model.open, { message: 'open model requests' }).toBe(0);
  await foyer.idle();
  expect(listDeliveries(foyer)).toEqual([{ text: 'Stopped.', replaces: 'preview-1' }]);
});

test.each(CANCELLING_COMMANDS)('"%s" leaves the turn of another workspace running', async (command) => {
  const { foyer } = await startWithBoundGroup();
  foyer.model.hold();
  await foyer.send(MEMBER, 'hello', inGroup);
  await foyer.send(OTHER_TENANT_OWNER, 'rival question');
  await expect.poll(() => foyer.model.requests.length).toBe(2);
  await foyer.runCliJson(command);
  await expect.poll(() => foyer.model.open).toBe(1);
  foyer.model.release();
  await foyer.idle();
  expect(listDeliveries(foyer)).toMatchObject([{ text: expect.stringContaining('rival question') }]);
});

test("unbinding a group leaves an assigned Member's direct turn running", async () => {
  const { foyer } = await startWithBoundGroup();
  foyer.model.hold();
  await foyer.send(MEMBER, 'direct question');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  await foyer.runCliJson(`workspace unbind ${GROUP}`);
  foyer.model.release();
  await foyer.idle();
  expect(listDeliveries(foyer)).toMatchObject([{ text: expect.stringContaining('direct question') }]);
});

test('erasure aborts a running tool call, and the user leaves no row behind', async () => {
  const started = Promise.withResolvers<AbortSignal>();
  const run = (_args, { signal }) => new Promise<string>(() => started.resolve(signal));
  const tools = [defineTool({ name: 'slow', description: 'Never returns', input: z.object({}), run })];
  const { foyer } = await startWithBoundGroup({ additions: { tools } });
  foyer.model.queue({ toolCalls: [{ name: 'slow' }] });
  await foyer.send(MEMBER, 'hello', inGroup);
  const signal = await started.promise;
  await foyer.manage('identity.erase', { user: MEMBER });
  await expect.poll(() => signal.aborted).toBe(true);
  await foyer.idle();
  expect(findTablesContaining(inspectDatabase(foyer), MEMBER)).toEqual([]);
});

test("erasure aborts a group's summary that another user's turn started", async () => {
  const { foyer } = await startWithBoundGroup({ config: { agent: { history_messages: 2 } } });
  foyer.model.respond = (request) => (isSummaryRequest(request) ? { hang: true } : 'ok');
  await foyer.say(MEMBER, 'first', inGroup);
  await foyer.send(ADMIN, 'second', inGroup);
  await expect.poll(() => foyer.model.requests.some(isSummaryRequest)).toBe(true);
  await foyer.manage('identity.erase', { user: MEMBER });
  await expect.poll(() => foyer.model.open).toBe(0);
});

test('deleting a workspace replaces the preview of a turn that a stopped node left', async () => {
  const { foyer } = await startWithBoundGroup({ config: { limits: { drain_seconds: 0 } } });
  foyer.model.queue(UNFINISHED_ANSWER);
  await foyer.send(MEMBER, 'hello', inGroup);
  await waitForStoredPreview(foyer);
  await foyer.pause();
  expect(listDeliveries(foyer), 'a handed-over turn keeps its preview').toEqual([]);
  await foyer.runCliJson('workspace delete acme --confirm');
  await foyer.resume();
  await foyer.idle();
  expect(listDeliveries(foyer)).toEqual([{ text: 'Stopped.', replaces: 'preview-1' }]);
});

test('/stop during the first preview call replaces the preview once the call returns', async () => {
  const { foyer, updatePreview } = await startWithBoundGroup();
  const previewCall = Promise.withResolvers<string>();
  updatePreview.mockReturnValue(previewCall.promise);
  foyer.model.queue(UNFINISHED_ANSWER);
  await foyer.send(MEMBER, 'hello', inGroup);
  await expect.poll(() => updatePreview).toHaveBeenCalled();
  await foyer.send(MEMBER, '/stop', inGroup);
  previewCall.resolve('preview-1');
  await foyer.idle();
  expect(listDeliveries(foyer).filter(({ replaces }) => replaces)).toEqual([
    { text: 'Stopped.', replaces: 'preview-1' },
  ]);
});

test('/stop replaces a stored preview exactly once', async () => {
  const { foyer } = await startWithBoundGroup();
  foyer.model.queue({ ...UNFINISHED_ANSWER, hang: 2 });
  await foyer.send(MEMBER, 'hello', inGroup);
  await waitForStoredPreview(foyer);
  await foyer.say(MEMBER, '/stop', inGroup);
  expect(listDeliveries(foyer)).toEqual([{ text: 'Stopped.', replaces: 'preview-1' }]);
});

test.each([
  ['identity erase crm-bot --confirm', 401],
  ['workspace delete acme --confirm', 401],
  ['identity remove crm-bot --workspace acme', 403],
])('"%s" answers an open HTTP request with %i and aborts its model call', async (command, status) => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer, { workspace: 'acme', user: 'crm-bot' });
  foyer.model.queue({ hang: true });
  const response = client.chat('hello');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  await foyer.runCliJson(command);
  expect((await response).status).toBe(status);
  await expect.poll(() => foyer.model.open).toBe(0);
});
