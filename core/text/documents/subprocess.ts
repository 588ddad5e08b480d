import { once } from 'node:events';
import { DECODER_MIB_PER_WORKSPACE, decoderMemory } from '../../common/decoder-memory.ts';
import { resolvePackagePath } from '../../common/package-path.ts';
import type { AudioFile } from './audio.ts';
import { createTooComplexError, UnreadableDocumentError } from './errors.ts';
import type { ParseJob, ParseRequest, ParseResponse } from './parser-process.ts';

const DEFAULT_LIMITS: ParseRequest['limits'] = { memoryMib: DECODER_MIB_PER_WORKSPACE, deadlineMs: 30_000 };

type ParseResult<Job> = Job extends ParseJob ? string : AudioFile;

export interface ParseOptions {
  /** The workspace whose share of the decoder memory is used. The operator's files have none. */
  tenant?: string;
  signal?: AbortSignal;
}

async function runParserProcess(request: ParseRequest, signal: AbortSignal | undefined): Promise<ParseResponse> {
  signal?.throwIfAborted();
  const { fork } = await import('node:child_process');
  const child = fork(resolvePackagePath('dist/bin/parser-process.js'), {
    execArgv: ['--disallow-code-generation-from-strings'],
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
  });
  const kill = (): void => void child.kill('SIGKILL');
  let response: ParseResponse | undefined;
  child.once('message', (message: ParseResponse) => {
    response = message;
    kill();
  });
  signal?.addEventListener('abort', kill);
  try {
    const closed = once(child, 'close');
    // A failed send means that the child has exited, which `closed` reports.
    if (child.connected) child.send(request, () => {});
    if (signal?.aborted) kill();
    const [exitCode] = await closed;
    signal?.throwIfAborted();
    if (response) return response;
    throw exitCode === null ? createTooComplexError() : new Error(`The document parser exited with code ${exitCode}`);
  } finally {
    signal?.removeEventListener('abort', kill);
  }
}

/**
 * Parses an untrusted file in a single-use subprocess with an empty environment. A worker thread is not enough: its
 * memory limit excludes buffers, which is what a decompression bomb fills. A text result is longer than `job.maxChars` if
 * the file's text is. Rejects with `SemaphoreQueueFullError` if too many of the workspace's files are waiting.
 */
export async function parseInSubprocess<Job extends ParseRequest['job']>(
  job: Job,
  { tenant = '', signal }: ParseOptions = {},
  limits = DEFAULT_LIMITS,
): Promise<ParseResult<Job>> {
  using _permit = await decoderMemory.acquire(tenant, DECODER_MIB_PER_WORKSPACE, signal);
  const response = await runParserProcess({ job, limits }, signal);
  if ('result' in response) return response.result as ParseResult<Job>;
  throw new UnreadableDocumentError(response.reason, response.message);
}
