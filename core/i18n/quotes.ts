import type { LocalizedText } from './localized-text.ts';

export const describeTruncatedQuote = (maxBytes: number): LocalizedText => ({
  en: `I read only the first ${maxBytes} bytes of the message that you replied to.`,
  ko: `답장하신 메시지는 처음 ${maxBytes}바이트만 읽었습니다.`,
  zh: `你回复的那条消息只读取了前 ${maxBytes} 字节。`,
});
