import { expect, it } from 'vitest';
import type { ModelReply } from '../../../core/contracts/model.ts';
import { HttpCall } from '../../../core/models/http-call.ts';
import { OpenAiReader } from '../../../core/models/openai-reader.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';

/** Passes chunks directly to `HttpCall`, because a socket does not preserve chunk boundaries. */
function openStream() {
  const clock = new ManualClock();
  const settings = { name: 'main', type: 'openai', apiUrl: '', apiKey: undefined, stream: true, timeoutMs: 60_000 };
  const options = { signal: new AbortController().signal };
  let call: HttpCall;
  const reply = new Promise<ModelReply>((resolve, reject) => {
    call = new HttpCall({ settings, options, reader: new OpenAiReader('main/m'), clock, resolve, reject });
    call.onResponseStart(null, 200, { 'content-type': 'text/event-stream' });
  });
  return { clock, reply, sendChunk: (bytes: Buffer) => call.onResponseData(null, bytes) };
}

it('keeps characters that are split between chunks', async () => {
  const { reply, sendChunk } = openStream();
  for (const byte of Buffer.from('data: {"choices":[{"delta":{"content":"회의 👋"}}]}\n\ndata: [DONE]\n\n'))
    sendChunk(Buffer.of(byte));
  expect((await reply).text).toBe('회의 👋');
});

it('times out a stream that sends only pings after 15 minutes', async () => {
  const { clock, reply, sendChunk } = openStream();
  for (let ping = 0; ping < 30; ping++) {
    expect(clock.waits).toHaveLength(1);
    sendChunk(Buffer.from(': ping\n\n'));
    clock.advance(30_000);
  }
  await expect(reply).rejects.toThrow('did not finish');
});
