import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AuditView } from '../../../core/operations/audit.ts';
import { callOperation } from '../api-client.ts';
import type { PageProps } from '../context.ts';
import { formatCount, formatDateTime, saveCsv } from '../format.ts';
import { useAction, useDebouncedText, useOperation, usePageNumber } from '../hooks.ts';
import { Badge, Card, EmptyState, QueryView, useUserRenderer } from '../ui/components.tsx';
import { Field } from '../ui/form.tsx';
import { PAGE_SIZE, Pager, Table } from '../ui/table.tsx';

/** Suggestions only: any action may be typed. */
const COMMON_ACTIONS = [
  'approval.decide',
  'console.sign_in',
  'identity.assign',
  'identity.register',
  'identity.remove',
  'invite.create',
  'knowledge.add',
  'secret.set',
  'tool.call',
  'tools.set',
  'workspace.config',
  'workspace.join',
];

function OutcomeBadge({ action, outcome, detail }: AuditView): VNode {
  if (action === 'approval.decide' && outcome === 'ok' && !detail?.startsWith('approved'))
    return <Badge tone="error">{detail?.startsWith('denied') ? 'Denied' : 'Cancelled'}</Badge>;
  if (outcome === 'ok') return <Badge tone="success">Done</Badge>;
  return <Badge tone="error">{outcome === 'refused' ? 'Refused' : 'Failed'}</Badge>;
}

export function Audit({ workspace }: PageProps): VNode {
  const [filterInput, setFilterInput] = useState({ actor: '', action: '', since: '' });
  const since = new Date(`${useDebouncedText(filterInput.since)}T00:00`);
  const filter = {
    actor: useDebouncedText(filterInput.actor) || undefined,
    action: useDebouncedText(filterInput.action) || undefined,
    // Midnight in the browser's timezone, like the times in the list.
    since: Number.isNaN(since.getTime()) ? undefined : since.toISOString(),
  };
  const [page, onPageChange] = usePageNumber(filter);
  const auditLog = useOperation('audit.list', { workspace, ...filter, page, limit: PAGE_SIZE });
  const renderUser = useUserRenderer(
    workspace,
    auditLog.data?.rows.flatMap(({ actor, target }) => [actor, target]),
  );
  const action = useAction();
  const bindInput = (key: keyof typeof filterInput): object => ({
    value: filterInput[key],
    onInput: (event: { currentTarget: HTMLInputElement }) =>
      setFilterInput({ ...filterInput, [key]: event.currentTarget.value }),
  });

  async function downloadCsv(): Promise<string | undefined> {
    const { csv, rows, more } = await callOperation('audit.export', { workspace, ...filter });
    saveCsv(`${workspace}-audit${more ? `-newest-${rows}` : ''}.csv`, csv);
    return more ? `The file has the newest ${formatCount(rows)} entries. The operator can export the rest.` : undefined;
  }

  return (
    <Card>
      <div class="fields">
        <Field label="Actor">
          <input type="search" placeholder="A user id, or operator" autocapitalize="none" {...bindInput('actor')} />
        </Field>
        <Field label="Action">
          <input type="search" placeholder="Any" list="actions" autocapitalize="none" {...bindInput('action')} />
        </Field>
        <Field label="Since">
          <input type="date" {...bindInput('since')} />
        </Field>
        <button type="button" aria-busy={action.busy} onClick={() => action.run(downloadCsv)}>
          Download CSV
        </button>
        <datalist id="actions">
          {COMMON_ACTIONS.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
      </div>
      <QueryView query={auditLog}>
        {({ rows, more }) => (
          <>
            <Table
              rows={rows}
              empty={
                Object.values(filter).some(Boolean) ? (
                  <EmptyState title="No entries match">The user id and the action must be given in full.</EmptyState>
                ) : (
                  <EmptyState title="No entries yet" />
                )
              }
              columns={[
                { heading: 'Time', kind: 'time', cell: ({ at }) => formatDateTime(at) },
                { heading: 'Actor', cell: ({ actor }) => renderUser(actor) },
                {
                  heading: 'Action',
                  cell: (row) => (
                    <div class="two-lines">
                      <code>{row.action}</code>
                      <small>{[row.detail, `via ${row.channel}`].filter(Boolean).join(' · ')}</small>
                    </div>
                  ),
                },
                { heading: 'Target', cell: ({ target }) => target && renderUser(target) },
                { heading: 'Outcome', cell: (row) => <OutcomeBadge {...row} /> },
              ]}
            />
            <Pager page={page} more={more} onPageChange={onPageChange} />
          </>
        )}
      </QueryView>
    </Card>
  );
}
