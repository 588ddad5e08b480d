import type { LocalizedText } from './localized-text.ts';

/** Replaces Discord's "thinking" indicator when an interaction has no reply in time. */
export const NO_ANSWER_YET_TEXT: LocalizedText = {
  en: 'No answer so far. If one comes, it will appear here.',
  ko: '아직 답변이 없습니다. 답변이 오면 여기에 표시됩니다.',
  zh: '暂时没有回复。如有回复，将显示在这里。',
};

/** Bilingual, because a WeChat callback does not include the sender's language. */
export const STILL_WORKING_TEXT =
  '还在处理，请稍后发送 /more 查看回复。\nStill working. Send /more in a moment to get the answer.';

export const describeBotNotInConversation = (botName: string): LocalizedText => ({
  en: `I am not in this conversation. Add me with /invite @${botName}, or write to me directly.`,
  ko: `저는 이 대화에 참여하고 있지 않습니다. /invite @${botName} 으로 초대하거나 1:1 대화로 보내 주세요.`,
  zh: `我不在这个对话中。请用 /invite @${botName} 邀请我，或私聊我。`,
});

export const describeCommandRequiresThread = (command: string): LocalizedText => ({
  en: `Here each thread is its own conversation. Send ${command} in the thread that you mean.`,
  ko: `여기서는 스레드마다 대화가 따로 이어집니다. 해당 스레드에서 ${command} 를 보내세요.`,
  zh: `这里每个消息列都是独立的对话。请在相应的消息列中发送 ${command}`,
});

export const FILE_SENT_TO_DIRECT_CHAT_TEXT: LocalizedText = {
  en: 'The file is in your direct chat with me.',
  ko: '파일은 1:1 대화로 보냈습니다.',
  zh: '文件已通过私聊发送给你。',
};

/** Slack shows it after the bot's name. */
export const THINKING_STATUS_TEXT: LocalizedText = {
  en: 'is thinking…',
  ko: '생각 중…',
  zh: '正在思考…',
};

export const COMMAND_NOT_RECEIVED_TEXT: LocalizedText = {
  en: 'I could not run that command. Please try again in a minute.',
  ko: '명령을 실행하지 못했습니다. 1분 뒤에 다시 시도해 주세요.',
  zh: '未能执行该命令，请一分钟后重试。',
};
