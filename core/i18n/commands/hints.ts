import { type CommandFormatter, joinLines, type LocalizedText } from '../localized-text.ts';
import type { Refusal } from '../refusal.ts';

export const describeUnknownCommand = (suggestion: string | undefined, helpCommand: string): LocalizedText => ({
  en: `I do not know that command. ${suggestion ? `Did you mean ${suggestion}? ` : ''}${helpCommand} lists them all.`,
  ko: `알 수 없는 명령입니다. ${suggestion ? `${suggestion} 명령을 찾으셨나요? ` : ''}전체 목록: ${helpCommand}`,
  zh: `未知命令。${suggestion ? `你是想用 ${suggestion} 吗？` : ''}${helpCommand} 可列出全部命令。`,
});

export const describeJoinHint = (formatCommand: CommandFormatter): LocalizedText => ({
  en: `With a code, send ${formatCommand('join')} CODE in a direct chat with me.`,
  ko: `코드가 있으면 1:1 대화에서 ${formatCommand('join')} CODE 를 보내세요.`,
  zh: `如果有邀请码，请私聊发送 ${formatCommand('join')} CODE。`,
});

export const describeWorkspaceHint = (formatCommand: CommandFormatter): LocalizedText => ({
  en: `${formatCommand('workspace')} lists your workspaces, and ${formatCommand('workspace')} switch NAME chooses one.`,
  ko: `${formatCommand('workspace')} 로 목록을 보고 ${formatCommand('workspace')} switch NAME 으로 선택하세요.`,
  zh: `用 ${formatCommand('workspace')} 查看你的工作区，用 ${formatCommand('workspace')} switch NAME 进行选择。`,
});

export const describeInviteHint = (formatCommand: CommandFormatter): LocalizedText => ({
  en: `${formatCommand('invite')} makes a code for someone new.`,
  ko: `새 사용자를 초대하려면 ${formatCommand('invite')} 명령을 사용하세요.`,
  zh: `用 ${formatCommand('invite')} 为新成员生成邀请码。`,
});

const HINTS_BY_ERROR_CODE: ReadonlyMap<string, (formatCommand: CommandFormatter) => LocalizedText> = new Map([
  ['invite_only', describeJoinHint],
  ['must_choose', describeWorkspaceHint],
  ['no_such_workspace', describeWorkspaceHint],
  ['no_such_member', describeInviteHint],
]);

/** The refusal's text, followed by the chat command that resolves it, if there is one. */
export function appendErrorHint(
  { code, phrase }: Pick<Refusal, 'code' | 'phrase'>,
  formatCommand: CommandFormatter,
  sender: { workspaceRestricted?: boolean },
): LocalizedText {
  const describeHint = HINTS_BY_ERROR_CODE.get(code);
  return joinLines(
    phrase,
    !(describeHint === describeWorkspaceHint && sender.workspaceRestricted) && describeHint?.(formatCommand),
  );
}
