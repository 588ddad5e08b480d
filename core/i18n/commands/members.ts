// Replies of the commands that manage members and invites.
import type { LocalizedText } from '../localized-text.ts';
import { ROLE_NAMES, type RoleKey } from '../roles.ts';

interface InviteSummary {
  id: string;
  role: RoleKey;
  uses_left: number;
}

export const describeHandleMatch = (handle: string, userLabel: string): LocalizedText => ({
  en: `When I last saw ${handle}, that was ${userLabel}. Is this who you mean?`,
  ko: `마지막으로 본 ${handle} 님은 ${userLabel}입니다. 이 사용자가 맞나요?`,
  zh: `我上次见到的 ${handle} 是 ${userLabel}。你指的是这个人吗？`,
});

export const describeReadmission = (user: string): LocalizedText => ({
  en: `Readmitted ${user}.`,
  ko: `${user} 사용자를 다시 받아들였습니다.`,
  zh: `已重新接纳 ${user}。`,
});

export const describeRoleAssignment = (user: string, role: LocalizedText): LocalizedText => ({
  en: `${user} is now ${role.en}.`,
  ko: `${user}의 역할: ${role.ko}`,
  zh: `${user} 现在是${role.zh}。`,
});

export const describeNonMemberRemoval = (user: string, undoCommand: string): LocalizedText => ({
  en: `${user} was not a member, and now cannot join. To admit them once they have written to me: ${undoCommand}`,
  ko: `${user} 사용자는 구성원이 아니었으며 이제 참여할 수 없습니다. 이 사용자가 메시지를 보낸 뒤 받아들이려면: ${undoCommand}`,
  zh: `${user} 不是成员，且此后无法加入。待其给我发过消息后，如需准入：${undoCommand}`,
});

export const describeRemoval = (user: string, undoCommand: string): LocalizedText => ({
  en: `Removed ${user}. To readmit them: ${undoCommand}`,
  ko: `${user} 사용자를 내보냈습니다. 다시 받아들이려면: ${undoCommand}`,
  zh: `已移除 ${user}。如需恢复：${undoCommand}`,
});

export const describeNewInvite = (invite: InviteSummary, workspace: string, expiry: string): LocalizedText => ({
  en: `Invite ${invite.id}: ${ROLE_NAMES[invite.role].en} of ${workspace}, uses: ${invite.uses_left}, until ${expiry}. They send me this in a direct chat:`,
  ko: `초대 ${invite.id}: ${workspace}의 ${ROLE_NAMES[invite.role].ko}, ${invite.uses_left}회, ${expiry}까지. 초대받은 사람이 1:1 대화로 다음을 보내면 됩니다.`,
  zh: `邀请 ${invite.id}：${workspace} 的${ROLE_NAMES[invite.role].zh}，可用 ${invite.uses_left} 次，有效期至 ${expiry}。请对方私聊发送：`,
});

export const describeOpenInvite = ({ id, role, uses_left }: InviteSummary, expiry: string): LocalizedText => ({
  en: `${id} – ${ROLE_NAMES[role].en}, uses left: ${uses_left}, until ${expiry}`,
  ko: `${id} – ${ROLE_NAMES[role].ko}, ${uses_left}회 남음, ${expiry}까지`,
  zh: `${id} – ${ROLE_NAMES[role].zh}，剩余 ${uses_left} 次，有效期至 ${expiry}`,
});

export const describeRevokeHint = (revokeCommand: string): LocalizedText => ({
  en: `To revoke one: ${revokeCommand}`,
  ko: `취소하려면: ${revokeCommand}`,
  zh: `如需撤销：${revokeCommand}`,
});

export const describeRevokedInvite = (id: string): LocalizedText => ({
  en: `Revoked invite ${id}.`,
  ko: `초대 ${id}을(를) 취소했습니다.`,
  zh: `已撤销邀请 ${id}。`,
});
