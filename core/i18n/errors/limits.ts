import { defineRefusal } from '../refusal.ts';

export const createRateLimitError = defineRefusal(
  'limit',
  'message_limit',
  (limit: number, period: 'minute' | 'hour') => ({
    en: `You have passed the limit of ${limit} messages ${period === 'hour' ? 'an hour' : 'a minute'}. Until the ${period} is over I will not answer; send them again then.`,
    ko: `${period === 'hour' ? '시간' : '분'}당 메시지 한도(${limit}개)를 넘었습니다. 그동안 보낸 메시지에는 답하지 않으니 잠시 후 다시 보내 주세요.`,
    zh: `你已超过每${period === 'hour' ? '小时' : '分钟'} ${limit} 条消息的上限。在此期间的消息不会得到回复，请稍后重发。`,
  }),
);

export const createMessageTooLongError = defineRefusal('limit', 'message_too_long', (bytes: number) => ({
  en: `That message is longer than the limit of ${bytes} bytes. Send a shorter one.`,
  ko: `메시지가 한도(${bytes}바이트)보다 깁니다. 더 짧게 보내 주세요.`,
  zh: `消息超过了 ${bytes} 字节的上限。请缩短后再发送。`,
}));

export const createQueueFullError = defineRefusal('limit', 'too_many_waiting', (limit: number) => ({
  en: `${limit} messages are already waiting in this chat. I will take no more until they are answered; send this one again then.`,
  ko: `이 대화에 이미 ${limit}개의 메시지가 대기 중입니다. 답변이 끝난 뒤 다시 보내 주세요.`,
  zh: `此对话中已有 ${limit} 条消息在排队。请等它们得到回复后再重发。`,
}));

const BUDGET_EXHAUSTED_TEXTS = {
  user_daily: {
    en: 'What is left of your allowance for today is not enough for this message. It renews at midnight UTC.',
    ko: '오늘 남은 개인 사용량으로는 이 메시지를 처리할 수 없습니다. UTC 자정에 초기화됩니다.',
    zh: '你今天剩余的额度不足以处理这条消息。额度将在 UTC 零点重置。',
  },
  daily: {
    en: "What is left of the workspace's budget for today is not enough for this message. It renews at midnight UTC.",
    ko: '워크스페이스의 오늘 남은 예산으로는 이 메시지를 처리할 수 없습니다. UTC 자정에 초기화됩니다.',
    zh: '工作区今天剩余的预算不足以处理这条消息。预算将在 UTC 零点重置。',
  },
  monthly: {
    en: "What is left of the workspace's budget for this month is not enough for this message. It renews on the 1st, UTC.",
    ko: '워크스페이스의 이번 달 남은 예산으로는 이 메시지를 처리할 수 없습니다. 매월 1일(UTC)에 초기화됩니다.',
    zh: '工作区本月剩余的预算不足以处理这条消息。预算将在每月 1 日（UTC）重置。',
  },
};

export const createBudgetExhaustedError = defineRefusal(
  'limit',
  'budget_spent',
  (period: keyof typeof BUDGET_EXHAUSTED_TEXTS) => BUDGET_EXHAUSTED_TEXTS[period],
);

export const createBudgetReservedError = defineRefusal('limit', 'budget_busy', () => ({
  en: 'What is left of the budget is set aside for other answers in progress. Try again in a moment.',
  ko: '남은 예산이 진행 중인 다른 답변에 예약되어 있습니다. 잠시 후 다시 시도해 주세요.',
  zh: '剩余预算已被其他进行中的回答占用，请稍后再试。',
}));

export const createUnpricedModelError = defineRefusal('limit', 'unpriced_model', (model: string) => ({
  en: `This workspace has a money budget, and the model ${model} has no known price. The operator must add one under [prices].`,
  ko: `이 워크스페이스에는 금액 예산이 있지만 ${model} 모델의 가격을 알 수 없습니다. 운영자가 [prices]에 가격을 추가해야 합니다.`,
  zh: `此工作区设有金额预算，但模型 ${model} 没有已知价格。需要运营者在 [prices] 中添加。`,
}));
