import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { ModelServer } from '../../testing/model/server.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { createModelConfig, mergeToml, type Toml } from '../../testing/temp-deployment.ts';
import { registerCleanup } from '../cleanup.ts';
import { computeMedian, type Metrics, type RunOptions } from '../suite.ts';
import type { Abuse, AbuseContext } from './abuse.ts';
import { CappedProcess } from './capped-process.ts';
import { type QuietSample, QuietWorkspace } from './quiet-workspace.ts';
import { type Backend, createStore } from './stores.ts';

export const RATIO_METRIC = 'worst ÷ median';
export const DIED_METRIC = 'died';
export const LOST_METRIC = 'lost';

const DEFAULT_INTERVAL_MS = 50;
/** Unless the interval is long, the baseline has about 20 messages. */
const BASELINE_MS = 1000;
const ROW_TIMEOUT_MS = 600_000;

type Mocks = Pick<AbuseContext, 'telegram' | 'bot' | 'model' | 'quiet'>;

/** Limits keep their defaults. Budgets are lifted, or they would reject an abuse before it loads the server. */
function buildConfig({ telegram, bot, model, quiet: { endpoints } }: Mocks): Toml {
  return mergeToml(createModelConfig(model), {
    providers: { quiet: { type: 'compatible', api_url: endpoints.modelUrl, api_key: 'quiet-key', models: ['m1'] } },
    // A turn for each message is the heavier load, and the quiet users expect a reply to each.
    agent: { batch_messages: false },
    budget: { daily_tokens: 1e12, user_daily_tokens: 1e12 },
    delivery: { pace: false },
    workspaces: { quiet: { default_provider: 'quiet', limits: { messages_per_minute: 'unlimited' } } },
    channels: {
      quiet: { type: 'telegram', api_url: endpoints.telegramUrl, bot_token: endpoints.botToken },
      noisy: { type: 'telegram', api_url: telegram.url, bot_token: bot.token, streaming: false },
    },
  });
}

/** Runs both sizes of `abuse` against one fresh server. A death is reported as a metric, and any other failure throws. */
export async function runAbuse(abuse: Abuse, backend: Backend, { shrink, nodeOptions }: RunOptions): Promise<Metrics> {
  const [tenfold, limit] = [Math.ceil(abuse.sizes.tenfold / shrink), Math.ceil(abuse.sizes.limit / shrink)];
  const store = await createStore(backend, abuse.seedTurns ? [...new Set([tenfold, limit])] : []);
  const removeDirectory = registerCleanup(() => store.deployment.remove());
  const [telegram, model] = [await TelegramServer.start(), await ModelServer.start()];
  const quiet = await QuietWorkspace.start(abuse.quiet ?? { intervalMs: DEFAULT_INTERVAL_MS });
  const mocks = { telegram, model, quiet, bot: telegram.bot('43:NOISY_token') };
  model.recording = false;
  model.respond = () => 'Done.';
  store.deployment.configure(mergeToml(buildConfig(mocks), abuse.config ?? {}));

  const server = new CappedProcess(store.deployment, ['start'], [...nodeOptions, ...(abuse.nodeOptions ?? [])]);
  const processes = [server];
  const controller = new AbortController();
  const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(ROW_TIMEOUT_MS)]);
  let died = false;
  server.child.once('exit', () => {
    died = true;
    controller.abort();
  });

  const samples: QuietSample[] = [];
  const context: AbuseContext = {
    ...mocks,
    server,
    store,
    signal,
    gatewayUrl: '',
    lostCount: 0,
    async measure(action) {
      await quiet.startChatting();
      try {
        return await action();
      } finally {
        samples.push(await quiet.stopChatting(!died));
      }
    },
    async runCommand(commandLine) {
      const command = new CappedProcess(store.deployment, commandLine.split(' '));
      processes.push(command);
      const { code, stderr } = await Promise.race([command.ended, once(signal, 'abort').then(() => server.ended)]);
      died ||= command.child.signalCode !== null;
      assert.equal(code, 0, `foyer ${commandLine} failed:\n${stderr}`);
    },
  };

  let medianMs = Number.NaN;
  const results = { tenfold: { worstMs: 0, evidence: 0 }, limit: { worstMs: 0, evidence: 0 } };
  async function measureBaseline(): Promise<void> {
    // The first pass is a warm-up.
    for (const durationMs of [BASELINE_MS / 2, BASELINE_MS]) await context.measure(() => delay(durationMs));
    const { waitsMs, lostCount } = samples.at(-1) as QuietSample;
    assert.equal(lostCount, 0, 'The quiet workspace lost messages without any abuse');
    medianMs = computeMedian(waitsMs);
  }
  async function measureSize(result: typeof results.limit, size: number): Promise<void> {
    const firstSampleIndex = samples.length;
    try {
      result.evidence = await abuse.run(context, size);
    } finally {
      result.worstMs = Math.max(0, ...samples.slice(firstSampleIndex).flatMap(({ waitsMs }) => waitsMs));
    }
    assert(result.evidence > 0 && result.worstMs > 0, `The abuse of size ${size} did not run`);
  }

  try {
    context.gatewayUrl = String((await server.waitForLog('started')).gateway);
    const steps = [
      measureBaseline,
      () => measureSize(results.tenfold, tenfold),
      () => measureSize(results.limit, limit),
    ];
    for (const step of abuse.coldStart ? steps.toReversed() : steps) await step();
  } catch (cause) {
    // A request fails slightly before the exit event of the server that it killed.
    await delay(200);
    if (!died || !context.gatewayUrl) {
      await stopProcesses();
      throw new Error(`Run of ${abuse.name} failed. Last output:\n${server.stderr.slice(-2000)}`, { cause });
    }
  }
  const metrics = {
    'median, ms': medianMs,
    'worst at tenfold, ms': results.tenfold.worstMs,
    'worst at limit, ms': results.limit.worstMs,
    [RATIO_METRIC]: Math.max(results.tenfold.worstMs, results.limit.worstMs) / medianMs,
    'peak MiB': Math.max(...processes.map(({ peakMib }) => peakMib)),
    [DIED_METRIC]: Number(died),
    [LOST_METRIC]: samples.reduce((total, { lostCount }) => total + lostCount, context.lostCount),
    'evidence at tenfold': results.tenfold.evidence,
    'evidence at limit': results.limit.evidence,
  };
  await stopProcesses();
  return metrics;

  async function stopProcesses(): Promise<void> {
    // A profile is written only on a clean exit.
    await Promise.all(processes.map((process) => process.sendSignal(nodeOptions.length > 0 ? 'SIGTERM' : 'SIGKILL')));
    await Promise.all([telegram.close(), model.close(), quiet.close()]);
    store.remove();
    removeDirectory();
  }
}
