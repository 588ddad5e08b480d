import type { VNode } from 'preact';
import { formatBytes } from '../../../core/common/byte-size.ts';
import type { BudgetUsage } from '../../../core/operations/usage.ts';
import type { PageProps } from '../context.ts';
import { buildPageHref, formatCompactNumber, formatCount, formatPlural, formatUsd } from '../format.ts';
import { REFRESH_INTERVAL_MS, useOperation } from '../hooks.ts';
import { Accounts } from '../ui/accounts.tsx';
import { Card, EmptyState, QueryView, Stat } from '../ui/components.tsx';
import { Table } from '../ui/table.tsx';
import { DailyUsage, getPeriodStart } from './usage.tsx';

const FIRST_CONTACT_LABELS: Readonly<Record<string, string>> = {
  member: 'Become Members',
  guest: 'Become Guests',
  invite: 'Need an invite',
};

function BudgetStat({ span, tokens, token_limit, usd, usd_limit }: BudgetUsage): VNode {
  const limits = [token_limit !== null && formatCompactNumber(token_limit), usd_limit !== null && formatUsd(usd_limit)];
  const calculateFraction = (spent: number, limit: number | null): number =>
    limit === null ? 0 : limit ? spent / limit : 1;
  const usedFraction = Math.max(calculateFraction(tokens, token_limit), calculateFraction(usd, usd_limit));
  const limit = limits.filter(Boolean).join(' or ');
  return (
    <Stat label={span === 'daily' ? 'Tokens today' : 'Tokens this month'} value={formatCompactNumber(tokens)}>
      <small>{[usd > 0 && formatUsd(usd), limit ? `Limit: ${limit}` : 'No limit'].filter(Boolean).join(' · ')}</small>
      {limit && <progress class={usedFraction >= 0.9 ? 'error' : ''} aria-label="Budget spent" value={usedFraction} />}
    </Stat>
  );
}

function StorageStat({ used_bytes, limit_bytes }: { used_bytes: number; limit_bytes: number | null }): VNode {
  const usedFraction = limit_bytes ? used_bytes / limit_bytes : 1;
  return (
    <Stat label="Storage" value={formatBytes(used_bytes)}>
      <small>{limit_bytes === null ? 'No limit' : `Limit: ${formatBytes(limit_bytes)}`}</small>
      {limit_bytes !== null && (
        <progress class={usedFraction >= 0.9 ? 'error' : ''} aria-label="Storage used" value={usedFraction} />
      )}
    </Stat>
  );
}

export function Overview({ workspace }: PageProps): VNode {
  const info = useOperation('workspace.info', { workspace });
  const budget = useOperation('usage.budget', { workspace }, REFRESH_INTERVAL_MS);
  const approvals = useOperation('approval.list', { workspace }, REFRESH_INTERVAL_MS);
  const dailyUsage = useOperation('usage.list', { workspace, by: 'day', since: getPeriodStart(14) });
  return (
    <QueryView query={info}>
      {({ members, places, storage }) => (
        <>
          <div class="stats">
            <Stat
              label="Members"
              value={formatCount(Object.values(members).reduce((sum, roleCount) => sum + roleCount, 0))}
            >
              <small>
                {formatPlural(members.owner ?? 0, 'Owner')}, {formatPlural(members.admin ?? 0, 'Admin')}
              </small>
            </Stat>
            {budget.data?.map((usage) => (
              <BudgetStat key={usage.span} {...usage} />
            ))}
            <StorageStat {...storage} />
            <Stat label="To approve" value={approvals.data ? formatCount(approvals.data.length) : '…'}>
              <small>
                {approvals.data?.length ? <a href={buildPageHref(workspace, 'tools')}>Review them</a> : 'Nothing to do'}
              </small>
            </Stat>
          </div>
          <Accounts workspace={workspace} />
          <Card title="Tokens in the last 14 days" aside={<a href={buildPageHref(workspace, 'usage')}>All usage</a>}>
            <QueryView query={dailyUsage}>
              {(lines) => <DailyUsage lines={lines} days={14} metric="tokens" />}
            </QueryView>
          </Card>
          <Card title="Groups and teams">
            <Table
              rows={places}
              empty={
                <EmptyState title="No group is bound to this workspace">
                  An Owner binds one by sending <code>/bind {workspace}</code> in it.
                </EmptyState>
              }
              columns={[
                { heading: 'Place', cell: ({ place }) => <code>{place}</code> },
                {
                  heading: 'New users',
                  cell: ({ first_contact }) => FIRST_CONTACT_LABELS[first_contact ?? ''] ?? 'Default',
                },
              ]}
            />
          </Card>
        </>
      )}
    </QueryView>
  );
}
