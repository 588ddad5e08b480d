/** Usage: nice node test/fuzz/run.ts [--seed N] [--runs N] [TARGET_PREFIX...]. See docs/contributing.md. */
import { parseArgs } from 'node:util';
import * as fc from 'fast-check';
import { TARGETS, type Target } from './targets.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seed: { type: 'string', default: '1' }, runs: { type: 'string', default: '300' } },
});
const seed = Number(values.seed);
const numRuns = Number(values.runs);

/** Ten times the input may cost this many times as much. Linear code costs 10 times, and quadratic code 100. */
const MAX_GROWTH_FACTOR = 35;
/** Below this, a measurement is mostly noise. */
const MIN_REPORTED_MS = 20;
/** The most CPU time that one iteration of the event loop may take. */
const MAX_STEP_MS = 60;

function getCpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/** Returns the CPU time of `target` on `text`: in total, and in the longest iteration of the event loop. */
async function measureRun(target: Target, text: string) {
  const input = target.buildInput?.(text) ?? text;
  const startMs = getCpuMs();
  let stepStartMs = startMs;
  let stepMs = 0;
  let immediate: NodeJS.Immediate;
  const endStep = () => {
    const nowMs = getCpuMs();
    stepMs = Math.max(stepMs, nowMs - stepStartMs);
    stepStartMs = nowMs;
    immediate = setImmediate(endStep);
  };
  immediate = setImmediate(endStep);
  try {
    await target.run(input);
  } finally {
    clearImmediate(immediate);
  }
  return { totalMs: getCpuMs() - startMs, stepMs: Math.max(stepMs, getCpuMs() - stepStartMs) };
}

/** Returns a copy of `input` with its field number `fieldIndex` replaced by `replacement`. */
function replaceField(input: unknown, fieldIndex: number, replacement: unknown): unknown {
  let index = 0;
  return JSON.parse(JSON.stringify(input, (_key, value) => (index++ === fieldIndex ? replacement : value)) ?? 'null');
}

async function findCrashes(target: Target): Promise<string[]> {
  const pieceArbitrary = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(...target.tokens) },
    fc.string({ unit: 'binary', maxLength: 3 }),
    fc.tuple(fc.constantFrom(...target.tokens), fc.nat(600)).map(([token, count]) => token.repeat(count)),
  );
  const textArbitrary = fc.array(pieceArbitrary, { maxLength: 30, size: 'max' }).map((pieces) => pieces.join(''));
  const replacementArbitrary = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant({ toString: 1, valueOf: 1 }));
  const property = fc.property(textArbitrary, fc.nat(30), replacementArbitrary, async (text, index, value) => {
    const input = target.buildInput?.(text) ?? text;
    await target.run(input);
    if (typeof input === 'object') await target.run(replaceField(input, index, value));
  });
  try {
    await fc.assert(property, { seed, numRuns });
    return [];
  } catch (error) {
    return [`${error.cause}\n${error.message.slice(0, 500)}`];
  }
}

/** Repeats each token, and random pairs of tokens, between a prefix and a suffix. Long inputs get fewer pairs. */
async function findSlowInputs(target: Target): Promise<string[]> {
  const tokenArbitrary = fc.constantFrom(...target.tokens);
  const unitArbitrary = fc.array(tokenArbitrary, { minLength: 1, maxLength: 2 }).map((tokens) => tokens.join(''));
  const sampleCount = Math.ceil((numRuns * Math.min(1, 40_000 / target.length) ** 2) / 3);
  const patterns = [
    ...target.tokens.map((token) => ['/a ', token, 'a']),
    ...(await fc.sample(fc.tuple(tokenArbitrary, unitArbitrary, tokenArbitrary), { seed, numRuns: sampleCount })),
  ];
  const findings: string[] = [];
  for (const [prefix, unit, suffix] of patterns) {
    const measureLength = (length: number) => measureRun(target, prefix + unit.repeat(length / unit.length) + suffix);
    const describeExcess = async () => {
      const { totalMs, stepMs } = await measureLength(target.length);
      if (totalMs < MIN_REPORTED_MS) return undefined;
      // The CPU clock is too coarse for one short run.
      const startMs = getCpuMs();
      for (let runCount = 0; runCount < 10; runCount++) await measureLength(target.length / 10);
      const growthFactor = (10 * totalMs) / (getCpuMs() - startMs);
      if (growthFactor <= MAX_GROWTH_FACTOR && (target.isOperatorInput || stepMs <= MAX_STEP_MS)) return undefined;
      return `${totalMs.toFixed()} ms, longest step ${stepMs.toFixed()} ms, growth factor ${growthFactor.toFixed()}`;
    };
    // The repetition excludes compilation and garbage collection as causes.
    const excess = await describeExcess()
      .then((first) => first && describeExcess())
      .catch(String);
    if (excess) findings.push(`${excess} on ${JSON.stringify({ prefix, unit, suffix })}`);
  }
  return findings;
}

const selectedTargets = Object.entries(TARGETS).filter(
  ([name]) => positionals.length === 0 || positionals.some((prefix) => name.startsWith(prefix)),
);
if (selectedTargets.length === 0) throw new Error(`No target matches. The targets are: ${Object.keys(TARGETS)}`);
for (const [name, target] of selectedTargets) {
  const startMs = getCpuMs();
  const findings = [...(await findCrashes(target)), ...(await findSlowInputs(target))];
  console.log(`${name}: ${findings.length} findings in ${(getCpuMs() - startMs).toFixed()} ms of CPU time`);
  for (const finding of findings.slice(0, 10)) console.log(`  ${finding}`);
  if (findings.length > 0) process.exitCode = 1;
}
