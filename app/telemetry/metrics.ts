import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Clock } from '../../core/common/clock.ts';
import type { Health } from '../../core/contracts/adapter.ts';
import type { TelemetryEvent } from '../../core/telemetry/events.ts';
import type { Store } from '../../store/store.ts';

const DURATION_BUCKETS_SECONDS = [0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 180, 600];

type Gauges = Record<'depth' | 'age' | 'healthy' | 'storeUp', Gauge>;

export interface MetricsDependencies {
  readonly store: Store;
  readonly clock: Clock;
}

export interface AccountHealthSource {
  /** By account name. */
  getHealth(): Record<string, Health>;
}

/** Prometheus metrics in a private registry. A workspace is identified only by its opaque tag. */
export class Metrics {
  readonly #dependencies: MetricsDependencies;
  readonly #accounts: AccountHealthSource;
  readonly #registry = new Registry();
  readonly #messages = this.#createCounter('messages_total', 'Messages stored', ['channel', 'tenant']);
  readonly #turnFailures = this.#createCounter('turn_failures_total', 'Turns that ended without an answer', [
    'tenant',
    'reason',
  ]);
  readonly #modelErrors = this.#createCounter('model_errors_total', 'Model calls that failed', ['provider', 'reason']);
  readonly #tokens = this.#createCounter('tokens_total', 'Tokens used', ['tenant', 'model', 'direction']);
  readonly #toolCalls = this.#createCounter('tool_calls_total', 'Tool calls run', ['tenant', 'outcome']);
  readonly #deliveries = this.#createCounter('deliveries_total', 'Parts that a platform accepted', ['channel']);
  readonly #deliveryErrors = this.#createCounter('delivery_errors_total', 'Sends that failed', ['channel', 'reason']);
  readonly #turnWaitSeconds = this.#createHistogram(
    'turn_wait_seconds',
    'From storing a message to the start of its turn',
    ['channel'],
  );
  readonly #turnSeconds = this.#createHistogram('turn_seconds', 'From the start of a turn to its commit', ['channel']);
  readonly #modelCallSeconds = this.#createHistogram('model_seconds', 'The duration of a model call', ['provider']);
  readonly #gauges: Gauges = {
    depth: this.#createGauge('queue_depth', 'Rows in the queues, across all nodes', ['queue']),
    age: this.#createGauge('queue_oldest_seconds', 'The age of the oldest row', ['queue']),
    healthy: this.#createGauge('account_healthy', '1 while the platform answers this node', ['account', 'state']),
    storeUp: this.#createGauge('store_up', '1 if the store answered this scrape', []),
  };
  #collectsDefaultMetrics = false;

  constructor(dependencies: MetricsDependencies, accounts: AccountHealthSource) {
    this.#dependencies = dependencies;
    this.#accounts = accounts;
  }

  readonly recordEvent = (event: TelemetryEvent): void => {
    const { tenant, channel, failure: reason } = event;
    const seconds = (event.endedAt - event.startedAt) / 1000;
    if (event.name === 'intake') {
      this.#messages.inc({ channel, tenant });
    } else if (event.name === 'turn') {
      this.#turnWaitSeconds.observe({ channel }, (event.startedAt - event.storedAt) / 1000);
      this.#turnSeconds.observe({ channel }, seconds);
      if (reason) this.#turnFailures.inc({ tenant, reason });
    } else if (event.name === 'model') {
      const { provider, model, usage } = event;
      this.#modelCallSeconds.observe({ provider }, seconds);
      if (reason) this.#modelErrors.inc({ provider, reason });
      if (usage) this.#tokens.inc({ tenant, model, direction: 'input' }, usage.inputTokens);
      if (usage) this.#tokens.inc({ tenant, model, direction: 'output' }, usage.outputTokens);
    } else if (event.name === 'tool') {
      this.#toolCalls.inc({ tenant, outcome: reason ?? 'ok' });
    } else if (event.name === 'delivery') {
      if (reason) this.#deliveryErrors.inc({ channel, reason });
      else this.#deliveries.inc({ channel });
    }
  };

  async scrape(): Promise<Response> {
    const { store, clock } = this.#dependencies;
    const { depth, age, healthy, storeUp } = this.#gauges;
    // The default process metrics sample the event loop continuously, so they start at the first scrape.
    if (!this.#collectsDefaultMetrics) collectDefaultMetrics({ register: this.#registry });
    this.#collectsDefaultMetrics = true;
    const queues = await store.readSnapshot(':metrics', (tx) => tx.reports.listQueueDepths()).catch(() => undefined);
    for (const gauge of [depth, age, healthy]) gauge.reset();
    storeUp.set(Number(queues !== undefined));
    for (const { queue, rows, oldest } of queues ?? []) {
      depth.set({ queue }, rows);
      age.set({ queue }, oldest === null ? 0 : Math.max(0, clock.now() - oldest) / 1000);
    }
    for (const [account, { state }] of Object.entries(this.#accounts.getHealth())) {
      healthy.set({ account, state }, Number(state === 'healthy'));
    }
    return new Response(await this.#registry.metrics(), { headers: { 'content-type': this.#registry.contentType } });
  }

  #createCounter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `foyer_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #createGauge(name: string, help: string, labelNames: string[]): Gauge {
    return new Gauge({ name: `foyer_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #createHistogram(name: string, help: string, labelNames: string[]): Histogram {
    return new Histogram({
      name: `foyer_${name}`,
      help,
      labelNames,
      buckets: DURATION_BUCKETS_SECONDS,
      registers: [this.#registry],
    });
  }
}
