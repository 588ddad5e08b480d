import type { ApprovalState } from '../../store/scoped/approvals.ts';
import { type CommandFormatter, joinLines, type LocalizedText } from './localized-text.ts';

export const APPROVE_LABEL: LocalizedText = { en: 'Approve', ko: '승인', zh: '批准' };
export const DENY_LABEL: LocalizedText = { en: 'Deny', ko: '거부', zh: '拒绝' };
export const APPROVE_ALL_LABEL: LocalizedText = { en: 'Approve all', ko: '모두 승인', zh: '全部批准' };
export const DENY_ALL_LABEL: LocalizedText = { en: 'Deny all', ko: '모두 거부', zh: '全部拒绝' };

interface ApprovalSummary {
  approval_id: string;
  tool: string;
  arguments: string;
}

export const describeApprovalRequest = (
  userName: string,
  workspace: string,
  { tool, arguments: args }: ApprovalSummary,
): LocalizedText => ({
  en: `Approval needed in ${workspace}: may I run ${tool} for ${userName}, with exactly these arguments?\n${args}`,
  ko: `${workspace} 승인 요청: ${userName} 님을 위해 아래 인수로 ${tool} 도구를 실행할까요?\n${args}`,
  zh: `${workspace} 中有待批准的请求：是否允许我为 ${userName} 以下列参数运行 ${tool}？\n${args}`,
});

export function describeDecisionCommands(
  formatCommand: CommandFormatter,
  { approval_id: id }: ApprovalSummary,
  minutes: number,
): LocalizedText {
  const [approveCommand, denyCommand] = [`${formatCommand('approve')} ${id}`, `${formatCommand('deny')} ${id}`];
  return {
    en: `Send ${approveCommand} or ${denyCommand} within ${minutes} min. No answer is a no.`,
    ko: `${minutes}분 안에 ${approveCommand} 또는 ${denyCommand} 를 보내세요. 답이 없으면 거부됩니다.`,
    zh: `请在 ${minutes} 分钟内发送 ${approveCommand} 或 ${denyCommand} ，逾期视为拒绝。`,
  };
}

export const describeAdminsNotified = (formatCommand: CommandFormatter, tool: string): LocalizedText => ({
  en: `${tool} needs an Admin's approval. I have asked the Admins, who will see its arguments, and will answer once they decide. ${formatCommand('stop')} gives up.`,
  ko: `${tool} 사용에는 관리자의 승인이 필요합니다. 관리자에게 요청했으며 관리자는 인수를 볼 수 있습니다. 결정되면 답하겠습니다. 그만두려면: ${formatCommand('stop')}`,
  zh: `使用 ${tool} 需要管理员批准。我已询问管理员，他们会看到调用参数；有结果后我会回复。放弃请发送 ${formatCommand('stop')}`,
});

export const describeQueuedBehindApproval = (formatCommand: CommandFormatter): LocalizedText => ({
  en: `An earlier message is waiting for an approval. I will answer yours after it. Its sender can end the wait with ${formatCommand('stop')}`,
  ko: `이전 메시지가 승인을 기다리고 있어 그다음에 답하겠습니다. 보낸 사람은 ${formatCommand('stop')} 명령으로 대기를 끝낼 수 있습니다.`,
  zh: `之前的一条消息正在等待批准，之后我会回复你。其发送者可用 ${formatCommand('stop')} 结束等待。`,
});

export const OTHER_ADMINS_NOTIFIED_TEXT: LocalizedText = {
  en: 'The other Admins see this request and its arguments too.',
  ko: '다른 관리자도 이 요청과 인수를 볼 수 있습니다.',
  zh: '其他管理员也能看到此请求及其参数。',
};

const describeStarted = (tool: string): LocalizedText => ({
  en: `Approved ${tool}.`,
  ko: `${tool} 호출을 승인했습니다.`,
  zh: `已批准 ${tool}。`,
});

