import type { Log } from '../../core/common/log.ts';
import type { Config } from '../../core/config/config.ts';
import type { TelemetryEmitter } from '../../core/telemetry/events.ts';
import { type AccountHealthSource, Metrics, type MetricsDependencies } from './metrics.ts';
import type { SpanRecorder } from './spans.ts';

const EXPORT_TIMEOUT_MS = 5000;

interface TelemetryDependencies extends MetricsDependencies {
  readonly config: Config;
  readonly log: Log;
  readonly steps: TelemetryEmitter;
}

export interface Telemetry {
  /** The response to a Prometheus scrape. */
  scrapeMetrics(): Promise<Response>;
  close(): Promise<void>;
}

/** OpenTelemetry loads only when a collector is configured. */
async function openSpanRecorder({ config, log }: TelemetryDependencies): Promise<SpanRecorder | undefined> {
  const collectorUrl = config.telemetry.otlp_url ?? config.env.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (!collectorUrl) return undefined;
  const [{ OTLPTraceExporter }, { SpanRecorder }] = await Promise.all([
    import('@opentelemetry/exporter-trace-otlp-http'),
    import('./spans.ts'),
  ]);
  const url = `${collectorUrl.replace(/(\/v1\/traces)?\/*$/, '')}/v1/traces`;
  const exporter = new OTLPTraceExporter({ url, headers: config.telemetry.headers, timeoutMillis: EXPORT_TIMEOUT_MS });
  return new SpanRecorder({
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error) log.warn({ error: result.error }, 'spans could not be exported');
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  });
}

export async function openTelemetry(
  dependencies: TelemetryDependencies,
  accounts: AccountHealthSource,
): Promise<Telemetry> {
  const metrics = new Metrics(dependencies, accounts);
  const spans = await openSpanRecorder(dependencies);
  dependencies.steps.subscribe(metrics.recordEvent, ...(spans ? [spans.recordEvent] : []));
  return {
    scrapeMetrics: () => metrics.scrape(),
    // A failed export is already in the log.
    close: async () => spans?.close().catch(() => {}),
  };
}
