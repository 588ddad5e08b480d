import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createReportResponse, MAX_STREAMED_REPORTS } from '../../../../app/gateway/api/admin-reports.ts';
import {
  BODY_TIMEOUT_MS,
  CHUNK_TIMEOUT_MS,
  createStreamedResponse,
} from '../../../../app/gateway/api/streamed-response.ts';
import { ManualClock } from '../../../../testing/manual-clock.ts';

const createDependencies = () => ({ clock: new ManualClock(), log: { warn() {} } });
const createRequest = () => new Request('http://127.0.0.1/');

async function startEndlessResponse() {
  const dependencies = createDependencies();
  const producer = { chunkCount: 0, error: undefined };
  const response = await createStreamedResponse(dependencies, createRequest(), {}, async (sink) => {
    try {
      for (;;) await sink(String(++producer.chunkCount));
    } catch (error) {
      producer.error = error;
      throw error;
    }
  });
  return { clock: dependencies.clock, producer, reader: response.body.getReader() };
}

test('the producer stays one chunk ahead of the client', async () => {
  const { producer, reader } = await startEndlessResponse();
  await reader.read();
  for (let iteration = 0; iteration < 10; iteration++) await yieldToEventLoop();
  expect(producer.chunkCount).toBe(2);
});

test('a client that disconnects ends the producer', async () => {
  const { producer, reader } = await startEndlessResponse();
  await reader.cancel();
  await expect.poll(() => producer.error?.message).toBe('The client closed the connection');
});

test('a client that stops reading ends the producer, and gets an error', async () => {
  const { clock, producer, reader } = await startEndlessResponse();
  clock.advance(CHUNK_TIMEOUT_MS);
  await expect(reader.closed).rejects.toThrow('incomplete');
  expect(producer.error.message).toContain('did not read the chunk');
});

test('a client that reads each chunk just in time is disconnected at the body timeout', async () => {
  const { clock, producer, reader } = await startEndlessResponse();
  for (let elapsedMs = 0; elapsedMs < BODY_TIMEOUT_MS; elapsedMs += CHUNK_TIMEOUT_MS / 2) {
    await reader.read();
    clock.advance(CHUNK_TIMEOUT_MS / 2);
  }
  await expect(reader.closed).rejects.toThrow('incomplete');
  expect(producer.error.message).toContain('did not read the body');
});

test('unread long reports are limited for each workspace', async () => {
  const report = { lines: Array.from({ length: 1001 }, () => ({ calls: 1 })), csvColumns: undefined };
  const requestReport = (tenant) =>
    createReportResponse(createDependencies(), { kind: 'person', origin: { tenant } }, createRequest(), report);
  const responses = await Promise.all(Array.from({ length: MAX_STREAMED_REPORTS }, () => requestReport('a')));
  await expect(requestReport('a')).rejects.toMatchObject({ code: 'too_many_reports' });
  expect(await (await requestReport('b')).json()).toEqual(report.lines);
  await Promise.all(responses.map((response) => response.json()));
  expect(await (await requestReport('a')).json()).toEqual(report.lines);
});
