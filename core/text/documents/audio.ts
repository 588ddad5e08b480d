import {
  ADTS,
  type AudioCodec,
  BufferSource,
  BufferTarget,
  EncodedAudioPacketSource,
  EncodedPacketSink,
  FLAC,
  FlacOutputFormat,
  Input,
  type InputAudioTrack,
  MATROSKA,
  MP3,
  MP4,
  Mp3OutputFormat,
  Mp4OutputFormat,
  OGG,
  OggOutputFormat,
  Output,
  type OutputFormat,
  QTFF,
  WAVE,
  WavOutputFormat,
  WEBM,
} from 'mediabunny';
import { createDamagedError, UnreadableDocumentError } from './errors.ts';

/** One audio track, in a container that transcription endpoints accept. */
export interface AudioFile {
  bytes: Uint8Array<ArrayBuffer>;
  /** With the leading dot. */
  extension: string;
  mimeType: string;
  /** The sum over its packets, whatever the original file declared. */
  durationSeconds: number;
}

const INPUT_FORMATS = [OGG, MP4, QTFF, WEBM, MATROSKA, WAVE, FLAC, MP3, ADTS];
const AAC_FRAME_SAMPLES = 1024;
/** By the frequency index of an AudioSpecificConfig. */
const AAC_SAMPLE_RATES = [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];

const createUnsupportedAudioError = (): UnreadableDocumentError =>
  new UnreadableDocumentError('unsupported', 'The file has no Opus, Vorbis, AAC, MP3, FLAC or PCM audio track.');

async function openAudioTrack(bytes: Uint8Array): Promise<InputAudioTrack> {
  const input = new Input({ source: new BufferSource(bytes), formats: INPUT_FORMATS });
  const track = (await input.canRead()) && (await input.getPrimaryAudioTrack());
  if (!track) throw createUnsupportedAudioError();
  return track;
}

/** In each of these but MP4, a packet's duration is derived from its data. */
function createOutputFormat(codec: AudioCodec): OutputFormat {
  if (codec === 'aac') return new Mp4OutputFormat();
  const formats = [
    new OggOutputFormat(),
    new Mp3OutputFormat({ xingHeader: false }),
    new FlacOutputFormat(),
    new WavOutputFormat(),
  ];
  const format = formats.find((candidate) => candidate.getSupportedAudioCodecs().includes(codec));
  if (!format) throw createUnsupportedAudioError();
  return format;
}

/** A decoder follows the codec's configuration, not the container's timestamps or sample rate. */
function getAacFrameSeconds(config: AudioDecoderConfig): number {
  // Only ADTS has no description, and its sample rate is read from a frame.
  const [first = 0, second = 0] = (config.description as Uint8Array | undefined) ?? [];
  const sampleRate = config.description ? AAC_SAMPLE_RATES[((first & 7) << 1) | (second >> 7)] : config.sampleRate;
  if (!sampleRate) throw createUnsupportedAudioError();
  return AAC_FRAME_SAMPLES / sampleRate;
}

async function measureDuration(track: InputAudioTrack): Promise<number> {
  let durationSeconds = 0;
  for await (const { duration } of new EncodedPacketSink(track).packets()) durationSeconds += duration;
  if (!(durationSeconds > 0)) throw createDamagedError();
  // The rounding removes the floating-point error of the sum.
  return Math.max(1, Math.round(durationSeconds * 1000)) / 1000;
}

/**
 * Copies the primary audio track of `source` into a new file, without decoding it, and measures that file. A provider
 * thus receives only audio that was counted: no forged duration, second track or chained stream survives.
 */
export async function remuxAudio(source: Uint8Array): Promise<AudioFile> {
  const track = await openAudioTrack(source);
  const codec = await track.getCodec();
  const decoderConfig = await track.getDecoderConfig();
  if (!codec || !decoderConfig) throw createUnsupportedAudioError();
  const format = createOutputFormat(codec);
  const output = new Output({ format, target: new BufferTarget() });
  const packetSource = new EncodedAudioPacketSource(codec);
  output.addAudioTrack(packetSource);
  await output.start();
  const frameSeconds = codec === 'aac' ? getAacFrameSeconds(decoderConfig) : undefined;
  let timestamp = 0;
  for await (const packet of new EncodedPacketSink(track).packets()) {
    const duration = frameSeconds ?? packet.duration;
    await packetSource.add(packet.clone({ timestamp, duration }), { decoderConfig });
    timestamp += duration;
  }
  await output.finalize();

  const bytes = new Uint8Array(output.target.buffer ?? new ArrayBuffer());
  const durationSeconds = await measureDuration(await openAudioTrack(bytes));
  const mimeType = format.mimeType.replace(/^\w+/, 'audio');
  return { bytes, extension: format.fileExtension, mimeType, durationSeconds };
}
