import { Metrics } from '../../telemetry/metrics.ts';
import { SpanRecorder } from '../../telemetry/spans.ts';
import type { IsolationHarness } from '../harness.ts';
import { PROBE_TOOL_NAME } from '../probe-tool.ts';

/** Captures and scans the logs, spans and metrics of the check's node. */
export class TelemetryProbe {
  readonly metrics: Metrics;
  readonly #harness: IsolationHarness;
  readonly #logLines: readonly string[];
  readonly #exportedSpans: string[] = [];
  readonly #spans = new SpanRecorder({
    export: (spans, done) => {
      for (const { name, attributes, events, links, status, resource } of spans)
        this.#exportedSpans.push(JSON.stringify([name, attributes, events, links, status, resource.attributes]));
      done({ code: 0 });
    },
    shutdown: async () => {},
  });

  constructor(harness: IsolationHarness, logLines: readonly string[]) {
    this.#harness = harness;
    this.#logLines = logLines;
    this.metrics = new Metrics(harness.services, harness.runtime);
    harness.services.steps.subscribe(this.metrics.recordEvent, this.#spans.recordEvent);
  }

  /** A tool fails with an error that quotes a message, since failures are what gets logged. */
  async checkLogs(): Promise<void> {
    const harness = this.#harness;
    await harness.forEachParticipant(harness.fixtures.owners, (participant) => {
      const { text } = harness.detector.getMarker('logs', "a tool's error", participant, 'audience');
      return harness.runTurn(
        participant,
        { calls: () => [{ name: PROBE_TOOL_NAME, args: { failWith: text } }] },
        { text },
      );
    });
    this.#scanOutput('logs', this.#logLines.join('\n'));
  }

  async checkSpans(): Promise<void> {
    await this.close();
    this.#scanOutput('spans', this.#exportedSpans.join('\n'));
  }

  checkMetrics(scraped: string): void {
    this.#scanOutput('metrics', scraped);
  }

  close(): Promise<void> {
    return this.#spans.close();
  }

  /** `text` must contain no marker, name or id. As a control, it must contain each workspace's opaque tag. */
  #scanOutput(surface: string, text: string): void {
    const { fixtures, detector } = this.#harness;
    detector.scanText({ label: `the ${surface}` }, text, surface);
    const names = {
      "a user's id": [fixtures.ana, fixtures.ben],
      'a name': [fixtures.key],
      "a workspace's id": fixtures.allWorkspaces.map(({ id }) => id),
    };
    for (const [description, values] of Object.entries(names))
      if (values.some((value) => text.includes(value)))
        detector.recordLeak(surface, `${description} reached the ${surface}`);
    for (const { tenant, label } of fixtures.workspaces)
      detector.recordControl(surface, text.includes(tenant), `the ${surface} hold nothing about ${label}`);
  }
}
