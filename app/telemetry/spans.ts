import { hash, randomBytes } from 'node:crypto';
import {
  type Attributes,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  TraceFlags,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from '@opentelemetry/sdk-trace';
import type { TelemetryEvent } from '../../core/telemetry/events.ts';

const SPAN_KINDS: Partial<Record<TelemetryEvent['name'], SpanKind>> = {
  intake: SpanKind.CONSUMER,
  model: SpanKind.CLIENT,
  delivery: SpanKind.PRODUCER,
};

function getSpanAttributes(event: TelemetryEvent): Attributes {
  return {
    'foyer.tenant': event.tenant,
    'foyer.channel': event.channel,
    'foyer.request_id': event.requestId,
    'error.type': event.failure,
    ...(event.name === 'tool' && { 'gen_ai.tool.name': event.tool }),
    ...(event.name === 'model' && {
      'gen_ai.provider.name': event.provider,
      'gen_ai.request.model': event.model,
      'gen_ai.usage.input_tokens': event.usage?.inputTokens,
      'gen_ai.usage.output_tokens': event.usage?.outputTokens,
    }),
  };
}

/**
 * Converts telemetry events to spans. The trace id and root span id derive from the request id, so a message's spans
 * form one trace across queues, restarts and nodes with no stored context, and no request header can influence them.
 */
export class SpanRecorder {
  readonly #provider: TracerProvider;
  readonly #tracer: Tracer;
  /** The ids that `idGenerator` returns for the next span. */
  #nextSpanIds = { traceId: '', spanId: '' };

  constructor(exporter: SpanExporter) {
    this.#provider = new TracerProvider({
      resource: resourceFromAttributes({ 'service.name': 'foyer' }),
      idGenerator: { generateTraceId: () => this.#nextSpanIds.traceId, generateSpanId: () => this.#nextSpanIds.spanId },
      spanProcessors: [new BatchSpanProcessor({ exporter, maxQueueSize: 16_384 })],
    });
    this.#tracer = this.#provider.getTracer('foyer');
  }

  readonly recordEvent = (event: TelemetryEvent): void => {
    const digest = hash('sha256', event.requestId, 'hex');
    const root = { traceId: digest.slice(0, 32), spanId: digest.slice(32, 48), traceFlags: TraceFlags.SAMPLED };
    const isRoot = event.name === 'intake';
    this.#nextSpanIds = isRoot ? root : { ...root, spanId: randomBytes(8).toString('hex') };
    const span = this.#tracer.startSpan(
      `foyer.${event.name}`,
      { kind: SPAN_KINDS[event.name], startTime: event.startedAt, attributes: getSpanAttributes(event) },
      isRoot ? ROOT_CONTEXT : trace.setSpanContext(ROOT_CONTEXT, root),
    );
    if (event.failure) span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(event.endedAt);
  };

  /** Exports the buffered spans. */
  close(): Promise<void> {
    return this.#provider.shutdown();
  }
}
