import type { ApprovalState } from '../../../store/scoped/approvals.ts';
import { describeApprovalState } from '../approvals.ts';
import { defineRefusal, Refusal } from '../refusal.ts';

export const createToolDeniedError = defineRefusal('forbidden', 'tool_denied', (tool: string) => ({
  en: `The tool policy here does not allow ${tool}.`,
  ko: `이곳의 도구 정책이 ${tool} 사용을 허용하지 않습니다.`,
  zh: `此处的工具策略不允许使用 ${tool}。`,
}));

export const createNoApproverError = defineRefusal('forbidden', 'no_approver', (tool: string) => ({
  en: `${tool} needs an Admin's approval, and this workspace has no Admin whom I can reach.`,
  ko: `${tool} 사용에는 관리자의 승인이 필요하지만 연락할 수 있는 관리자가 없습니다.`,
  zh: `使用 ${tool} 需要管理员批准，但此工作区没有可联系的管理员。`,
}));

export const createReminderChainError = defineRefusal('forbidden', 'reminder_chain', () => ({
  en: 'A reminder cannot set another reminder. Only a message from the user can.',
  ko: '알림이 다른 알림을 설정할 수는 없습니다. 사용자가 직접 요청해야 합니다.',
  zh: '提醒不能再设置新的提醒，只能由用户发消息设置。',
}));

export const createApprovalLimitError = defineRefusal('limit', 'approval_limit', (limit: number) => ({
  en: `The limit of ${limit} unapproved tool calls an hour (limits.unapproved_calls_per_hour) is reached. Try again later.`,
  ko: `시간당 미승인 도구 호출 한도(${limit}개, limits.unapproved_calls_per_hour)에 도달했습니다. 나중에 다시 시도해 주세요.`,
  zh: `已达到每小时 ${limit} 次未获批准的工具调用上限（limits.unapproved_calls_per_hour）。请稍后再试。`,
}));

export const createApprovalDeniedError = defineRefusal('forbidden', 'not_approved', (tool: string) => ({
  en: `The use of ${tool} was denied.`,
  ko: `${tool} 사용이 거부되었습니다.`,
  zh: `${tool} 的使用被拒绝了。`,
}));

export const createApprovalExpiredError = defineRefusal('forbidden', 'approval_expired', (tool: string) => ({
  en: `Nobody approved the use of ${tool} in time, which counts as a denial.`,
  ko: `${tool} 사용이 제때 승인되지 않아 거부로 처리되었습니다.`,
  zh: `${tool} 的使用未能及时获得批准，已视为拒绝。`,
}));

export const createCallerApprovalOnlyError = defineRefusal('forbidden', 'callers_approval', () => ({
  en: 'Only the person whose data it touches can decide that.',
  ko: '해당 데이터의 주인만 결정할 수 있습니다.',
  zh: '只有相关数据的本人才能做出决定。',
}));

export function createApprovalCancelledError(toolName: string, state: ApprovalState): Refusal {
  return new Refusal('conflict', `approval_${state}`, describeApprovalState(toolName, state));
}
