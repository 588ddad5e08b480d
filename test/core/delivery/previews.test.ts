import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { RateLimiter } from '../../../core/common/rate-limiter.ts';
import { SendError } from '../../../core/contracts/outbound.ts';
import { OutboxDispatcher } from '../../../core/delivery/outbox-dispatcher.ts';
import { ReplyStreamer } from '../../../core/delivery/reply-streamer.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';

const target = { chatId: 'chat', direct: true };
const rateLimitError = new SendError('429', { kind: 'rate-limited', retryAfterMs: 60_000 });

/** A streamer that has received its first text, on a real dispatcher. */
function startStreamer(previewer, showTyping = async () => {}) {
  const clock = new ManualClock();
  const dependencies = { clock, log: { debug() {} }, config: { delivery: { pace: true } } };
  const adapter = {
    preview: { intervalMs: () => 1000, ...previewer },
    typing: { everyMs: 5000, show: vi.fn(showTyping) },
  };
  const settings = { streaming: true };
  const dispatcher = new OutboxDispatcher(dependencies, { isValid: true }, settings, adapter);
  const savePreview = vi.fn(async () => {});
  const options = { tenant: 'acme', target, key: 'key', isEnabled: true, savePreview };
  const streamer = new ReplyStreamer(dependencies, { settings, adapter, dispatcher }, options);
  streamer.onText(() => 'First words');
  async function advanceSeconds(count) {
    for (let second = 0; second < count; second++) {
      await setImmediate();
      clock.advance(1000);
    }
    await setImmediate();
  }
  return { streamer, adapter, savePreview, advanceSeconds };
}

test("previews leave half of a chat's rate to replies", () => {
  const limiter = new RateLimiter(new ManualClock());
  const rates = [{ key: 'group', count: 20, perMs: 60_000 }];
  const countSuccesses = (acquire) => Array.from({ length: 30 }, acquire).filter(Boolean).length;
  expect(countSuccesses(() => limiter.tryAcquirePreview('chat', rates))).toBe(10);
  expect(countSuccesses(() => !limiter.tryAcquire('chat', rates))).toBe(10);
});

test('a reply does not wait for the slot of a preview if the rate allows bursts', () => {
  const limiter = new RateLimiter(new ManualClock());
  const rates = [{ key: 'chat', count: 1, perMs: 1000, allowsBursts: true }];
  expect(limiter.tryAcquirePreview('chat', rates)).toBe(true);
  expect(limiter.tryAcquirePreview('chat', rates)).toBe(false);
  expect(limiter.tryAcquire('chat', rates)).toBeUndefined();
});

test('a preview that expires is repeated while the model pauses', async () => {
  const update = vi.fn(async () => undefined);
  const { advanceSeconds } = startStreamer({ update, refreshIntervalMs: 15_000 });
  await advanceSeconds(40);
  expect(update.mock.calls.map(([, text]) => text)).toEqual(['First words', 'First words', 'First words']);
});

test('a preview is not repeated after the streamer closes', async () => {
  const update = vi.fn(async () => undefined);
  const { streamer, advanceSeconds } = startStreamer({ update, refreshIntervalMs: 15_000 });
  await advanceSeconds(2);
  await streamer.close();
  await advanceSeconds(40);
  expect(update).toHaveBeenCalledTimes(1);
});

test.each([
  ['fails', new Error('unreachable')],
  ['is rate-limited', rateLimitError],
])('typing resumes when the first preview %s', async (_name, error) => {
  const update = vi.fn(() => Promise.reject(error));
  const { adapter, advanceSeconds } = startStreamer({ update });
  await advanceSeconds(12);
  expect(update).toHaveBeenCalledTimes(1);
  expect(adapter.typing.show).toHaveBeenCalledTimes(4);
});

test('a rate-limited typing call blocks only typing', async () => {
  const update = vi.fn(() => Promise.reject(new Error('unreachable')));
  const { adapter, advanceSeconds } = startStreamer({ update }, () => Promise.reject(rateLimitError));
  await advanceSeconds(12);
  expect(update).toHaveBeenCalledTimes(1);
  expect(adapter.typing.show).toHaveBeenCalledTimes(1);
});

test('a slow update is abandoned, and its message is removed when the call ends', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const remove = vi.fn(async () => {});
  const { streamer, savePreview, advanceSeconds } = startStreamer({ update: () => promise, remove });
  await advanceSeconds(1);
  const closing = streamer.close();
  await advanceSeconds(1);
  expect(await closing).toBeUndefined();
  resolve('handle');
  await setImmediate();
  expect(remove.mock.calls).toEqual([[target, 'handle']]);
  expect(savePreview).not.toHaveBeenCalled();
});

test('without remove, the reply waits for a slow update and replaces its message', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const { streamer, advanceSeconds } = startStreamer({ update: () => promise });
  await advanceSeconds(1);
  const closing = streamer.close();
  await advanceSeconds(5);
  resolve('handle');
  expect(await closing).toBe('handle');
});
