import type { Readable, Writable } from 'node:stream';
import { intro, isCancel, log, outro, password, select, text } from '@clack/prompts';
import { FoyerError } from '../../core/common/errors.ts';
import { stripControlCharacters } from '../../core/common/strings.ts';
import { hasFailed } from './check.ts';
import type { Prompter } from './prompter.ts';

const LOG_BY_STATUS = { ok: log.success, warning: log.warn, failed: log.error };

async function awaitAnswer<T>(prompt: Promise<T | symbol>): Promise<T> {
  const answer = await prompt;
  if (isCancel(answer)) throw new FoyerError('interrupted', 'Stopped. Nothing was written.');
  return answer as T;
}

export function createTerminalPrompter(input: Readable, output: Writable): Prompter {
  const streams = { input, output };
  const selectOption = (message: string, labels: [string, string][]): Promise<string> =>
    awaitAnswer<string>(select({ ...streams, message, options: labels.map(([value, label]) => ({ value, label })) }));
  intro('Set up Foyer', streams);
  return {
    selectChoice: (question, choices) =>
      selectOption(
        question.text,
        Object.entries(choices).map(([name, { label }]) => [name, label]),
      ),
    async readAnswer({ text: question, defaultValue, optional, hidden }) {
      const options = {
        ...streams,
        message: optional ? `${question} (Enter for none)` : question,
        validate: (value = '') => (value.trim() || defaultValue || optional ? undefined : 'A value is required.'),
      };
      const prompt = hidden ? password(options) : text({ ...options, placeholder: defaultValue, defaultValue });
      return (await awaitAnswer<string | undefined>(prompt))?.trim() || (defaultValue ?? '');
    },
    async verifyAnswers(subject, check) {
      for (;;) {
        log.step(`Checking ${subject}…`, streams);
        const findings = await check();
        for (const { status, detail } of findings)
          LOG_BY_STATUS[status](stripControlCharacters(detail), { ...streams, spacing: 0 });
        if (!findings.some(hasFailed)) return true;
        const action = await selectOption('What now?', [
          ['ask', 'Enter it again'],
          ['retry', 'Check once more'],
          ['skip', 'Keep it, and check later with foyer doctor'],
        ]);
        if (action !== 'retry') return action === 'skip';
      }
    },
    rejectAnswers: (error) => log.error(error.message, streams),
    printSummary(lines) {
      log.message(lines.slice(0, -1), streams);
      outro(lines.at(-1), streams);
    },
  };
}
