import type { LocalizedText } from './localized-text.ts';
import { defineRefusal } from './refusal.ts';

export const PURGE_STARTED_TEXT: LocalizedText = {
  en: 'The data is no longer used. Removing all of it takes a while, and I will confirm when that is done.',
  ko: '이 데이터는 더 이상 사용되지 않습니다. 모두 지우는 데 시간이 걸리며, 끝나면 알려 드리겠습니다.',
  zh: '这些数据已不再使用。全部清除需要一些时间，完成后我会通知你。',
};

export const createErasurePendingError = defineRefusal('unavailable', 'erasure_pending', () => ({
  en: "A user's data is being erased. Exports, usage reports and the audit log are available again when that ends. Try again in a minute.",
  ko: '한 사용자의 데이터를 삭제하는 중입니다. 삭제가 끝나면 내보내기, 사용량 보고서, 감사 로그를 다시 이용할 수 있습니다. 1분 후에 다시 시도해 주세요.',
  zh: '正在清除某位用户的数据。完成后即可再次使用导出、用量报告和审计日志。请一分钟后再试。',
}));
