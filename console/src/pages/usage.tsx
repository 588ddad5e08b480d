import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { UsageLine } from '../../../core/operations/usage.ts';
import { postJson } from '../api-client.ts';
import type { PageProps } from '../context.ts';
import { formatCompactNumber, formatCount, formatPlural, formatUsd, saveCsv } from '../format.ts';
import { useAction, useOperation } from '../hooks.ts';
import { BarChart } from '../ui/bar-chart.tsx';
import { Card, EmptyState, QueryView, Stat, useUserRenderer } from '../ui/components.tsx';
import { type Column, Table } from '../ui/table.tsx';

const DAY_MS = 86_400_000;

const METRICS = {
  tokens: {
    label: 'Tokens',
    getValue: (line) => line.input_tokens + line.output_tokens,
    formatExact: formatCount,
    formatShort: formatCompactNumber,
  },
  calls: { label: 'Calls', getValue: (line) => line.calls, formatExact: formatCount, formatShort: formatCompactNumber },
  cost: { label: 'Cost', getValue: (line) => line.cost_usd ?? 0, formatExact: formatUsd, formatShort: formatUsd },
} satisfies Record<
  string,
  { label: string; getValue(line: UsageLine): number; formatExact: unknown; formatShort: unknown }
>;
type Metric = keyof typeof METRICS;

const AMOUNT_COLUMNS: Column<UsageLine>[] = [
  { heading: 'Calls', kind: 'number', cell: (line) => formatCount(line.calls) },
  { heading: 'Tokens in', kind: 'number', cell: (line) => formatCount(line.input_tokens) },
  { heading: 'Tokens out', kind: 'number', cell: (line) => formatCount(line.output_tokens) },
  { heading: 'Cost', kind: 'number', cell: ({ cost_usd }) => (cost_usd === null ? 'No price' : formatUsd(cost_usd)) },
];

/** The first UTC date of the last `days` days, today included. */
export const getPeriodStart = (days: number): string =>
  new Date(Date.now() - (days - 1) * DAY_MS).toISOString().slice(0, 10);

const NoCalls = (): VNode => <EmptyState title="No model calls in this period" />;

export function DailyUsage({ lines, days, metric }: { lines: UsageLine[]; days: number; metric: Metric }): VNode {
  const { label, getValue, formatExact, formatShort } = METRICS[metric];
  if (lines.length === 0) return <NoCalls />;
  if (metric === 'cost' && lines.every((line) => line.cost_usd === null))
    return <EmptyState title="These models have no price">The operator can give them one.</EmptyState>;
  const bars = Array.from({ length: days }, (_, index) => {
    const day = getPeriodStart(days - index);
    const line = lines.find((item) => item.day === day);
    const name = new Date(day).toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' });
    return { label: name, value: line ? getValue(line) : 0 };
  });
  return (
    <BarChart
      title={`${label} on each of the last ${days} days`}
      bars={bars}
      formatExact={formatExact}
      formatShort={formatShort}
    />
  );
}

function Totals({ lines }: { lines: UsageLine[] }): VNode {
  const sumLines = (getValue: (line: UsageLine) => number): number =>
    lines.reduce((total, line) => total + getValue(line), 0);
  const calls = sumLines(METRICS.calls.getValue);
  const unpriced = sumLines((line) => line.unpriced_calls);
  const estimated = sumLines((line) => line.estimated_calls);
  return (
    <div class="stats">
      <Stat label="Model calls" value={formatCount(calls)}>
        {estimated > 0 && <small>{formatCount(estimated)} with estimated tokens</small>}
      </Stat>
      <Stat label="Tokens in" value={formatCompactNumber(sumLines((line) => line.input_tokens))} />
      <Stat label="Tokens out" value={formatCompactNumber(sumLines((line) => line.output_tokens))} />
      <Stat
        label="Cost"
        value={calls > 0 && unpriced === calls ? 'Unknown' : formatUsd(sumLines(METRICS.cost.getValue))}
      >
        {unpriced > 0 && <small>{formatPlural(unpriced, 'call')} without a price</small>}
      </Stat>
    </div>
  );
}

export function Usage({ workspace }: PageProps): VNode {
  const [days, setDays] = useState(30);
  const [metric, setMetric] = useState<Metric>('tokens');
  const period = { workspace, since: getPeriodStart(days) };
  const byDay = useOperation('usage.list', { ...period, by: 'day' });
  const byModel = useOperation('usage.list', { ...period, by: 'model' });
  const topUsers = useOperation('usage.top', period);
  const renderUser = useUserRenderer(
    workspace,
    topUsers.data?.rows.map(({ user_id }) => user_id),
  );
  const action = useAction();

  async function downloadCsv(by: string): Promise<undefined> {
    const response = await postJson('api/admin/usage.list', { ...period, by }, { headers: { accept: 'text/csv' } });
    saveCsv(`${workspace}-usage-by-${by}.csv`, await response.text());
  }
  const renderCsvButton = (by: string): VNode => (
    <button type="button" aria-label={`Download CSV by ${by}`} onClick={() => action.run(() => downloadCsv(by))}>
      Download CSV
    </button>
  );

  return (
    <>
      <fieldset class="segments" aria-label="Period">
        {[7, 30, 90].map((length) => (
          <button key={length} type="button" aria-pressed={length === days} onClick={() => setDays(length)}>
            {length} days
          </button>
        ))}
      </fieldset>
      {byDay.data && <Totals lines={byDay.data} />}
      <Card
        title="By day"
        aside={
          <div class="buttons">
            <select
              aria-label="Measure"
              value={metric}
              onChange={(event) => setMetric(event.currentTarget.value as Metric)}
            >
              {Object.entries(METRICS).map(([name, { label }]) => (
                <option key={name} value={name}>
                  {label}
                </option>
              ))}
            </select>
            {renderCsvButton('day')}
          </div>
        }
      >
        <QueryView query={byDay}>{(lines) => <DailyUsage lines={lines} days={days} metric={metric} />}</QueryView>
      </Card>
      <Card title="By model" aside={renderCsvButton('model')}>
        <QueryView query={byModel}>
          {(rows) => (
            <Table
              rows={rows}
              empty={<NoCalls />}
              columns={[{ heading: 'Model', cell: ({ model }) => <code>{model}</code> }, ...AMOUNT_COLUMNS]}
            />
          )}
        </QueryView>
      </Card>
      <Card title="By person" aside={renderCsvButton('user')}>
        <QueryView query={topUsers}>
          {({ rows, more }) => (
            <>
              <Table
                rows={rows}
                empty={<NoCalls />}
                columns={[{ heading: 'Person', cell: ({ user_id = '' }) => renderUser(user_id) }, ...AMOUNT_COLUMNS]}
              />
              {more && <p class="footnote">The {rows.length} who used the most tokens. The CSV has everyone.</p>}
            </>
          )}
        </QueryView>
      </Card>
    </>
  );
}
