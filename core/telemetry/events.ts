import type { Usage } from '../contracts/model.ts';

/** A completed step in the processing of a message. It has no field for text, a name or a user id. */
export type TelemetryEvent = {
  /** The workspace's random key. */
  tenant: string;
  channel: string;
  requestId: string;
  startedAt: number;
  endedAt: number;
  /** An error code, never a message. */
  failure?: string;
} & (
  | { name: 'intake' | 'command' | 'delivery' }
  | { name: 'turn' | 'summary'; storedAt: number }
  | { name: 'model'; provider: string; model: string; usage?: Usage }
  | { name: 'tool'; tool: string }
);

/** Enough for a backlog that is processed before the gateway subscribes. */
const MAX_BUFFERED_EVENTS = 5000;

/** Publishes events to subscribers, such as the metrics and span exporters. */
export class TelemetryEmitter {
  #listeners: ReadonlyArray<(event: TelemetryEvent) => void> | undefined;
  #buffered: TelemetryEvent[] = [];

  record(event: TelemetryEvent): void {
    if (this.#listeners) for (const listener of this.#listeners) listener(event);
    else if (this.#buffered.length < MAX_BUFFERED_EVENTS) this.#buffered.push(event);
  }

  /** The first call also replays the events recorded before it. Listeners must not throw. */
  subscribe(...listeners: Array<(event: TelemetryEvent) => void>): void {
    this.#listeners = [...(this.#listeners ?? []), ...listeners];
    for (const event of this.#buffered.splice(0)) this.record(event);
  }
}

/** Selects the fields of a request origin or an identity context that an event may contain. */
export function getTraceFields({
  tenant,
  channel,
  requestId,
}: Pick<TelemetryEvent, 'tenant' | 'channel' | 'requestId'>): Pick<TelemetryEvent, 'tenant' | 'channel' | 'requestId'> {
  return { tenant, channel, requestId };
}
