// Replies of /help, /whoami, /why and /more, and of confirmations and paginated lists.
import type { LocalizedText } from '../localized-text.ts';

export const HELP_INTRO_TEXT: LocalizedText = {
  en: 'Write to me and I will answer. Commands:',
  ko: '메시지를 보내면 답해 드립니다. 명령:',
  zh: '直接给我发消息即可。命令：',
};

export const describeLocale = (language: string, timezone: string): LocalizedText => ({
  en: `Language: ${language}\nTimezone: ${timezone}`,
  ko: `언어: ${language}\n시간대: ${timezone}`,
  zh: `语言：${language}\n时区：${timezone}`,
});

export const describeIdentity = (displayName: string, workspaceLabel: string, role: LocalizedText): LocalizedText => ({
  en: `Name: ${displayName}\nWorkspace: ${workspaceLabel}\nRole: ${role.en}`,
  ko: `이름: ${displayName}\n워크스페이스: ${workspaceLabel}\n역할: ${role.ko}`,
  zh: `名称：${displayName}\n工作区：${workspaceLabel}\n角色：${role.zh}`,
});

export const NO_REFUSAL_TEXT: LocalizedText = {
  en: 'Nothing of yours was refused here.',
  ko: '이곳에서 거부된 요청이 없습니다.',
  zh: '你在这里没有被拒绝过的请求。',
};

export const describeRefusalTime = (action: string, time: string): LocalizedText => ({
  en: `${action} was refused at ${time}:`,
  ko: `${time}에 ${action} 요청이 거부되었습니다.`,
  zh: `${action} 于 ${time} 被拒绝：`,
});

export const NO_HELD_REPLY_TEXT: LocalizedText = {
  en: 'Nothing more is waiting.',
  ko: '남은 내용이 없습니다.',
  zh: '没有更多内容了。',
};

export const CONFIRM_LABEL: LocalizedText = { en: 'Confirm', ko: '확인', zh: '确认' };

export const CANCEL_LABEL: LocalizedText = { en: 'Cancel', ko: '취소', zh: '取消' };

export const describeConfirmationPrompt = (confirmCommand: string, timeoutMinutes: number): LocalizedText => ({
  en: `To go ahead, send ${confirmCommand} within ${timeoutMinutes} minutes.`,
  ko: `계속하려면 ${timeoutMinutes}분 안에 ${confirmCommand} 를 보내세요.`,
  zh: `如要继续，请在 ${timeoutMinutes} 分钟内发送 ${confirmCommand}`,
});

export const CONFIRMATION_CANCELLED_TEXT: LocalizedText = {
  en: 'Cancelled. Nothing was changed.',
  ko: '취소했습니다. 변경된 내용은 없습니다.',
  zh: '已取消，未做任何更改。',
};

export const EMPTY_LIST_TEXT: LocalizedText = {
  en: 'There is nothing to show.',
  ko: '표시할 항목이 없습니다.',
  zh: '没有可显示的内容。',
};

export const describeNextPage = (nextPageCommand: string): LocalizedText => ({
  en: `More: ${nextPageCommand}`,
  ko: `더 보기: ${nextPageCommand}`,
  zh: `更多：${nextPageCommand}`,
});

export const REASON_NOT_STORED_TEXT: LocalizedText = {
  en: 'The reason may name another workspace, so it was not kept. Send the command again to read it.',
  ko: '사유에 다른 워크스페이스 이름이 들어갈 수 있어 저장하지 않았습니다. 명령을 다시 보내면 확인할 수 있습니다.',
  zh: '原因可能涉及其他工作区，因此未保存。再次发送该命令即可查看。',
};
