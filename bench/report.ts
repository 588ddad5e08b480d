import { computeMedian, type Metrics, type Suite } from './suite.ts';

export const formatNumber = (value: number): string =>
  String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

function formatTable(headings: string[], rows: string[][]): string {
  const lines = [headings, headings.map(() => '---'), ...rows];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Markdown for the cases that have samples, and for the targets whose cases all do. */
export function formatReport(suite: Suite, samples: Map<string, Metrics[]>): { text: string; allMet: boolean } {
  const getMedianMetric = (name: string, metric: string): number =>
    computeMedian(samples.get(name)?.map((sample) => Number(sample[metric])) ?? []);

  // Cases with the same columns share a table.
  const tables = new Map<string, string[][]>();
  for (const [name, caseSamples] of samples) {
    const metrics = Object.keys(caseSamples[0] ?? {});
    const row = [
      name,
      String(caseSamples.length),
      ...metrics.map((metric) => formatNumber(getMedianMetric(name, metric))),
    ];
    tables.set(metrics.join('\n'), [...(tables.get(metrics.join('\n')) ?? []), row]);
  }

  const verdicts = suite.targets
    .filter(({ caseName, baseline = caseName }) => samples.has(caseName) && samples.has(baseline))
    .map(({ caseName, metric, baseline, max }) => {
      const value = getMedianMetric(caseName, metric) / (baseline ? getMedianMetric(baseline, metric) : 1);
      return [
        baseline ? `${caseName} ÷ ${baseline}` : caseName,
        metric,
        formatNumber(value),
        formatNumber(max),
        value <= max ? 'met' : 'MISSED',
      ];
    });

  const parts = [`## ${suite.name}`, suite.description];
  for (const [headings, rows] of tables) parts.push(formatTable(['Row', 'Runs', ...headings.split('\n')], rows));
  if (verdicts.length > 0) parts.push(formatTable(['Target', 'Metric', 'Measured', 'At most', 'Result'], verdicts));
  return { text: `${parts.join('\n\n')}\n`, allMet: verdicts.every((row) => row.at(-1) === 'met') };
}
