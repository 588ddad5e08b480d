import type { z } from 'zod';
import type { Transaction } from '../../store/store.ts';
import { type ChunkSink, JsonWriter } from '../common/json-writer.ts';
import { executeAsOperator } from './execute.ts';
import type { Operation, OperationDependencies, Operator } from './operation.ts';
import { readSnapshotOrRefuse } from './snapshot-read.ts';

/** Not a tenant key. Streams have a queue of their own, so that a long one delays no report. */
const STREAM_QUEUE_KEY = ':streams';

/** Writes one JSON value from the rows of `snapshot`. It is called once. */
export type JsonSource = (snapshot: Transaction, writer: JsonWriter) => Promise<void>;

/** The form of an operation for a result of any size. It authorizes and audits, and returns the result's source. */
export type StreamedOperation<Schema extends z.ZodObject = z.ZodObject> = Operation<Schema, JsonSource>;

export interface JsonOutput {
  sink: ChunkSink;
  indentWidth: number;
}

/** Writes `source` to `output`. After a failure the output lacks its closing bracket, so it is not valid JSON. */
export async function writeJson(source: JsonSource, snapshot: Transaction, output: JsonOutput): Promise<void> {
  const writer = new JsonWriter(output.sink, output.indentWidth);
  await source(snapshot, writer);
  await writer.flushBuffer();
}

/** Executes `operation`, whose audit rows are committed before the first chunk, and streams its result. */
export async function streamAsOperator<Schema extends z.ZodObject>(
  dependencies: OperationDependencies,
  operator: Operator,
  operation: StreamedOperation<Schema>,
  input: z.input<Schema>,
  output: JsonOutput,
): Promise<void> {
  const source = await executeAsOperator(dependencies, operator, operation, input);
  await readSnapshotOrRefuse(dependencies.store, STREAM_QUEUE_KEY, (snapshot) => writeJson(source, snapshot, output));
}
