import type { VNode } from 'preact';
import { callOperation } from '../api-client.ts';
import { buildPageHref, formatCount } from '../format.ts';
import { useAction, useOperation } from '../hooks.ts';
import { Accounts } from '../ui/accounts.tsx';
import { Card, EmptyState, QueryView } from '../ui/components.tsx';
import { AddForm, Field } from '../ui/form.tsx';
import { Table } from '../ui/table.tsx';

/** The operator's page for the whole deployment. */
export function Deployment(): VNode {
  const workspaces = useOperation('workspace.list', {});
  const action = useAction();
  async function createWorkspace(getField: (name: string) => string): Promise<string> {
    const created = await callOperation('workspace.create', {
      id: getField('id'),
      display_name: getField('name') || undefined,
    });
    location.assign(buildPageHref(created.workspace_id, 'invites'));
    return `Created ${created.workspace_id}. Invite its first Owner.`;
  }
  return (
    <>
      <Accounts />
      <Card title="New workspace">
        <AddForm action={action} label="Create" submit={createWorkspace}>
          <Field label="Id">
            <input name="id" required placeholder="acme" autocapitalize="none" />
          </Field>
          <Field label="Display name">
            <input name="name" placeholder="Optional" maxLength={100} />
          </Field>
        </AddForm>
      </Card>
      <Card title="Workspaces">
        <QueryView query={workspaces}>
          {(rows) => (
            <Table
              rows={rows}
              empty={<EmptyState title="No workspaces yet" />}
              columns={[
                {
                  heading: 'Workspace',
                  cell: (row) => <a href={buildPageHref(row.workspace_id, 'overview')}>{row.display_name}</a>,
                },
                { heading: 'Id', cell: (row) => <code>{row.workspace_id}</code> },
                {
                  heading: 'Created by',
                  cell: (row) => (row.origin === 'operator' ? 'The operator' : 'A user, in chat'),
                },
                { heading: 'Members', kind: 'number', cell: (row) => formatCount(row.members ?? 0) },
              ]}
            />
          )}
        </QueryView>
      </Card>
    </>
  );
}
