import { expect, test } from 'vitest';
import { SendError } from '../../../core/contracts/outbound.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { getToolResults, listAuditEntries, sendWithToolCalls } from '../../agent-helpers.ts';
import { ADMIN, inspectDatabase, MEMBER, OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

/** The calls need an Admin's approval, and open no connection because the tool rejects the scheme. */
const createFetchCalls = (count) =>
  Array.from({ length: count }, (_, index) => ['http_fetch', { url: `ftp://files.example/${index}` }]);
const listRequests = (foyer) =>
  foyer.account().delivered.filter(({ target, buttons }) => target.chatId === OWNER && buttons);
const countToolRuns = async (foyer) =>
  (await listAuditEntries(foyer, 'tool.call')).filter(({ outcome }) => outcome === 'ok').length;

test('one request shows the calls of a step, and its button runs exactly those, once', async () => {
  const foyer = await startTwoTenantFixture();
  await sendWithToolCalls(foyer, MEMBER, createFetchCalls(32));
  expect(listRequests(foyer)).toHaveLength(1);
  const [{ text, buttons }] = listRequests(foyer);
  expect(text.match(/(?<=example\/)\d+/g)).toEqual(['0', '1', '2', '3', '4', '5']);
  expect(Buffer.byteLength(buttons[0].command)).toBeLessThanOrEqual(64);
  await foyer.say(OWNER, buttons[0].command);
  expect(getToolResults(foyer).findIndex((result) => result.includes('at most 6 calls'))).toBe(6);
  expect(await foyer.say(OWNER, buttons[0].command)).toContain('already approved');
  expect(await countToolRuns(foyer)).toBe(6);
});

test('approving all leaves a call that another Admin denied', async () => {
  const foyer = await startTwoTenantFixture();
  await sendWithToolCalls(foyer, MEMBER, createFetchCalls(2));
  const [{ text, buttons }] = listRequests(foyer);
  await foyer.say(ADMIN, text.match(/\/deny \w+/)[0]);
  expect(await foyer.say(OWNER, buttons[0].command)).toMatch(/already denied.*\nApproved http_fetch/);
  expect(getToolResults(foyer)[0]).toContain('was denied');
  expect(await countToolRuns(foyer)).toBe(1);
});

test('stopped requests count against their user for an hour', async () => {
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock });
  for (let turnCount = 0; turnCount < 5; turnCount++) {
    await sendWithToolCalls(foyer, MEMBER, createFetchCalls(32));
    await foyer.say(MEMBER, '/stop');
  }
  expect(listRequests(foyer)).toHaveLength(3);
  expect(getToolResults(foyer)[0]).toContain('limit of 18 unapproved tool calls');
  await foyer.pause();
  clock.advance(3_600_000);
  await foyer.resume();
  await sendWithToolCalls(foyer, MEMBER, createFetchCalls(1));
  expect(listRequests(foyer)).toHaveLength(1);
});

test('approved calls do not count against the limit', async () => {
  const foyer = await startTwoTenantFixture({ config: { limits: { unapproved_calls_per_hour: 1 } } });
  for (let turnCount = 0; turnCount < 2; turnCount++) {
    await sendWithToolCalls(foyer, MEMBER, createFetchCalls(1));
    await foyer.say(OWNER, listRequests(foyer).at(-1).buttons[0].command);
  }
  expect(await countToolRuns(foyer)).toBe(2);
});

test('an unsent request is withdrawn when its turn ends', async () => {
  const foyer = await startTwoTenantFixture();
  const countQueuedForOwner = () =>
    inspectDatabase(foyer).prepare(`select count(*) from outbox where chat_id = '${OWNER}'`).pluck().get();
  foyer.account().beforeSend = ({ target }) => {
    if (target.chatId === OWNER) throw new SendError('slow down', { kind: 'rate-limited', retryAfterMs: 60_000 });
  };
  foyer.model.queue({ toolCalls: createFetchCalls(2).map(([name, args]) => ({ name, arguments: args })) });
  await foyer.send(MEMBER, 'go');
  await expect.poll(countQueuedForOwner).toBe(1);
  await foyer.send(MEMBER, '/stop');
  expect(countQueuedForOwner()).toBe(0);
});
