import { once } from 'node:events';
import { describeError, FoyerError } from '../../core/common/errors.ts';
import type { Redactor } from '../../core/common/redactor.ts';
import type { DiagnosticResult } from '../../core/contracts/platform.ts';

export const DEFAULT_CHECK_TIMEOUT_MS = 20_000;

export interface Check {
  /** The subject of the check: its config key, if it has one. */
  name: string;
  /** Advice that is appended when `run` times out, or throws an error that names no fix. */
  fix?: string;
  /** `signal` aborts at the timeout, and also after the check ends. */
  run(signal: AbortSignal): AsyncIterable<DiagnosticResult>;
}

export interface CheckResult extends DiagnosticResult {
  check: string;
}

export const reportOk = (detail: string): DiagnosticResult => ({ status: 'ok', detail });
export const reportWarning = (detail: string): DiagnosticResult => ({ status: 'warning', detail });
export const reportFailure = (detail: string): DiagnosticResult => ({ status: 'failed', detail });

export const hasFailed = ({ status }: DiagnosticResult): boolean => status === 'failed';

/** Never rejects. Findings yielded before an error or a timeout are kept. */
export async function runCheck(
  { name, fix, run }: Check,
  timeoutMs: number,
  redactor: Redactor,
): Promise<CheckResult[]> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  const findings: DiagnosticResult[] = [];
  const aborted = once(controller.signal, 'abort');
  const collectFindings = async (): Promise<void> => {
    for await (const finding of run(controller.signal)) findings.push(finding);
  };
  try {
    await Promise.race([collectFindings(), aborted]);
    controller.signal.throwIfAborted();
  } catch (error) {
    const cause = controller.signal.aborted ? `No response within ${timeoutMs / 1000} s` : describeError(error);
    const advice = controller.signal.aborted || !isActionableError(error) ? fix : undefined;
    findings.push(reportFailure(advice ? `${cause}. ${advice}` : cause));
  }
  clearTimeout(timer);
  controller.abort();
  return findings.map(({ status, detail }) => ({ check: name, status, detail: redactor.redact(detail) }));
}

/** Foyer's own errors name the next step, except those that only report a network failure. */
function isActionableError(error: unknown): boolean {
  return error instanceof FoyerError && !/unreachable|unreadable|call_failed|socket|late/.test(error.code);
}
