import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as delay } from 'node:timers/promises';
import { FIRST_USER_ID, startTelegramChannel } from '../channels/telegram.ts';
import { createRange, createReplyMatcher, runLoad } from '../load.ts';
import {
  ANSWER,
  CPU_METRIC,
  createMessageCostCase,
  getPeakMb,
  HISTORY_MESSAGES,
  PEAK_MEMORY_METRIC,
  REPLY,
  USER_COUNT,
} from '../measure.ts';
import { getResidentMib } from '../process-tree.ts';
import { createFoyerRow } from '../rows/foyer.ts';
import { createSeededRow } from '../rows/seeded.ts';
import { runCommand } from '../run-command.ts';
import { withRunningBot } from '../running-bot.ts';
import { type Case, computeMedian, computeQuantile, type Suite } from '../suite.ts';
import { measureMedianTiming, runToolTurn } from '../timing.ts';

const GROWTH_METRIC = 'last fifth ÷ second fifth';
const SLOWDOWN_METRIC = 'p99 in burst ÷ baseline';
const [INFO_METRIC, ASSIGN_METRIC] = ['identity info, ms', 'identity assign, ms'];
const SEARCH_METRIC = 'CPU ms/turn with a search';
const isCompleteReply = createReplyMatcher(REPLY);

const openConversations: Case = {
  name: 'open-conversations',
  runs: 1,
  run({ shrink, nodeOptions }) {
    const users = createRange(Math.ceil(5000 / shrink));
    const row = createSeededRow('open', { users: users.length }, { limits: { concurrent_turns: users.length } });
    return withRunningBot(row, nodeOptions, async ({ model, channel, pid }) => {
      // No call is answered until every conversation has one open.
      model.hold();
      model.respond = () => ({ ...ANSWER, delayMs: 1000, chunkDelayMs: 100 });
      let maxOpenCount = 0;
      const pollTimer = setInterval(() => {
        maxOpenCount = Math.max(maxOpenCount, model.open);
        if (maxOpenCount >= users.length) model.release();
      }, 50);
      await runLoad(channel, { users, turns: 1, isCompleteReply }).finally(() => clearInterval(pollTimer));
      return { 'open at once': maxOpenCount, [PEAK_MEMORY_METRIC]: getPeakMb(pid) };
    });
  },
};

const longRun: Case = {
  name: 'long-run',
  runs: 1,
  run: ({ shrink, nodeOptions }) =>
    withRunningBot(createFoyerRow('long', startTelegramChannel), nodeOptions, async ({ model, channel, pid }) => {
      model.respond = () => ANSWER;
      const turns = Math.ceil(200_000 / shrink / USER_COUNT / 5);
      const medianRssMib: number[] = [];
      for (const _ of createRange(5)) {
        // The median of many readings, since the heap rises and falls.
        const readings = [getResidentMib(pid)];
        const sampleTimer = setInterval(() => readings.push(getResidentMib(pid)), 250);
        await runLoad(channel, { users: createRange(USER_COUNT), turns, isCompleteReply }).finally(() =>
          clearInterval(sampleTimer),
        );
        medianRssMib.push(computeMedian(readings));
      }
      return {
        messages: turns * USER_COUNT * 5,
        ...Object.fromEntries(medianRssMib.map((mib, index) => [`MiB, fifth ${index + 1}`, mib])),
        [GROWTH_METRIC]: Number(medianRssMib[4]) / Number(medianRssMib[1]),
      };
    }),
};

/** The measured users are spread evenly among the stored ones, and by an odd step so over the workspaces too. */
function createPopulationCase(name: string, storedCount: number, workspaces: number, activeCount: number): Case {
  return {
    name,
    run(options) {
      const users = Math.max(activeCount, Math.ceil(storedCount / options.shrink));
      const step = Math.max(1, (Math.floor(users / activeCount) - 1) | 1);
      return createMessageCostCase(createSeededRow(name, { users, workspaces }), {
        users: createRange(activeCount, step),
      }).run(options);
    },
  };
}

const identityCommands: Case = {
  name: 'identity-commands',
  run({ shrink, nodeOptions }) {
    const users = Math.ceil(100_000 / shrink);
    const user = `telegram:${FIRST_USER_ID + Math.floor(users / 2)}`;
    return withRunningBot(
      createSeededRow('commands', { users, workspaces: 100 }),
      [],
      async ({ deployment, gateway }) => {
        await gateway;
        const assign = (iteration: number): string =>
          `identity assign ${user} --workspace w${iteration + 1} --role admin`;
        return {
          [INFO_METRIC]: (
            await measureMedianTiming(3, () => runCommand(deployment, `identity info ${user}`, nodeOptions))
          ).ms,
          [ASSIGN_METRIC]: (
            await measureMedianTiming(3, (iteration) => runCommand(deployment, assign(iteration), nodeOptions))
          ).ms,
        };
      },
    );
  },
};

