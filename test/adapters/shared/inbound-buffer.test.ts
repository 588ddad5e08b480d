import { expect, test } from 'vitest';
import { InboundBuffer } from '../../../adapters/shared/inbound-buffer.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { RecordingHost } from '../../helpers/recording-host.ts';

const createEvent = (text) => ({ message: { type: 'message', text } });

function setUp() {
  const clock = new ManualClock();
  return { clock, host: new RecordingHost(), buffer: new InboundBuffer({ clock, log: { warn() {} } }) };
}

test('a full buffer rejects new events and keeps the buffered ones', async () => {
  const { buffer, host } = setUp();
  const texts = Array.from({ length: 10_000 }, (_, n) => String(n));
  for (const text of texts) buffer.add(createEvent(text));
  expect(() => buffer.add(createEvent('one too many'))).toThrow('10000 messages are waiting');
  buffer.open(host);
  await buffer.close();
  expect(host.messages.map(({ text }) => text)).toEqual(texts);
});

test('a buffer that is reopened while closing keeps retrying', async () => {
  const { buffer, host, clock } = setUp();
  host.rejectWith = new Error('disk full');
  buffer.open(host);
  buffer.add(createEvent('kept'));
  const closed = buffer.close();
  buffer.open(host);
  await expect.poll(() => clock.waits).toHaveLength(1);
  host.rejectWith = undefined;
  clock.advance(100);
  await closed;
  expect(host.messages).toMatchObject([{ text: 'kept' }]);
});
