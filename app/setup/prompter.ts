import { FoyerError } from '../../core/common/errors.ts';
import type { DiagnosticResult } from '../../core/contracts/platform.ts';
import { hasFailed } from './check.ts';
import type { Choice } from './choices.ts';

export interface Question {
  text: string;
  /** The flag or variable that supplies the answer without a prompt. */
  source: string;
  defaultValue?: string;
  optional?: boolean;
  hidden?: boolean;
}

/** Supplies the values that the flags and environment of `foyer init` do not set. */
export interface Prompter {
  selectChoice(question: Question, choices: Record<string, Choice>): Promise<string>;
  /** Empty when an optional question has no answer. */
  readAnswer(question: Question): Promise<string>;
  /** Runs a check. False if the answers should be asked for again. */
  verifyAnswers(subject: string, check: () => Promise<DiagnosticResult[]>): Promise<boolean>;
  /** Reports answers that fail validation. If this returns, the wizard prompts for them again. */
  rejectAnswers(error: FoyerError): void;
  printSummary(lines: string[]): void;
}

/** For a script: it never waits for input. */
export function createNonInteractivePrompter(
  printDiagnostic: (text: string) => void,
  print: (text: string) => void,
): Prompter {
  const createMissingInputError = (source: string): FoyerError =>
    new FoyerError('init_incomplete', `Set ${source}, or run foyer init at a terminal to be asked.`);
  return {
    selectChoice: ({ source }, choices) =>
      Promise.reject(createMissingInputError(`${source} to one of ${Object.keys(choices).join(', ')}`)),
    async readAnswer({ source, defaultValue, optional }) {
      if (defaultValue === undefined && !optional) throw createMissingInputError(source);
      return defaultValue ?? '';
    },
    async verifyAnswers(subject, check) {
      const findings = await check();
      const failures = findings.filter(hasFailed).map(({ detail }) => `${subject}: ${detail}`);
      if (failures.length > 0) {
        const outcome = 'Nothing was written. Add --no-check to skip the checks.';
        throw new FoyerError('checks_failed', [...failures, outcome].join('\n'));
      }
      for (const { detail } of findings) printDiagnostic(`${subject}: ${detail}`);
      return true;
    },
    rejectAnswers(error) {
      throw error;
    },
    printSummary: (lines) => print(lines.join('\n')),
  };
}