/** Even users are in the quiet workspace and odd ones in `w1`. A shared bot has one queue of updates for both. */
function createBurstCase(name: string, sharedBot: boolean): Case {
  return {
    name,
    async run({ shrink, nodeOptions }) {
      const noisy = await startTelegramChannel('43:NOISY_token');
      const channels = sharedBot ? {} : { noisy: { ...noisy.account, workspace: 'w1', streaming: false } };
      const row = createSeededRow(name, { users: 2000, workspaces: 2 }, { channels, agent: { batch_messages: false } });
      return withRunningBot(row, nodeOptions, async ({ model, channel }) => {
        const quiet = { ...channel };
        if (sharedBot) {
          const listeners: Parameters<typeof channel.onText>[0][] = [];
          channel.onText((user, text) => listeners[user % 2]?.(user, text));
          noisy.sendMessage = channel.sendMessage;
          for (const [parity, sideChannel] of [quiet, noisy].entries()) {
            sideChannel.onText = (listener) => {
              listeners[parity] = listener;
            };
          }
        }
        model.respond = () => ({ ...ANSWER, delayMs: 200 });
        const runQuietLoad = (turns: number, stop?: AbortSignal): Promise<number[]> =>
          runLoad(quiet, { users: createRange(20, 2), turns, isCompleteReply, stop });
        await runQuietLoad(HISTORY_MESSAGES / 2);
        const baselineP99Ms = computeQuantile(await runQuietLoad(20), 0.99);

        const [burstFinished, eventLoopDelay] = [new AbortController(), monitorEventLoopDelay()];
        const users = createRange(Math.ceil(1000 / shrink), 2).map((user) => user + 1);
        eventLoopDelay.enable();
        // The quiet users are in mid-conversation when the burst starts.
        const burstLoad = delay(100).then(() => runLoad(noisy, { users, turns: 10, isCompleteReply, burst: true }));
        const [latenciesMs] = await Promise.all([
          runQuietLoad(10_000, burstFinished.signal),
          burstLoad.finally(() => burstFinished.abort()),
        ]);
        eventLoopDelay.disable();
        return {
          'p99 baseline, ms': baselineP99Ms,
          'p50 in burst, ms': computeMedian(latenciesMs),
          'p99 in burst, ms': computeQuantile(latenciesMs, 0.99),
          [SLOWDOWN_METRIC]: computeQuantile(latenciesMs, 0.99) / baselineP99Ms,
          'longest pause of the test servers, ms': eventLoopDelay.max / 1e6,
        };
      }).finally(() => noisy.close());
    },
  };
}

/** Each user has 1,000 memories. */
function createMemorySearchCase(name: string, storedCount: number): Case {
  return {
    name,
    run({ shrink, nodeOptions }) {
      const users = Math.ceil(storedCount / 1000 / shrink);
      return withRunningBot(
        createSeededRow(name, { users, memories: { users, perUser: 1000 } }),
        nodeOptions,
        async (bot) => {
          const search = (iteration: number): Promise<unknown> =>
            runToolTurn(bot, 'memory_recall', { query: `word1 word${iteration} note${iteration}` }, /"key":"note/);
          const { ms, cpuMs } = await measureMedianTiming(450, search, bot.pid);
          return { [SEARCH_METRIC]: cpuMs, 'latency, ms': ms };
        },
      );
    },
  };
}

export const scaleSuite: Suite = {
  name: 'scale',
  description:
    'Each stored user has ten rows of history and of usage. "million-users": 1,000,000 of them. "many-workspaces": ' +
    '100,000 in 100 workspaces. "burst": 10,000 messages at once in another workspace, with 200 ms of model delay.',
  cases: [
    openConversations,
    longRun,
    createMessageCostCase(createFoyerRow('empty-store', startTelegramChannel)),
    createPopulationCase('million-users', 1_000_000, 1, USER_COUNT),
    createPopulationCase('hundred-users', 100, 1, 100),
    createPopulationCase('many-workspaces', 100_000, 100, 100),
    identityCommands,
    createBurstCase('burst-own-bot', false),
    createBurstCase('burst-shared-bot', true),
    createMemorySearchCase('memories-10000', 10_000),
    createMemorySearchCase('memories-million', 1_000_000),
  ],
  targets: [
    { caseName: 'open-conversations', metric: PEAK_MEMORY_METRIC, max: 500 },
    // Resident size varies by a few percent without any growth.
    { caseName: 'long-run', metric: GROWTH_METRIC, max: 1.05 },
    { caseName: 'million-users', metric: CPU_METRIC, baseline: 'empty-store', max: 1.3 },
    { caseName: 'many-workspaces', metric: CPU_METRIC, baseline: 'hundred-users', max: 1.2 },
    { caseName: 'identity-commands', metric: INFO_METRIC, max: 400 },
    { caseName: 'identity-commands', metric: ASSIGN_METRIC, max: 400 },
    { caseName: 'burst-own-bot', metric: SLOWDOWN_METRIC, max: 2 },
    { caseName: 'burst-shared-bot', metric: SLOWDOWN_METRIC, max: 2 },
    { caseName: 'memories-million', metric: SEARCH_METRIC, baseline: 'memories-10000', max: 2 },
  ],
};
