import type { ScriptedAnswer } from '../testing/model/server.ts';
import { createRange, createReplyMatcher, runLoad } from './load.ts';
import { getCpuMs, getPeakMib } from './process-tree.ts';
import type { Row } from './row.ts';
import { withRunningBot } from './running-bot.ts';
import type { Case } from './suite.ts';

export const USER_COUNT = 300;
export const HISTORY_MESSAGES = 20;
export const CHUNK_COUNT = 40;
export const REPLY = `${'The quick brown fox jumps over the lazy dog. '.repeat(5).slice(0, 199)}.`;
export const ANSWER = { text: REPLY, chunks: CHUNK_COUNT };

export const CPU_METRIC = 'CPU ms/message';
export const PEAK_MEMORY_METRIC = 'peak MB';
const STARTUP_METRIC = 'start to first reply, ms';

const SECTION = `## Next steps

Here is **what matters most**, with _a little_ context and a [guide](https://example.com/guide) to read later on.

- Check the \`timeout\` setting
- Restart the **worker**

\`\`\`
worker.restart({ wait: true });
\`\`\`

> Keep the old copy until then.

`;

/** Generates typical model Markdown, ending in the word "Finished". */
export function generateMarkdown(characters: number): string {
  const sections = SECTION.repeat(Math.floor((characters - 10) / SECTION.length));
  return `${sections.padEnd(characters - 10, 'and so on ')} Finished.`;
}

export const getPeakMb = (pid: number): number => getPeakMib(pid) * 1.048576;

export interface Workload {
  users?: number[];
  answer?: ScriptedAnswer & { text: string };
}

/** Measures the per-message cost of `row`, after a warm-up that also fills every user's history. */
export function createMessageCostCase(
  row: Row,
  { users: allUsers = createRange(USER_COUNT), answer = ANSWER }: Workload = {},
): Case {
  const isCompleteReply = createReplyMatcher(answer.text);
  return {
    name: row.name,
    run: ({ turns, shrink, nodeOptions }) =>
      withRunningBot(row, nodeOptions, async ({ model, channel, pid, startedAt }) => {
        const users = allUsers.filter((_, index) => index % shrink === 0);
        let [modelCallCount, minHistoryLength] = [0, 0];
        model.respond = (request) => {
          modelCallCount++;
          minHistoryLength = Math.min(minHistoryLength, request.messages.length - 1);
          return answer;
        };
        await runLoad(channel, { users: users.slice(0, 1), turns: 1, isCompleteReply });
        const firstReplyMs = performance.now() - startedAt;
        await runLoad(channel, { users, turns: HISTORY_MESSAGES / 2, isCompleteReply });

        [modelCallCount, minHistoryLength] = [0, Number.POSITIVE_INFINITY];
        const before = { cpu: getCpuMs(pid), at: performance.now() };
        const { length: messageCount } = await runLoad(channel, { users, turns, isCompleteReply });
        const seconds = (performance.now() - before.at) / 1000;
        if (modelCallCount < messageCount)
          throw new Error(`${messageCount} messages led to only ${modelCallCount} model calls`);
        if (minHistoryLength < (row.minHistoryMessages ?? HISTORY_MESSAGES))
          throw new Error(`A model request had only ${minHistoryLength} history messages`);
        return {
          [CPU_METRIC]: (getCpuMs(pid) - before.cpu) / messageCount,
          'messages/s': messageCount / seconds,
          'model calls': modelCallCount / messageCount,
          'history sent': minHistoryLength,
          [PEAK_MEMORY_METRIC]: getPeakMb(pid),
          [STARTUP_METRIC]: firstReplyMs,
        };
      }),
  };
}