const describeCancelled =
  (reason: LocalizedText) =>
  (tool: string): LocalizedText => ({
    en: `${tool} did not run, and will not: ${reason.en}.`,
    ko: `${tool} 호출은 실행되지 않았으며 앞으로도 실행되지 않습니다. ${reason.ko}.`,
    zh: `${tool} 未运行，也不会再运行：${reason.zh}。`,
  });

const describeStopped = describeCancelled({
  en: 'its turn was stopped',
  ko: '해당 답변이 중지되었습니다',
  zh: '该轮对话已停止',
});

const STATE_TEXTS: Readonly<Record<ApprovalState, (tool: string) => LocalizedText>> = {
  pending: (tool) => ({
    en: `${tool} waits for a decision.`,
    ko: `${tool} 호출이 결정을 기다리고 있습니다.`,
    zh: `${tool} 正在等待决定。`,
  }),
  approved: describeStarted,
  started: describeStarted,
  deferred: (tool) => ({
    en: `${tool} has permission, but has not run yet: it waits up to a minute for its server.`,
    ko: `${tool} 호출은 허가되었지만 아직 실행되지 않았습니다. 서버 연결을 최대 1분 기다립니다.`,
    zh: `${tool} 已获许可，但尚未运行：正在等待其服务器，最多一分钟。`,
  }),
  denied: (tool) => ({ en: `Denied ${tool}.`, ko: `${tool} 호출을 거부했습니다.`, zh: `已拒绝 ${tool}。` }),
  expired: describeCancelled({
    en: 'the request expired',
    ko: '요청이 만료되었습니다',
    zh: '请求已过期',
  }),
  withdrawn: describeStopped,
  stopped: describeStopped,
  forbidden: describeCancelled({
    en: "the tool policy or the caller's role no longer allows it",
    ko: '도구 정책 또는 요청자의 역할이 더 이상 이를 허용하지 않습니다',
    zh: '工具策略或请求者的角色已不再允许此调用',
  }),
  changed: describeCancelled({
    en: 'the tool or its server was changed or removed after the request',
    ko: '요청 이후 도구 또는 서버가 변경되었거나 삭제되었습니다',
    zh: '请求发出后，该工具或其服务器已被更改或移除',
  }),
  unavailable: describeCancelled({
    en: 'its server could not be reached',
    ko: '서버에 연결할 수 없었습니다',
    zh: '无法连接其服务器',
  }),
};

export const describeApprovalState = (tool: string, state: ApprovalState): LocalizedText => STATE_TEXTS[state](tool);

/** A follow-up for Admins, who may have several requests for the same tool. */
export const describeApprovalOutcome = (
  { approval_id: id, tool }: ApprovalSummary,
  state: ApprovalState,
): LocalizedText =>
  joinLines(describeApprovalState(tool, state), { en: `Request: ${id}`, ko: `요청: ${id}`, zh: `请求：${id}` });

const ALREADY_APPROVED_TEXT: LocalizedText = {
  en: 'That request was already approved, so nothing changed.',
  ko: '이미 승인된 요청이므로 변경된 것은 없습니다.',
  zh: '该请求此前已获批准，本次操作没有生效。',
};
const ALREADY_DENIED_TEXT: LocalizedText = {
  en: 'That request was already denied, so nothing changed.',
  ko: '이미 거부된 요청이므로 변경된 것은 없습니다.',
  zh: '该请求此前已被拒绝，本次操作没有生效。',
};

/** The answer to a decision on a request that is no longer pending. */
export function describeLateDecision(tool: string, state: ApprovalState): LocalizedText {
  if (state === 'denied') return ALREADY_DENIED_TEXT;
  if (state === 'approved' || state === 'started') return ALREADY_APPROVED_TEXT;
  const current = describeApprovalState(tool, state);
  return state === 'deferred' ? joinLines(ALREADY_APPROVED_TEXT, current) : current;
}
