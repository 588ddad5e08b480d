import { createReplyMatcher, runLoad } from './load.ts';
import { ANSWER, REPLY } from './measure.ts';
import { getExitedChildrenCpuMs, getMainThreadCpuMs } from './process-tree.ts';
import type { RunContext } from './row.ts';
import { computeMedian } from './suite.ts';

export interface Timing {
  ms: number;
  cpuMs: number;
}

/**
 * Returns the medians over `iterationCount` calls of `action`. With five or more, the first third is a warm-up.
 * The CPU time is that of the main thread of `serverPid` or, without one, of the commands that `action` runs.
 */
export async function measureMedianTiming(
  iterationCount: number,
  action: (iteration: number) => Promise<unknown>,
  serverPid?: number,
): Promise<Timing> {
  const readCpuMs = (): number => (serverPid ? getMainThreadCpuMs(serverPid) : getExitedChildrenCpuMs());
  const timings: Timing[] = [];
  for (let iteration = 0; iteration < iterationCount; iteration++) {
    const before = { cpuMs: readCpuMs(), ms: performance.now() };
    await action(iteration);
    timings.push({ ms: performance.now() - before.ms, cpuMs: readCpuMs() - before.cpuMs });
  }
  const measured = timings.slice(iterationCount < 5 ? 0 : Math.floor(iterationCount / 3));
  return { ms: computeMedian(measured.map(({ ms }) => ms)), cpuMs: computeMedian(measured.map(({ cpuMs }) => cpuMs)) };
}

/** Sends `text` as user 0, and waits for a reply that satisfies `isCompleteReply`. */
export function sendAndAwaitReply(
  { channel }: RunContext,
  text: string,
  isCompleteReply = createReplyMatcher(REPLY),
): Promise<unknown> {
  return runLoad(channel, { users: [0], turns: 1, isCompleteReply, buildMessage: () => text });
}

/** Runs a turn in which the model calls one tool. It fails unless the tool's result matches `expectedResult`. */
export function runToolTurn(
  context: RunContext,
  name: string,
  input: object,
  expectedResult: RegExp,
): Promise<unknown> {
  context.model.respond = ({ messages }) => {
    const last = messages.at(-1);
    if (last?.role !== 'tool') return { toolCalls: [{ name, arguments: input }] };
    return expectedResult.test(last.content) ? ANSWER : `The tool said: ${last.content}`;
  };
  return sendAndAwaitReply(context, 'Go ahead.');
}
