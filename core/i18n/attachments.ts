import type { LocalizedText } from './localized-text.ts';

export const AUDIO_UNSUPPORTED_TEXT: LocalizedText = {
  en: 'I cannot listen to voice messages here, because no transcription model is set. Please write it instead.',
  ko: '음성 인식 모델이 설정되어 있지 않아 음성 메시지를 들을 수 없습니다. 글로 보내 주세요.',
  zh: '未设置语音转写模型，我无法收听语音，请改用文字。',
};

export const VIDEO_UNSUPPORTED_TEXT: LocalizedText = {
  en: 'I cannot watch videos. Please write it instead.',
  ko: '동영상은 확인할 수 없습니다. 글로 보내 주세요.',
  zh: '我无法观看视频，请改用文字。',
};

export const describeUnreadableAudio = (name: string): LocalizedText => ({
  en: `I cannot transcribe ${name}: it is damaged, or in a format such as SILK or AMR. Please send Ogg, MP3, M4A, AAC, WAV, FLAC or WebM audio, or write it instead.`,
  ko: `${name} 파일이 손상되었거나 SILK, AMR 같은 형식이어서 받아쓸 수 없습니다. Ogg, MP3, M4A, AAC, WAV, FLAC, WebM 오디오나 글로 보내 주세요.`,
  zh: `无法转写 ${name}：文件已损坏，或是 SILK、AMR 等格式。请发送 Ogg、MP3、M4A、AAC、WAV、FLAC 或 WebM 音频，或改用文字。`,
});

export const describeAudioTooLong = (name: string, maxMinutes: number): LocalizedText => ({
  en: `I did not transcribe ${name}: the audio of one message may be ${maxMinutes} minutes long in all.`,
  ko: `${name} 파일을 받아쓰지 않았습니다. 메시지 하나의 오디오는 합쳐서 ${maxMinutes}분까지입니다.`,
  zh: `未转写 ${name}：一条消息的音频总时长不能超过 ${maxMinutes} 分钟。`,
});

export const describeTranscriptionFailure = (name: string): LocalizedText => ({
  en: `I could not transcribe ${name}, because the transcription model failed. Please write it instead.`,
  ko: `음성 인식 모델에 오류가 발생해 ${name} 파일을 받아쓰지 못했습니다. 글로 보내 주세요.`,
  zh: `语音转写模型出错，未能转写 ${name}，请改用文字。`,
});

export const describeEmptyTranscript = (name: string): LocalizedText => ({
  en: `I heard no speech in ${name}.`,
  ko: `${name} 파일에서 말소리를 듣지 못했습니다.`,
  zh: `${name} 中没有听到说话声。`,
});

export const IMAGE_UNSUPPORTED_TEXT: LocalizedText = {
  en: 'The model could not look at the image.',
  ko: '모델이 이미지를 볼 수 없었습니다.',
  zh: '模型无法查看这张图片。',
};

export const describeUnreadableFile = (name: string): LocalizedText => ({
  en: `I cannot read ${name}. I read images, UTF-8 text, Word (.docx) files, and PDFs that hold text and have no password.`,
  ko: `${name} 파일을 읽을 수 없습니다. 이미지, UTF-8 텍스트, Word(.docx), 암호가 없고 텍스트가 있는 PDF를 읽을 수 있습니다.`,
  zh: `无法读取 ${name}。我可以读取图片、UTF-8 文本、Word（.docx）文件，以及包含文本且未加密的 PDF。`,
});

export const describeUnreadableImage = (name: string, maxMegapixels: number): LocalizedText => ({
  en: `I cannot read ${name}: it is damaged, larger than ${maxMegapixels} megapixels, or not a JPEG, PNG, GIF or WebP image.`,
  ko: `${name} 파일을 읽을 수 없습니다. 손상되었거나, ${maxMegapixels}메가픽셀을 넘거나, JPEG, PNG, GIF, WebP 이미지가 아닙니다.`,
  zh: `无法读取 ${name}：图片已损坏、超过 ${maxMegapixels * 100} 万像素，或不是 JPEG、PNG、GIF、WebP 格式。`,
});

export const describeFileTooLarge = (name: string, bytes: number): LocalizedText => {
  const size = bytes >= 2 ** 20 ? `${Math.floor(bytes / 2 ** 20)} MiB` : `${bytes} B`;
  return {
    en: `I did not read ${name}: the files of one message may be ${size} in all.`,
    ko: `${name} 파일을 읽지 않았습니다. 메시지 하나의 파일은 합쳐서 ${size}까지입니다.`,
    zh: `未读取 ${name}：一条消息的文件总大小不能超过 ${size}。`,
  };
};

export const describeDownloadFailure = (name: string): LocalizedText => ({
  en: `I could not download ${name}. Please send it again.`,
  ko: `${name} 파일을 내려받지 못했습니다. 다시 보내 주세요.`,
  zh: `无法下载 ${name}，请重新发送。`,
});

export const describeTruncatedFile = (name: string, characters: number): LocalizedText => ({
  en: `I did not read all of ${name}: I take ${characters} characters from the files of one message.`,
  ko: `${name} 파일은 일부만 읽었습니다. 메시지 하나의 파일에서 ${characters}자까지 읽습니다.`,
  zh: `${name} 未读完：一条消息的文件最多读取 ${characters} 个字符。`,
});

export const describeTooManyFiles = (maxCount: number): LocalizedText => ({
  en: `I read only the first ${maxCount} files of a message.`,
  ko: `메시지 하나에서 처음 ${maxCount}개의 파일만 읽습니다.`,
  zh: `一条消息只读取前 ${maxCount} 个文件。`,
});

export const describeAttachmentMemoryLimit = (name: string): LocalizedText => ({
  en: `I did not read ${name}: too many files are being read at once. Please send it again in a message of its own.`,
  ko: `한꺼번에 읽는 파일이 너무 많아 ${name} 파일을 읽지 않았습니다. 별도의 메시지로 다시 보내 주세요.`,
  zh: `未读取 ${name}：同时读取的文件过多。请单独发送一条消息重试。`,
});
