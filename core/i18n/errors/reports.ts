import { defineRefusal } from '../refusal.ts';

export const createTooManyReportsError = defineRefusal('unavailable', 'too_many_reports', (limit: number) => ({
  en: `This workspace already has ${limit} reports in progress, which is the limit. Try again shortly.`,
  ko: `이 워크스페이스에서 진행 중인 보고서가 한도인 ${limit}개에 도달했습니다. 잠시 후 다시 시도해 주세요.`,
  zh: `此工作区正在生成的报表已达 ${limit} 个的上限。请稍后再试。`,
}));

export const createExportTooLargeError = defineRefusal(
  'limit',
  'export_too_large',
  (limitMib: number, command: string) => ({
    en: `This export is larger than the limit of ${limitMib} MiB. The operator can save it at any size with: ${command}`,
    ko: `내보낼 데이터가 한도인 ${limitMib} MiB보다 큽니다. 운영자는 다음 명령으로 크기 제한 없이 저장할 수 있습니다: ${command}`,
    zh: `导出内容超过 ${limitMib} MiB 的上限。运维人员可用以下命令保存，不限大小：${command}`,
  }),
);

export const createReportTooLongError = defineRefusal('limit', 'report_too_long', (limit: number) => ({
  en: `This report has more than ${limit} lines, which is the limit. Choose a shorter period, or use usage.top.`,
  ko: `보고서가 한도인 ${limit}행을 넘습니다. 기간을 줄이거나 usage.top을 사용해 주세요.`,
  zh: `此报表超过 ${limit} 行的上限。请缩短时间范围，或使用 usage.top。`,
}));
