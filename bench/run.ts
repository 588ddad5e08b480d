import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { runPendingCleanups } from './cleanup.ts';
import { formatNumber, formatReport } from './report.ts';
import type { Metrics } from './suite.ts';
import { adaptersSuite } from './suites/adapters.ts';
import { batchingSuite } from './suites/batching.ts';
import { contentionSuite } from './suites/contention.ts';
import { groupsSuite } from './suites/groups.ts';
import { nodesSuite } from './suites/nodes.ts';
import { pathsSuite } from './suites/paths.ts';
import { peersSuite } from './suites/peers.ts';
import { scaleSuite } from './suites/scale.ts';

const DEFAULT_RUN_COUNT = 3;
const SUITES = [
  peersSuite,
  adaptersSuite,
  scaleSuite,
  pathsSuite,
  batchingSuite,
  groupsSuite,
  nodesSuite,
  contentionSuite,
];

function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, at least 1.');
  return Number(text);
}

const suiteListing = SUITES.map(({ name, cases }) => `\n${name}: ${cases.map((testCase) => testCase.name).join(', ')}`);
const program = new Command('npm run bench --')
  .argument('[names...]', 'suites or rows, by name or regular expression', ['peers', 'adapters'])
  .option(
    '--runs <n>',
    'runs of each row (default: 3, or 1 for the adapters and the longest rows)',
    parsePositiveInteger,
  )
  .option('--turns <n>', 'measured messages from each user', parsePositiveInteger, 5)
  .option('--shrink <n>', 'divide the numbers of users, to check that rows work', parsePositiveInteger, 1)
  .option('--profile [directory]', 'write a CPU profile of each process, by default under bench/profiles')
  .addHelpText('after', suiteListing.join('\n'))
  .parse();
const { runs, profile, ...sizes } = program.opts<{
  runs?: number;
  turns: number;
  shrink: number;
  profile?: string | true;
}>();
const patterns: string[] = program.processedArgs[0];
const matchesPattern = (pattern: string, name: string): boolean => new RegExp(`^(?:${pattern})$`).test(name);
const names = SUITES.flatMap((suite) => [suite, ...suite.cases]).map(({ name }) => name);
const unknown = patterns.find((pattern) => !names.some((name) => matchesPattern(pattern, name)));
if (unknown !== undefined) program.error(`No suite or row is named ${unknown}. --help lists them.`);
if (process.platform !== 'linux') program.error('The benchmark reads CPU time from /proc, so it needs Linux.');

const profileDirectory = profile === true ? resolve(import.meta.dirname, 'profiles') : profile;
const shrinkNote = sizes.shrink > 1 ? ` Sizes divided by ${sizes.shrink}.` : '';
console.log(`Medians, on Node ${process.versions.node}.${shrinkNote}\n`);
process.on('exit', runPendingCleanups);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

for (const suite of SUITES) {
  const cases = suite.cases.filter(({ name }) =>
    patterns.some((pattern) => matchesPattern(pattern, name) || matchesPattern(pattern, suite.name)),
  );
  const samples = new Map<string, Metrics[]>();
  // Interleaved, so that background load affects all rows equally.
  for (let run = 1; run <= (runs ?? DEFAULT_RUN_COUNT); run++) {
    for (const testCase of cases.filter((candidate) => run <= (runs ?? candidate.runs ?? DEFAULT_RUN_COUNT))) {
      const nodeOptions = profileDirectory
        ? ['--cpu-prof', `--cpu-prof-dir=${resolve(profileDirectory, testCase.name)}`]
        : [];
      const startedAt = performance.now();
      try {
        const metrics = await testCase.run({ ...sizes, nodeOptions });
        samples.set(testCase.name, [...(samples.get(testCase.name) ?? []), metrics]);
        const seconds = Math.round((performance.now() - startedAt) / 1000);
        console.error(
          `run ${run}, ${testCase.name} (${seconds} s): ${Object.values(metrics).map(formatNumber).join(', ')}`,
        );
      } catch (error) {
        console.log(`FAILED: ${testCase.name}, run ${run}.\n`);
        console.error(error);
        process.exitCode = 1;
      }
    }
  }
  if (samples.size === 0) continue;
  const { text, allMet } = formatReport(suite, samples);
  console.log(text);
  if (!allMet) process.exitCode = 1;
}
