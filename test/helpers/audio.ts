import { readFileSync } from 'node:fs';

/** Each file has two seconds of audio, generated with FFmpeg's `sine` or `anullsrc` source. */
export const readAudioFixture = (name) => readFileSync(new URL(`../fixtures/audio/${name}`, import.meta.url));

/** Silent 8-bit mono PCM. `declaredByteRate` is the header field from which players compute the duration. */
export function createWav(seconds, { sampleRate = 8000, declaredByteRate = sampleRate } = {}) {
  const wav = Buffer.alloc(44 + seconds * sampleRate, 128);
  wav.write('RIFF....WAVEfmt \x10\0\0\0\x01\0\x01\0........\x01\0\x08\0data', 'latin1');
  wav.writeUInt32LE(wav.length - 8, 4);
  wav.writeUInt32LE(sampleRate, 24);
  wav.writeUInt32LE(declaredByteRate, 28);
  wav.writeUInt32LE(wav.length - 44, 40);
  return wav;
}
