import { expect, test, vi } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { advanceClockUntil, getLastRequest } from '../../agent-helpers.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import { SMALL_JPEG, SMALL_PNG } from '../../helpers/images.ts';
import { findTablesContaining, inspectDatabase } from '../../helpers/two-tenants.ts';

const ANA = 'telegram:501';
const BOB = 'telegram:502';
const GROUP = { group: 'telegram:-100' };
const UNAVAILABLE_NOTE = '[Image 1 of this message is no longer available to you.]';

function sendPhoto(foyer, { ref = 'photo-ref', content = SMALL_PNG, ...options } = {}) {
  foyer.account().files.set(ref, content);
  return foyer.say(ANA, 'receipt', { attachments: [{ kind: 'image', ref }], ...options });
}

async function startWithPhoto(harnessOptions?, messageOptions?) {
  const foyer = await startHarness(harnessOptions);
  foyer.model.respond = () => 'ok';
  await sendPhoto(foyer, messageOptions);
  return foyer;
}

/** The number of images in each user message of the last request. */
const getImageCounts = (foyer) =>
  getLastRequest(foyer).messages.flatMap(({ role, images = [] }) => (role === 'user' ? images.length : []));

test('an image stays in its message for three more turns, and is then named as unavailable', async () => {
  const foyer = await startWithPhoto();
  for (const text of ['one', 'two', 'three']) await foyer.say(ANA, text);
  expect(getImageCounts(foyer)).toEqual([1, 0, 0, 0]);
  await foyer.say(ANA, 'four');
  expect(getImageCounts(foyer)).toEqual([0, 0, 0, 0, 0]);
  expect(getLastRequest(foyer).messages[0].content).toContain(UNAVAILABLE_NOTE);
});

test('an earlier image is sent beside a new one', async () => {
  const foyer = await startWithPhoto();
  await sendPhoto(foyer, { ref: 'second', content: SMALL_JPEG });
  expect(getLastRequest(foyer).raw).toMatch(/image\/png.*image\/jpeg/);
});

test('an image is visible after a restart', async () => {
  const foyer = await startWithPhoto();
  await foyer.pause();
  await foyer.resume();
  foyer.account().files.set('photo-ref', SMALL_PNG);
  await foyer.say(ANA, 'what is the total?');
  expect(getImageCounts(foyer)).toEqual([1, 0]);
});

test('an image that can no longer be downloaded is named as unavailable', async () => {
  const foyer = await startWithPhoto();
  foyer.account().files.clear();
  expect(await foyer.say(ANA, 'what is the total?')).toBe('ok');
  expect(getLastRequest(foyer).messages[0].content).toContain(UNAVAILABLE_NOTE);
});

test('a stalled download times out, and the message is answered', async () => {
  const clock = new ManualClock();
  const foyer = await startWithPhoto({ clock });
  vi.spyOn(foyer.account(), 'download').mockReturnValue(new Promise(() => {}));
  await foyer.send(ANA, 'what is the total?');
  await advanceClockUntil(clock, () => foyer.model.requests.length === 2);
  expect(getLastRequest(foyer).messages[0].content).toContain(UNAVAILABLE_NOTE);
});

test('an earlier image is omitted if the budget has no room for it', async () => {
  const foyer = await startHarness({ config: { budget: { daily_tokens: 100_000 } } });
  foyer.model.queue({ text: 'ok', usage: { inputTokens: 90_000, outputTokens: 1 } }, 'answer');
  await sendPhoto(foyer);
  expect(await foyer.say(ANA, 'thanks')).toBe('answer');
  expect(getImageCounts(foyer)).toEqual([0, 0]);
});

test('a model that accepts one image gets the new one, without a warning', async () => {
  const foyer = await startWithPhoto();
  foyer.model.respond = ({ raw }) => (raw.match(/;base64,/g).length > 1 ? { error: { status: 400 } } : 'ok');
  expect(await sendPhoto(foyer, { ref: 'second' })).toBe('ok');
  expect(getImageCounts(foyer)).toEqual([0, 1]);
});

test('an earlier image is omitted if the memory for files is held by the new one', async () => {
  const foyer = await startWithPhoto({ config: { limits: { attachment_bytes: 1000, inflight_attachment_bytes: 1 } } });
  await sendPhoto(foyer, { ref: 'second' });
  expect(getImageCounts(foyer)).toEqual([0, 1]);
});

test('/new ends the visibility of an image', async () => {
  const foyer = await startWithPhoto();
  await foyer.say(ANA, '/new');
  await foyer.say(ANA, 'what is the total?');
  expect(getImageCounts(foyer)).toEqual([0]);
});

test("erasure removes a member's image from a group's history", async () => {
  const foyer = await startWithPhoto({}, GROUP);
  await foyer.say(BOB, 'what is the total?', GROUP);
  expect(getImageCounts(foyer)).toEqual([1, 0]);
  await foyer.manage('identity.erase', { user: ANA });
  await foyer.say(BOB, 'and now?', GROUP);
  expect(getLastRequest(foyer).raw).not.toContain('base64');
  expect(findTablesContaining(inspectDatabase(foyer), 'photo-ref')).toEqual([]);
});

test('an image of a direct chat is not sent in a group', async () => {
  const foyer = await startWithPhoto();
  await foyer.say(ANA, 'what is the total?', GROUP);
  expect(getImageCounts(foyer)).toEqual([0]);
});
