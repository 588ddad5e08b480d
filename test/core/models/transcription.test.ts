import OpenAI, { toFile } from 'openai';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { ModelConnectionPool } from '../../../core/models/connection-pool.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import { readAudioFixture } from '../../helpers/audio.ts';

const bytes = readAudioFixture('opus.ogg');
let server: ModelServer;
let pool: ModelConnectionPool;
beforeEach(async () => {
  server = await ModelServer.start();
  pool = new ModelConnectionPool();
});
afterEach(() => Promise.all([server.close(), pool.close()]));

const transcribeWithFoyer = (settings = {}, signal = new AbortController().signal) =>
  pool.transcribeAudio(
    { name: 'local', apiUrl: server.url, apiKey: 'test-key', timeoutMs: 60_000, ...settings },
    { model: 'gpt-transcribe', audio: { bytes, extension: '.ogg', mimeType: 'audio/ogg' }, signal },
  );
const transcribeWithSdk = async (content, name) =>
  new OpenAI({ baseURL: server.url, apiKey: 'test-key', maxRetries: 0 }).audio.transcriptions.create({
    model: 'gpt-transcribe',
    file: await toFile(content, name),
  });

test('Foyer and the openai package send the same request and read the same response', async () => {
  server.transcribe = () => ({ text: '안녕하세요', usage: { type: 'duration', seconds: 2 } });
  expect(await transcribeWithSdk(bytes, 'audio.ogg')).toMatchObject(await transcribeWithFoyer());
  const [sdkRequest, foyerRequest] = server.transcriptions.map(({ headers, ...form }) => [headers.authorization, form]);
  expect(foyerRequest).toEqual(sdkRequest);
});

test.each([
  ['an undocumented extension', bytes, 'voice.oga', 400],
  ['SILK audio named as MP3', Buffer.from('\x02#!SILK_V3'), 'voice.mp3', 400],
  ['an upload over 25 MiB', Buffer.concat([bytes], 25 * 2 ** 20 + 1), 'voice.ogg', 413],
])('the mock server rejects %s', async (_, content, name, status) => {
  await expect(transcribeWithSdk(content, name)).rejects.toMatchObject({ status });
});

test('a rejected key is not echoed in the error', async () => {
  server.requiredKey = 'other-key';
  const error = await transcribeWithFoyer().catch((thrown) => thrown);
  expect(error).toMatchObject({ failure: 'unauthorised', accepted: false });
  expect(error.message).not.toContain('test-key');
});

test('a call that times out may be charged', async () => {
  server.transcribe = () => new Promise(() => {});
  await expect(transcribeWithFoyer({ timeoutMs: 50 })).rejects.toMatchObject({
    failure: 'unavailable',
    accepted: true,
  });
});

test('a refused connection is not charged', async () => {
  const closedServer = await ModelServer.start();
  await closedServer.close();
  await expect(transcribeWithFoyer({ apiUrl: closedServer.url })).rejects.toMatchObject({ accepted: false });
});

test('an aborted call rejects with the reason of the signal', async () => {
  const controller = new AbortController();
  server.transcribe = () => new Promise(() => controller.abort('stopped'));
  await expect(transcribeWithFoyer({}, controller.signal)).rejects.toBe('stopped');
});
