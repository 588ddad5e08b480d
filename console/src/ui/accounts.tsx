import type { VNode } from 'preact';
import type { OperationResult } from '../api-client.ts';
import { isOperator, useConsole } from '../context.ts';
import { REFRESH_INTERVAL_MS, useOperation } from '../hooks.ts';
import { Badge, Card, EmptyState, QueryView, type Tone } from './components.tsx';
import { Table } from './table.tsx';

type Account = OperationResult<'account.list'>[number];

const STATE_BADGES: Readonly<Record<Account['state'], [string, Tone]>> = {
  healthy: ['Healthy', 'success'],
  starting: ['Connecting', 'warning'],
  standby: ['On another server', 'neutral'],
  unhealthy: ['Not connected', 'error'],
};

const PLATFORM_NAMES: Readonly<Record<string, string>> = {
  telegram: 'Telegram',
  discord: 'Discord',
  slack: 'Slack',
  qq: 'QQ',
  wechat: 'WeChat',
};

function HealthBadge({ state, reason }: Account): VNode {
  const [label, tone] = STATE_BADGES[state];
  return (
    <div class="health">
      <Badge tone={tone}>{label}</Badge>
      {state === 'unhealthy' && <small>{reason ?? 'Foyer keeps retrying. If this persists, tell the operator.'}</small>}
    </div>
  );
}

/** Lists the accounts that serve `workspace`, or all accounts if it is undefined. */
export function Accounts({ workspace }: { workspace?: string }): VNode {
  const { viewer } = useConsole();
  const accounts = useOperation('account.list', { workspace }, REFRESH_INTERVAL_MS);
  const hint = isOperator(viewer) ? 'Add one under [channels] in the config file.' : 'The operator connects them.';
  return (
    <Card title="Accounts">
      <QueryView query={accounts}>
        {(rows) => (
          <Table
            rows={rows}
            empty={<EmptyState title="No chat account is connected">{hint}</EmptyState>}
            columns={[
              { heading: 'Account', cell: ({ name }) => name ?? 'Shared bot' },
              { heading: 'Platform', cell: ({ channel }) => PLATFORM_NAMES[channel] ?? channel },
              { heading: 'Serves', cell: ({ workspace_id: id }) => (id ? `${id} only` : 'Any workspace') },
              { heading: 'Health', cell: (account) => <HealthBadge {...account} /> },
            ]}
          />
        )}
      </QueryView>
    </Card>
  );
}
