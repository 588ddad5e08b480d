import { expect, test, vi } from 'vitest';
import { getLastRequest } from '../../agent-helpers.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import { SMALL_PNG } from '../../helpers/images.ts';
import { ADMIN, MEMBER, OTHER_TENANT_OWNER, OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const ANA = 'telegram:501';
const createImageAttachment = (ref, size?) => ({ kind: 'image', ref, size });

test("one workspace's downloads wait for its share, while another workspace's proceed", async () => {
  const foyer = await startTwoTenantFixture({});
  const stall = Promise.withResolvers();
  const download = vi.spyOn(foyer.account(), 'download').mockImplementation(async ({ ref }) => {
    if (ref === 'acme') await stall.promise;
    return SMALL_PNG;
  });
  const sendImage = (user, ref) => foyer.say(user, ref, { attachments: [createImageAttachment(ref, 19 * 2 ** 20)] });
  const replies = Promise.all([OWNER, ADMIN, MEMBER].map((user) => sendImage(user, 'acme')));
  await expect.poll(() => download.mock.calls.length).toBe(1);
  const otherReply = sendImage(OTHER_TENANT_OWNER, 'beta');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  expect(download.mock.calls.map(([{ ref }]) => ref)).toEqual(['acme', 'beta']);
  stall.resolve();
  await Promise.all([replies, otherReply]);
  expect(foyer.model.requests.map(({ messages }) => messages[0].images.length)).toEqual([1, 1, 1, 1]);
});

test('a file that is larger than its declared size is read with a larger reservation', async () => {
  const foyer = await startHarness();
  foyer.account().files.set('notes', Buffer.from('MARKER'.padEnd(3 * 2 ** 20)));
  await foyer.say(ANA, '', { attachments: [{ kind: 'document', ref: 'notes', name: 'notes.txt', size: 10 }] });
  expect(getLastRequest(foyer).lastUserText).toContain('MARKER');
});

test('nothing is downloaded if the budget would refuse the model call', async () => {
  const foyer = await startHarness({ config: { budget: { user_daily_tokens: 10 } } });
  const download = vi.spyOn(foyer.account(), 'download');
  expect(await foyer.say(ANA, '', { attachments: [createImageAttachment('photo')] })).toMatch('allowance for today');
  expect(download).not.toHaveBeenCalled();
});

test('only the first 100 files of a message are read', async () => {
  const foyer = await startHarness();
  foyer.account().files.set('notes', Buffer.from('MARKER'));
  const attachments = Array(101).fill({ kind: 'document', ref: 'notes', name: 'notes.txt' });
  expect(await foyer.say(ANA, '', { attachments })).toContain('first 100 files');
  expect(getLastRequest(foyer).lastUserText.match(/MARKER/g)).toHaveLength(100);
});
