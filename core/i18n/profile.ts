// Validation messages of profile fields. Each follows the name of its field.
import { composeText, type LocalizedText } from './localized-text.ts';

export const CUSTOM_KEY_RULE_TEXT: LocalizedText = {
  en: 'must be up to 64 letters, digits, spaces, _ . and -',
  ko: '글자, 숫자, 공백, _ . - 만 64자까지 쓸 수 있습니다',
  zh: '最多 64 个字符，只能包含文字、数字、空格、_ . 和 -',
};

export const describeLengthRule = (maxLength: number): LocalizedText => ({
  en: `must have 1 to ${maxLength} characters`,
  ko: `1자 이상 ${maxLength}자 이하여야 합니다`,
  zh: `长度必须为 1 到 ${maxLength} 个字符`,
});

export const READ_ONLY_RULE_TEXT: LocalizedText = { en: 'cannot be changed', ko: '바꿀 수 없습니다', zh: '无法更改' };

/** The names under which `/whoami` shows these fields. `/set` accepts them as keys. */
export const PROFILE_FIELD_LABELS = {
  display_name: { en: 'Name', ko: '이름', zh: '名称' },
  language: { en: 'Language', ko: '언어', zh: '语言' },
  timezone: { en: 'Timezone', ko: '시간대', zh: '时区' },
} as const satisfies Record<string, LocalizedText>;

export const describeSuggestion = (suggestion: string): LocalizedText => ({
  en: `Did you mean ${suggestion}?`,
  ko: `혹시 ${suggestion} 인가요?`,
  zh: `你是指 ${suggestion} 吗？`,
});

export const describeMisspelledKey = (fieldName: string): LocalizedText => ({
  en: `is not a setting. ${describeSuggestion(fieldName).en}`,
  ko: `없는 항목입니다. ${describeSuggestion(fieldName).ko}`,
  zh: `不是有效的设置项。${describeSuggestion(fieldName).zh}`,
});

const MAX_LISTED_CANDIDATES = 5;

function describeLookupProblem(rule: LocalizedText, candidates: readonly string[]): LocalizedText {
  const [first] = candidates;
  if (first === undefined) return rule;
  if (candidates.length === 1)
    return composeText((localize) => `${localize(rule)}. ${localize(describeSuggestion(first))}`);
  if (candidates.length > MAX_LISTED_CANDIDATES)
    return { en: `is ambiguous, and ${rule.en}`, ko: `후보가 여러 개입니다. ${rule.ko}`, zh: `有多种可能，${rule.zh}` };
  const list = candidates.join(', ');
  return {
    en: `is ambiguous. Choose one of: ${list}`,
    ko: `후보가 여러 개입니다. 다음 중 하나를 고르세요: ${list}`,
    zh: `有多种可能，请选择其一：${list}`,
  };
}

const LANGUAGE_RULE_TEXT: LocalizedText = {
  en: "must be a language's name or its ISO 639-1 code, such as English or ko",
  ko: '한국어, en 같은 언어 이름이나 ISO 639-1 코드여야 합니다',
  zh: '必须是语言名称或 ISO 639-1 代码，例如 中文 或 en',
};

const TIMEZONE_RULE_TEXT: LocalizedText = {
  en: 'must be an IANA zone, its city or an offset, such as America/New_York, Seoul or UTC+9',
  ko: 'Asia/Seoul, Seoul, UTC+9 같은 IANA 시간대, 그 도시의 영문 이름 또는 시차여야 합니다',
  zh: '必须是 IANA 时区、其城市的英文名或时差，例如 Asia/Shanghai、Shanghai 或 UTC+8',
};

export const describeLanguageProblem = (candidates: readonly string[]): LocalizedText =>
  describeLookupProblem(LANGUAGE_RULE_TEXT, candidates);

export const describeTimezoneProblem = (candidates: readonly string[]): LocalizedText =>
  describeLookupProblem(TIMEZONE_RULE_TEXT, candidates);

export const VERBOSITY_RULE_TEXT: LocalizedText = {
  en: 'must be one of: brief, normal, detailed',
  ko: 'brief, normal, detailed 중 하나여야 합니다',
  zh: '必须是 brief、normal 或 detailed',
};

export const ROLE_RULE_TEXT: LocalizedText = {
  en: 'is changed by assigning it, not by setting it',
  ko: '직접 설정할 수 없고 관리자가 지정합니다',
  zh: '不能自行设置，只能由管理员分配',
};
