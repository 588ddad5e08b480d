// The entry point of the process that subprocess.ts starts for each file. Other modules import only its types.

import { Worker } from 'node:worker_threads';
import { sanitizeForStorage } from '../../common/strings.ts';
import type { AudioFile } from './audio.ts';
import { createDamagedError, createTooComplexError, UnreadableDocumentError, type UnreadableReason } from './errors.ts';

export type ParseJob = { maxChars: number } & (
  | { format: 'pdf' | 'docx'; bytes: Buffer }
  | { format: 'html'; html: string; url: string }
);

export interface ParseRequest {
  job: ParseJob | { format: 'audio'; bytes: Uint8Array };
  limits: { memoryMib: number; deadlineMs: number };
}

export type ParseResponse = { result: string | AudioFile } | { reason: UnreadableReason; message: string };

/**
 * Runs on its own thread, so that it can kill the process while a parser blocks the event loop, even if the parent has
 * died.
 */
const WATCHDOG_SOURCE = `
  const { memoryMib, deadlineMs } = require('node:worker_threads').workerData;
  const end = () => process.kill(process.pid, 'SIGKILL');
  setTimeout(end, deadlineMs);
  setInterval(() => process.memoryUsage.rss() > memoryMib * 2 ** 20 && end(), 20);
`;

/** Loading is separate from parsing, so that a broken installation is not reported as a damaged file. */
async function loadParser(job: ParseRequest['job']): Promise<() => Promise<string | AudioFile>> {
  if (job.format === 'audio') {
    const { remuxAudio } = await import('./audio.ts');
    return () => remuxAudio(job.bytes);
  }
  const parse = await loadTextParser(job);
  return async () =>
    sanitizeForStorage(await parse())
      .replace(/\r\n?/g, '\n')
      .trim()
      .slice(0, job.maxChars + 1);
}

async function loadTextParser(job: ParseJob): Promise<() => string | Promise<string>> {
  if (job.format === 'html') {
    const { extractHtmlText } = await import('./html.ts');
    return () => extractHtmlText(job.html, job.url);
  }
  if (job.format === 'docx') {
    const { extractWordText } = await import('./word.ts');
    return () => extractWordText(job.bytes);
  }
  const { extractPdfText } = await import('./pdf.ts');
  return () => extractPdfText(job.bytes, job.maxChars);
}

async function runJob(job: ParseRequest['job']): Promise<ParseResponse> {
  const parse = await loadParser(job);
  try {
    return { result: await parse() };
  } catch (error) {
    const fallback = error instanceof RangeError ? createTooComplexError() : createDamagedError();
    const { reason, message } = error instanceof UnreadableDocumentError ? error : fallback;
    return { reason, message };
  }
}

process.once('disconnect', () => process.exit());
process.once('message', async ({ job, limits }: ParseRequest) => {
  new Worker(WATCHDOG_SOURCE, { eval: true, execArgv: [], workerData: limits });
  const result = await runJob(job);
  process.send?.(result);
});
