import type { LocalizedText } from '../localized-text.ts';

/** The reply to `/start` and to a bare mention, in a workspace without a `welcome_message`. */
export const describeWelcome = (isDirectChat: boolean, helpCommand: string): LocalizedText => ({
  en: `Hello! ${isDirectChat ? 'Write to me' : 'Mention me with a question'} and I will answer. ${helpCommand} lists the commands.`,
  ko: `안녕하세요! ${isDirectChat ? '메시지를 보내면' : '저를 멘션하고 질문하면'} 답해 드립니다. 명령 목록: ${helpCommand}`,
  zh: `你好！${isDirectChat ? '直接给我发消息' : '@ 我并提问'}，我就会回答。命令列表：${helpCommand}`,
});
