// Replies of /tools, /config and /console.
import type { LocalizedText } from '../localized-text.ts';

export const OPERATOR_RULES_TEXT: LocalizedText = {
  en: "The operator's rules change some of these by role, channel or audience.",
  ko: '운영자의 규칙에 따라 역할, 채널, 대화 유형별로 달라질 수 있습니다.',
  zh: '运营者的规则会按角色、渠道或对话类型调整其中部分策略。',
};

export const describeUnsetSetting = (name: string): LocalizedText => ({
  en: `${name} is back to the operator's setting.`,
  ko: `${name} 값을 운영자의 설정으로 되돌렸습니다.`,
  zh: `${name} 已恢复为运营者的设置。`,
});

export const describeConsoleLink = (workspace: string, lifetimeMinutes: number): LocalizedText => ({
  en: `This link signs you in to the console of ${workspace}. It works once, for ${lifetimeMinutes} minutes. Do not pass it on.`,
  ko: `${workspace} 콘솔에 로그인하는 링크입니다. ${lifetimeMinutes}분 안에 한 번만 쓸 수 있습니다. 다른 사람에게 전달하지 마세요.`,
  zh: `此链接可登录 ${workspace} 的控制台，${lifetimeMinutes} 分钟内有效，仅限使用一次。请勿转发。`,
});
