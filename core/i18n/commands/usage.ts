// Labels of the /usage report.
import type { LocalizedText } from '../localized-text.ts';

export const TOKENS_LABEL: LocalizedText = { en: 'tokens', ko: '토큰', zh: 'token' };

export const USER_DAILY_LABEL: LocalizedText = {
  en: 'You, today (UTC)',
  ko: '오늘 내 사용량(UTC)',
  zh: '你今天的用量（UTC）',
};

export const WORKSPACE_DAILY_LABEL: LocalizedText = {
  en: 'The workspace, today (UTC)',
  ko: '워크스페이스 오늘(UTC)',
  zh: '工作区今天（UTC）',
};

export const WORKSPACE_MONTHLY_LABEL: LocalizedText = {
  en: 'The workspace, this month',
  ko: '워크스페이스 이번 달',
  zh: '工作区本月',
};

export const TOP_USERS_HEADING: LocalizedText = {
  en: 'Who used most this month:',
  ko: '이번 달 사용량 상위:',
  zh: '本月用量最多的成员：',
};
