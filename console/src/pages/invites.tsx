import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { OperationResult } from '../api-client.ts';
import { callOperation } from '../api-client.ts';
import { type PageProps, useConsole } from '../context.ts';
import { formatCount, formatDateTime, ROLE_NAMES } from '../format.ts';
import { useAction, useOperation } from '../hooks.ts';
import { Card, EmptyState, QueryView, useUserRenderer } from '../ui/components.tsx';
import { AddForm, canManageRole, Field, RoleOptions } from '../ui/form.tsx';
import { RemoveButton, Table } from '../ui/table.tsx';

function InviteCode({ code, role }: OperationResult<'invite.create'>): VNode {
  const action = useAction();
  const command = `/join ${code}`;
  return (
    <div class="banner code">
      <p>
        To join as {ROLE_NAMES[role]}, they send this to the bot (on Slack, <code>/foyer join …</code>). It is shown
        only once.
      </p>
      <samp>{command}</samp>
      {/* Browsers offer the clipboard on https and localhost only. */}
      {isSecureContext && (
        <button
          type="button"
          onClick={() => action.run(() => navigator.clipboard.writeText(command).then(() => 'Copied.'))}
        >
          Copy
        </button>
      )}
    </div>
  );
}

export function Invites({ workspace }: PageProps): VNode {
  const { viewer, confirm } = useConsole();
  const invites = useOperation('invite.list', { workspace });
  const renderUser = useUserRenderer(
    workspace,
    invites.data?.map(({ issuer }) => issuer),
  );
  const action = useAction(invites.reload);
  const [createdInvite, setCreatedInvite] = useState<OperationResult<'invite.create'>>();

  async function createInvite(getField: (name: string) => string): Promise<string> {
    const options = { role: getField('role'), uses: Number(getField('uses')), days: Number(getField('days')) };
    setCreatedInvite(await callOperation('invite.create', { workspace, ...options }));
    return 'Created the invite.';
  }

  async function revokeInvite(id: string): Promise<string | undefined> {
    const body = 'Its code stops working. People who already joined with it stay.';
    if (!(await confirm({ title: `Revoke invite ${id}?`, body, action: 'Revoke', danger: true }))) return undefined;
    await callOperation('invite.revoke', { workspace, id });
    if (createdInvite?.id === id) setCreatedInvite(undefined);
    return `Revoked invite ${id}.`;
  }

  return (
    <>
      <Card title="New invite">
        <AddForm action={action} label="Create invite" submit={createInvite}>
          <Field label="Role">
            <select name="role">
              <RoleOptions viewer={viewer} defaultRole="member" />
            </select>
          </Field>
          <Field label="Number of people">
            <input name="uses" type="number" required min={1} max={1_000_000} defaultValue="1" />
          </Field>
          <Field label="Days until it expires">
            <input name="days" type="number" required min={1} max={365} defaultValue="7" />
          </Field>
        </AddForm>
        {createdInvite && <InviteCode {...createdInvite} />}
      </Card>
      <Card title="Open invites">
        <QueryView query={invites}>
          {(rows) => (
            <Table
              rows={rows}
              getRowKey={({ id }) => id}
              empty={<EmptyState title="No open invites">Used and expired invites are not listed.</EmptyState>}
              columns={[
                { heading: 'Invite', cell: ({ id }) => <code>{id}</code> },
                { heading: 'Role', cell: ({ role }) => ROLE_NAMES[role] },
                { heading: 'Uses left', cell: ({ uses_left }) => formatCount(uses_left) },
                { heading: 'Created by', cell: ({ issuer }) => (issuer ? renderUser(issuer) : 'The operator') },
                { heading: 'Expires', kind: 'time', cell: ({ expires_at }) => formatDateTime(expires_at) },
                {
                  heading: 'Actions',
                  kind: 'actions',
                  cell: ({ id, role }) =>
                    canManageRole(viewer, role) && (
                      <RemoveButton label="Revoke" itemName={id} onClick={() => action.run(() => revokeInvite(id))} />
                    ),
                },
              ]}
            />
          )}
        </QueryView>
      </Card>
    </>
  );
}
