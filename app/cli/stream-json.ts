import { once } from 'node:events';
import type { z } from 'zod';
import { type StreamedOperation, streamAsOperator } from '../../core/operations/streamed-operation.ts';
import { type CliContext, createCliOperator } from './context.ts';
import { runWithProgress } from './progress.ts';

/** Executes `operation` as the operator, and prints its result as JSON while it is read. */
export async function printStreamedJson<Schema extends z.ZodObject>(
  cli: CliContext,
  operation: StreamedOperation<Schema>,
  input: z.input<Schema>,
): Promise<void> {
  const { stdout, stderr } = cli.io;
  const printResult = (reportProgress?: (detail: string) => void): Promise<void> => {
    let byteCount = 0;
    const sink = async (chunk: string): Promise<void> => {
      byteCount += Buffer.byteLength(chunk);
      reportProgress?.(`${Math.round(byteCount / 1e6)} MB`);
      if (!stdout.write(chunk)) await once(stdout, 'drain');
    };
    return cli.withServices((services) =>
      streamAsOperator(services, createCliOperator(), operation, input, { sink, indentWidth: 2 }),
    );
  };
  // Progress would be mixed into the result on a terminal, and into the JSON error with `--json`.
  await (stdout.isTTY || cli.json ? printResult() : runWithProgress(stderr, 'Exporting', printResult));
  stdout.write('\n');
}
