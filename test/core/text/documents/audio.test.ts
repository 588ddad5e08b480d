import { expect, test } from 'vitest';
import { remuxAudio } from '../../../../core/text/documents/audio.ts';
import { createWav, readAudioFixture } from '../../../helpers/audio.ts';

test.each([
  ['opus.ogg', '.ogg'],
  ['opus.webm', '.ogg'],
  ['vorbis.ogg', '.ogg'],
  ['tone.aac', '.mp4'],
  ['tone.m4a', '.mp4'],
  ['video.mp4', '.mp4'],
  ['tone.mp3', '.mp3'],
  ['tone.flac', '.flac'],
])('%s becomes a %s file of two seconds', async (name, extension) => {
  expect(await remuxAudio(readAudioFixture(name))).toMatchObject({ extension, durationSeconds: expect.closeTo(2, 0) });
});

test('a false byte rate in a WAV header does not change the duration', async () => {
  expect((await remuxAudio(createWav(60, { declaredByteRate: 480_000 }))).durationSeconds).toBe(60);
});

test('a false timescale in an MP4 file does not change the duration', async () => {
  const file = readAudioFixture('tone.m4a');
  file.writeUInt32BE(1_600_000, file.indexOf('mdhd') + 16);
  expect((await remuxAudio(file)).durationSeconds).toBeCloseTo(2, 0);
});

test('a false granule position in an Ogg file does not change the duration', async () => {
  const file = readAudioFixture('opus.ogg');
  file.writeBigUInt64LE(1000n, file.lastIndexOf('OggS') + 6);
  expect((await remuxAudio(file)).durationSeconds).toBeCloseTo(2, 0);
});

test('MP3 frames of another sample rate are not copied', async () => {
  // An MPEG-2.5 frame of 8 kHz and 8 kbit/s.
  const frame = Buffer.concat([Buffer.from([0xff, 0xe3, 0x18, 0xc0])], 72);
  const file = Buffer.concat([readAudioFixture('tone.mp3'), ...Array(100).fill(frame)]);
  expect(Buffer.from((await remuxAudio(file)).bytes).includes(frame)).toBe(false);
});

test.each(['\x02#!SILK_V3', '#!AMR\n'])('a file that starts with %j is unsupported', async (header) => {
  await expect(remuxAudio(Buffer.from(header.padEnd(500, '<')))).rejects.toMatchObject({ reason: 'unsupported' });
});
