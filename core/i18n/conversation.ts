import type { LocalizedText } from './localized-text.ts';

export const describeWorkspaceChange = (workspace: string): LocalizedText => ({
  en: `You are now in the workspace ${workspace}.`,
  ko: `이제 ${workspace} 워크스페이스에 있습니다.`,
  zh: `你现在位于工作区 ${workspace}。`,
});

export const ANONYMOUS_SENDER_TEXT: LocalizedText = {
  en: 'I cannot tell who you are when you post anonymously or as a channel. Please post under your own name.',
  ko: '익명이나 채널 이름으로 보내면 누구인지 알 수 없습니다. 본인 이름으로 보내 주세요.',
  zh: '匿名或以频道身份发言时，我无法确认你是谁。请以本人名义发送。',
};

export const describeInternalError = (requestId: string): LocalizedText => ({
  en: `Something went wrong with that message. Try again; if it keeps happening, give the operator this reference: ${requestId}`,
  ko: `메시지를 처리하는 중 문제가 생겼습니다. 다시 시도해 보고, 계속되면 운영자에게 이 참조 번호를 알려 주세요: ${requestId}`,
  zh: `处理这条消息时出错了。请重试；如果问题持续，请把这个编号告知运营者：${requestId}`,
});

export const MODEL_UNAVAILABLE_TEXT: LocalizedText = {
  en: 'The model is not answering right now. Please try again in a moment.',
  ko: '지금은 모델이 응답하지 않습니다. 잠시 후 다시 시도해 주세요.',
  zh: '模型暂时没有响应，请稍后再试。',
};

export const MODEL_MISCONFIGURED_TEXT: LocalizedText = {
  en: 'The model for this workspace is not set up properly. Please tell the operator.',
  ko: '이 워크스페이스의 모델 설정에 문제가 있습니다. 운영자에게 알려 주세요.',
  zh: '此工作区的模型配置有误，请告知运营者。',
};

export const EMPTY_REPLY_TEXT: LocalizedText = {
  en: 'The model gave no answer to that. Please try again, or put it another way.',
  ko: '모델이 답변을 내놓지 않았습니다. 다시 시도하거나 다르게 표현해 주세요.',
  zh: '模型没有给出回答。请重试，或换一种说法。',
};

export const CONTEXT_OVERFLOW_TEXT: LocalizedText = {
  en: 'That is more than the model can take in at once. Try something shorter.',
  ko: '모델이 한 번에 처리할 수 있는 양을 넘었습니다. 더 짧게 보내 주세요.',
  zh: '内容超出了模型一次能处理的长度，请缩短后再试。',
};

export const STOPPED_TEXT: LocalizedText = { en: 'Stopped.', ko: '중지했습니다.', zh: '已停止。' };

export const NOTHING_TO_STOP_TEXT: LocalizedText = {
  en: 'I am not working on anything of yours here.',
  ko: '이곳에서 처리 중인 요청이 없습니다.',
  zh: '这里没有正在处理的你的消息。',
};

export const SESSION_RESET_TEXT: LocalizedText = {
  en: 'Started a new conversation. I no longer see what was said before.',
  ko: '새 대화를 시작했습니다. 이전 내용은 더 이상 참고하지 않습니다.',
  zh: '已开始新对话，之前的内容我不再参考。',
};

export const SENT_PRIVATELY_TEXT: LocalizedText = {
  en: 'That is private, so I am answering in our direct chat. If nothing arrives, start a direct chat with me and ask again.',
  ko: '비공개 내용이라 1:1 대화로 답합니다. 메시지가 오지 않으면 1:1 대화를 시작한 뒤 다시 요청해 주세요.',
  zh: '这是私密内容，我会私聊回复你。如果没有收到，请先与我私聊，然后再问一次。',
};

export const STEP_LIMIT_TEXT: LocalizedText = {
  en: 'I stopped, because that took more steps than I may take for one message. Try asking for less at once.',
  ko: '메시지 하나에 허용된 단계 수를 넘어 중단했습니다. 요청을 더 작게 나눠 주세요.',
  zh: '处理这条消息所需的步骤超过了上限，我已停止。请把请求拆小一些。',
};

export const TURN_TIMEOUT_TEXT: LocalizedText = {
  en: 'I stopped, because that took too long. Please try again.',
  ko: '시간이 너무 오래 걸려 중단했습니다. 다시 시도해 주세요.',
  zh: '处理时间过长，我已停止。请重试。',
};

export const TRUNCATED_REPLY_TEXT: LocalizedText = {
  en: '(The answer reached its length limit. Ask me to go on.)',
  ko: '(답변이 길이 한도에 도달했습니다. 계속하라고 말씀해 주세요.)',
  zh: '（回答已达到长度上限，可以让我继续。）',
};

export const describeDueReminder = (text: string): LocalizedText => ({
  en: `Reminder: ${text}`,
  ko: `알림: ${text}`,
  zh: `提醒：${text}`,
});

export const describeLateReminder = (text: string, dueTime: string): LocalizedText => ({
  en: `Late reminder, due at ${dueTime}: ${text}`,
  ko: `늦은 알림 (예정 시각 ${dueTime}): ${text}`,
  zh: `迟到的提醒（原定于 ${dueTime}）：${text}`,
});

export const describeSwitchOffer = (workspace: string, command: string): LocalizedText => ({
  en: `You were added to the workspace ${workspace}. This chat stays where it is; to switch, send ${command}`,
  ko: `${workspace} 워크스페이스에 추가되었습니다. 이 대화는 그대로 유지됩니다. 전환하려면: ${command}`,
  zh: `你已被加入工作区 ${workspace}。此对话保持不变；如需切换，请发送 ${command}`,
});

export const describeHeldRemainder = (command: string): LocalizedText => ({
  en: `(There is more. Send ${command} to get it.)`,
  ko: `(남은 내용이 있습니다. ${command} 를 보내 주세요.)`,
  zh: `（还有更多内容，发送 ${command} 查看。）`,
});

export const describeBudgetWarning = (
  workspace: string,
  percent: number,
  monthly: boolean,
  usage: string,
): LocalizedText => ({
  en: `The workspace ${workspace} has used ${percent}% of its ${monthly ? 'monthly' : 'daily'} budget. When it is spent, I stop answering. Details: ${usage}`,
  ko: `${workspace} 워크스페이스가 ${monthly ? '월간' : '일일'} 예산의 ${percent}%를 사용했습니다. 모두 쓰면 답변이 중단됩니다. 자세히: ${usage}`,
  zh: `工作区 ${workspace} 已使用${monthly ? '每月' : '每日'}预算的 ${percent}%，用完后我将停止回答。详情：${usage}`,
});
