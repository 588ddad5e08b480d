// Replies of /workspace, /join, /bind and /unbind.
import type { LocalizedText } from '../localized-text.ts';

export const describeWorkspaceSwitch = (workspaceLabel: string, role: LocalizedText): LocalizedText => ({
  en: `You are now in the workspace ${workspaceLabel}, as ${role.en}.`,
  ko: `이제 ${workspaceLabel} 워크스페이스에 있습니다. 역할: ${role.ko}`,
  zh: `你现在位于工作区 ${workspaceLabel}，角色为${role.zh}。`,
});

export const NO_WORKSPACES_TEXT: LocalizedText = {
  en: 'You are not in any workspace.',
  ko: '소속된 워크스페이스가 없습니다.',
  zh: '你不在任何工作区中。',
};

export const WORKSPACE_LIST_HEADING: LocalizedText = {
  en: 'Your workspaces:',
  ko: '내 워크스페이스:',
  zh: '你的工作区：',
};

export const describeSwitchHint = (switchCommand: string): LocalizedText => ({
  en: `To choose one: ${switchCommand}`,
  ko: `선택하려면: ${switchCommand}`,
  zh: `如需切换：${switchCommand}`,
});

export const describeCreatedWorkspace = (id: string, switchCommand: string): LocalizedText => ({
  en: `Made the workspace ${id}, with you as its Owner. To enter it: ${switchCommand}`,
  ko: `${id} 워크스페이스를 만들었고 소유자로 지정되었습니다. 들어가려면: ${switchCommand}`,
  zh: `已创建工作区 ${id}，你是其所有者。进入方式：${switchCommand}`,
});

export const describeDeletionWarning = (id: string): LocalizedText => ({
  en: `This deletes the workspace ${id} with all its members, chats, memories and secrets. It cannot be undone.`,
  ko: `${id} 워크스페이스와 모든 멤버, 대화, 기억, 비밀 값을 삭제합니다. 되돌릴 수 없습니다.`,
  zh: `这将删除工作区 ${id} 及其全部成员、对话、记忆和密钥，且无法撤销。`,
});

export const describeWorkspaceDeletion = (id: string): LocalizedText => ({
  en: `Deleted the workspace ${id}.`,
  ko: `${id} 워크스페이스를 삭제했습니다.`,
  zh: `已删除工作区 ${id}。`,
});

export const describeExistingBinding = (id: string): LocalizedText => ({
  en: `This group already belongs to the workspace ${id}, and its conversation goes on.`,
  ko: `이 그룹은 이미 ${id} 워크스페이스에 속해 있으며 대화는 그대로 이어집니다.`,
  zh: `此群已归属工作区 ${id}，对话照常继续。`,
});

export const describeNewBinding = (id: string): LocalizedText => ({
  en: `This group now belongs to the workspace ${id}, and starts a new conversation.`,
  ko: `이 그룹은 이제 ${id} 워크스페이스에 속하며 새 대화를 시작합니다.`,
  zh: `此群现已归属工作区 ${id}，并开始新的对话。`,
});

export const describeRemovedBinding = (id: string): LocalizedText => ({
  en: `This group is no longer bound to ${id}.`,
  ko: `이 그룹과 ${id}의 연결을 해제했습니다.`,
  zh: `此群已与 ${id} 解除绑定。`,
});
