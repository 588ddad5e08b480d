import type { Log } from '../common/log.ts';
import type { Attachment } from '../contracts/inbound.ts';
import { ModelError } from '../contracts/model.ts';
import { describeAudioTooLong, describeTranscriptionFailure } from '../i18n/attachments.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import type { AudioFile } from '../text/documents/audio.ts';
import type { Task } from './task.ts';
import type { Transcribe } from './transcriber.ts';

const MAX_AUDIO_MINUTES_PER_MESSAGE = 30;

/** A transcript, or a warning for the sender. */
type TranscriptResult = string | LocalizedText;

/** Transcribes one message's audio. It keeps each result, so that reading the files again is not billed twice. */
export class AudioReader {
  readonly #log: Log;
  readonly #task: Task;
  readonly #transcribe: Transcribe;
  readonly #results = new Map<Attachment, TranscriptResult>();
  #remainingSeconds = MAX_AUDIO_MINUTES_PER_MESSAGE * 60;

  constructor(log: Log, task: Task, transcribe: Transcribe) {
    this.#log = log;
    this.#task = task;
    this.#transcribe = transcribe;
  }

  getResult(file: Attachment): TranscriptResult | undefined {
    return this.#results.get(file);
  }

  /** `audio` is the content of `file`. Rejects with the budget's refusal. */
  async transcribeFile(file: Attachment, name: string, audio: AudioFile): Promise<TranscriptResult> {
    if (audio.durationSeconds > this.#remainingSeconds)
      return describeAudioTooLong(name, MAX_AUDIO_MINUTES_PER_MESSAGE);
    this.#remainingSeconds -= audio.durationSeconds;
    const result = await this.#transcribe(audio).catch((error: unknown) => {
      if (!(error instanceof ModelError)) throw error;
      const { tenant, requestId } = this.#task.caller;
      this.#log.warn({ error, tenant, request_id: requestId }, 'a transcription failed');
      return describeTranscriptionFailure(name);
    });
    this.#results.set(file, result);
    return result;
  }
}
