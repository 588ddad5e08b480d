// Replies of the commands that act on the caller's own profile, memories, reminders and data.
import type { LocalizedText } from '../localized-text.ts';

export const describeStoredMemory = (isDirectChat: boolean, undoCommand: string): LocalizedText => ({
  en: `I will remember that, for you in ${isDirectChat ? 'our direct chat' : 'this group'} only. To undo: ${undoCommand}`,
  ko: `${isDirectChat ? '1:1 대화' : '이 그룹'}에서만 쓰도록 기억하겠습니다. 지우려면: ${undoCommand}`,
  zh: `我记住了，仅在${isDirectChat ? '我们的私聊' : '此群'}中为你使用。如需删除：${undoCommand}`,
});

export const MEMORY_FORGOTTEN_TEXT: LocalizedText = { en: 'Forgotten.', ko: '잊었습니다.', zh: '已忘记。' };

export const describeCancelHint = (cancelCommand: string): LocalizedText => ({
  en: `To cancel: ${cancelCommand}`,
  ko: `취소하려면: ${cancelCommand}`,
  zh: `取消方式：${cancelCommand}`,
});

export const describeAssumedTimezone = (timezone: string, setCommand: string): LocalizedText => ({
  en: `The timezone ${timezone} is assumed. To change it: ${setCommand} New York`,
  ko: `시간대를 ${timezone}(으)로 가정했습니다. 바꾸려면: ${setCommand} Seoul`,
  zh: `时区假定为 ${timezone}。如需更改：${setCommand} Shanghai`,
});

export const REMINDER_CANCELLED_TEXT: LocalizedText = { en: 'Cancelled.', ko: '취소했습니다.', zh: '已取消。' };

export const describeSaved = (key: string): LocalizedText => ({
  en: `Saved ${key}.`,
  ko: `${key} 값을 저장했습니다.`,
  zh: `已保存 ${key}。`,
});

export const describeSavedValue = (key: string, value: string): LocalizedText => ({
  en: `Saved ${key}: ${value}`,
  ko: `${key} 값을 저장했습니다: ${value}`,
  zh: `已保存 ${key}：${value}`,
});

/** For a key that is not a profile field, so that the user notices a misspelled field name. */
export const describeSavedPreference = (key: string): LocalizedText => ({
  en: `Saved ${key} as a preference, which changes nothing. These do: name, language, timezone, verbosity, model.`,
  ko: `${key} 값을 저장했지만 동작은 바뀌지 않습니다. 적용되는 항목: name, language, timezone, verbosity, model`,
  zh: `已保存 ${key}，但它不会改变任何行为。会生效的项：name、language、timezone、verbosity、model。`,
});

export const EXPORT_TEXT: LocalizedText = {
  en: 'Here is what I have stored about you.',
  ko: '저장된 내 데이터입니다.',
  zh: '这是我保存的关于你的数据。',
};

export const describeErasureWarning = (workspaceRestricted: boolean): LocalizedText => ({
  en: `This erases your profile, chats and memories in ${workspaceRestricted ? 'this workspace' : 'every workspace'}. It cannot be undone.`,
  ko: `${workspaceRestricted ? '이' : '모든'} 워크스페이스에서 내 프로필, 대화, 기억을 삭제합니다. 되돌릴 수 없습니다.`,
  zh: `这将清除你在${workspaceRestricted ? '此' : '所有'}工作区中的资料、对话和记忆，且无法撤销。`,
});

export const ERASURE_COMPLETE_TEXT: LocalizedText = {
  en: 'Your data is erased. If you write again, you start as a newcomer.',
  ko: '데이터를 삭제했습니다. 다시 메시지를 보내면 새 사용자로 시작합니다.',
  zh: '你的数据已清除。再次发消息时，你将作为新用户开始。',
};
