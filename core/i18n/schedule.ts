import cronstrue from 'cronstrue/i18n';
import type { LocalizedText } from './localized-text.ts';

/** `cron` in words, or unchanged if it is invalid: a library tool can store any string. Import it on demand. */
export function describeSchedule(cron: string): LocalizedText {
  try {
    const formatSchedule = (locale: string): string =>
      cronstrue.toString(cron, { locale, use24HourTimeFormat: true, verbose: true });
    return { en: formatSchedule('en'), ko: formatSchedule('ko'), zh: formatSchedule('zh_CN') };
  } catch {
    return { en: cron, ko: cron, zh: cron };
  }
}
