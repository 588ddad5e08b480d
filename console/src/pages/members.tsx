import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Role } from '../../../core/contracts/roles.ts';
import type { MemberProfile } from '../../../core/identity/profile.ts';
import { callOperation } from '../api-client.ts';
import { isOperator, type PageProps, useConsole } from '../context.ts';
import { buildPageHref, formatDateTime, formatPlural, ROLE_NAMES } from '../format.ts';
import { type Action, useAction, useDebouncedText, useOperation, usePageNumber } from '../hooks.ts';
import { Card, EmptyState, QueryView, UserLabel } from '../ui/components.tsx';
import { AddForm, canManageRole, Field, RoleOptions } from '../ui/form.tsx';
import { PAGE_SIZE, Pager, RemoveButton, Table } from '../ui/table.tsx';

const ROLE_DESCRIPTIONS: Readonly<Record<Role, string>> = {
  owner: 'Owners can do everything here, including changing settings, secrets and other Owners.',
  admin: 'Admins manage members, tools and documents, and read usage and the audit log.',
  member: 'Members chat with the agent and use its tools and memory. They cannot use the console.',
  guest: 'Guests only chat, without memory or most tools. They cannot use the console.',
};

const SOURCE_LABELS: Readonly<Record<NonNullable<MemberProfile['source']>, string>> = {
  assigned: 'Assigned',
  invited: 'Invited',
  team: 'Slack team',
  binding: 'Bound group',
  first_contact: 'First contact',
};

export function Members({ workspace }: PageProps): VNode {
  const { viewer, confirm } = useConsole();
  const [searchText, setSearchText] = useState('');
  const [role, setRole] = useState('');
  const filter = { search: useDebouncedText(searchText) || undefined, role: role || undefined };
  const [page, onPageChange] = usePageNumber(filter);
  const members = useOperation('identity.list', { workspace, ...filter, page, limit: PAGE_SIZE });
  const info = useOperation('workspace.info', { workspace });
  const action = useAction(() => {
    members.reload();
    info.reload();
  });
  const counts = Object.entries(info.data?.members ?? {}).filter(([name]) => name === (filter.role ?? name));
  const total = info.data && !filter.search ? counts.reduce((sum, [, roleCount]) => sum + roleCount, 0) : undefined;
  const describeMember = (member: MemberProfile): string =>
    member.user_id === viewer.user_id ? 'yourself' : member.display_name;

  async function changeRole(member: MemberProfile, newRole: Role): Promise<string | undefined> {
    const title = `Give ${describeMember(member)} the ${ROLE_NAMES[newRole]} role?`;
    if (!(await confirm({ title, body: ROLE_DESCRIPTIONS[newRole], action: 'Change role' }))) return undefined;
    await callOperation('identity.assign', {
      workspace,
      user: member.user_id,
      role: newRole,
      expected_role: member.role ?? 'none',
    });
    return `${member.display_name} now has the ${ROLE_NAMES[newRole]} role.`;
  }

  async function removeMember(member: MemberProfile): Promise<string | undefined> {
    const body = `The agent stops answering ${member.user_id} here. No invite undoes this: an Admin must readmit that id.`;
    if (!(await confirm({ title: `Remove ${describeMember(member)}?`, body, action: 'Remove', danger: true })))
      return undefined;
    await callOperation('identity.remove', { workspace, user: member.user_id });
    return `Removed ${member.display_name}.`;
  }

  async function grantFullAccess(member: MemberProfile, role: Role): Promise<string | undefined> {
    const body = `${member.user_id} keeps the ${ROLE_NAMES[role]} role, with all of its access in the whole workspace, whatever happens to a group or team.`;
    if (!(await confirm({ title: `Assign ${describeMember(member)}?`, body, action: 'Assign' }))) return undefined;
    await callOperation('identity.assign', { workspace, user: member.user_id, role, expected_role: role });
    return `Assigned ${member.display_name}.`;
  }

  function renderSource(member: MemberProfile): VNode {
    const { source, role } = member;
    const isUpgradable = source !== 'assigned' && source !== 'invited';
    return (
      <div class="source">
        <span>{source && SOURCE_LABELS[source]}</span>
        {role && isUpgradable && canManageRole(viewer, role) && (
          <button
            type="button"
            aria-label={`Assign ${member.display_name}`}
            onClick={() => action.run(() => grantFullAccess(member, role))}
          >
            Assign
          </button>
        )}
      </div>
    );
  }

  const renderRole = (member: MemberProfile): VNode =>
    canManageRole(viewer, member.role) ? (
      <select
        aria-label={`Role of ${member.display_name}`}
        value={member.role ?? ''}
        onChange={({ currentTarget: { value } }) => action.run(() => changeRole(member, value as Role))}
      >
        <RoleOptions viewer={viewer} />
      </select>
    ) : (
      <span class="fixed">{ROLE_NAMES.owner}</span>
    );

  const empty =
    filter.search || filter.role ? (
      <EmptyState title="Nobody matches">Try a part of their name, handle or id.</EmptyState>
    ) : (
      <EmptyState title="No members here yet">
        <a href={buildPageHref(workspace, 'invites')}>Create an invite</a> to add members.
      </EmptyState>
    );

  return (
    <>
      <Card>
        <div class="fields">
          <Field label="Search">
            <input
              type="search"
              placeholder="Name, handle or id"
              value={searchText}
              onInput={(event) => setSearchText(event.currentTarget.value)}
            />
          </Field>
          <Field label="Show">
            <select value={role} onChange={(event) => setRole(event.currentTarget.value)}>
              <option value="">All roles</option>
              <RoleOptions />
            </select>
          </Field>
          <span class="row-count muted">{total !== undefined && formatPlural(total, 'member')}</span>
        </div>
        <QueryView query={members}>
          {({ rows, more }) => (
            <>
              <Table
                rows={rows}
                getRowKey={(member) => member.user_id}
                empty={empty}
                columns={[
                  { heading: 'Member', cell: (member) => <UserLabel id={member.user_id} name={member.display_name} /> },
                  { heading: 'Role', cell: renderRole },
                  { heading: 'Source', cell: renderSource },
                  { heading: 'Last seen', kind: 'time', cell: (member) => formatDateTime(member.last_seen_at) },
                  {
                    heading: 'Actions',
                    kind: 'actions',
                    cell: (member) =>
                      canManageRole(viewer, member.role) && (
                        <RemoveButton
                          itemName={member.display_name}
                          onClick={() => action.run(() => removeMember(member))}
                        />
                      ),
                  },
                ]}
              />
              <Pager page={page} more={more} total={total} onPageChange={onPageChange} />
            </>
          )}
        </QueryView>
      </Card>
      {isOperator(viewer) && <AdmissionForm workspace={workspace} action={action} expectedRole="none" />}
      <AdmissionForm workspace={workspace} action={action} expectedRole="removed" />
    </>
  );
}

/** The server refuses a user whose state is not `expectedRole`, so neither form changes a current member's role. */
function AdmissionForm(props: PageProps & { action: Action; expectedRole: 'none' | 'removed' }): VNode {
  const { workspace, action, expectedRole } = props;
  const { viewer } = useConsole();
  const isReadmission = expectedRole === 'removed';
  async function assignMember(getField: (name: string) => string): Promise<string> {
    const input = { workspace, user: getField('user'), role: getField('role'), expected_role: expectedRole };
    const result = await callOperation('identity.assign', input);
    return `${result.user_id} now has the ${ROLE_NAMES[result.role]} role.`;
  }
  return (
    <Card title={isReadmission ? 'Readmit someone who was removed' : 'Add someone by id'}>
      <AddForm action={action} label={isReadmission ? 'Readmit' : 'Add'} submit={assignMember}>
        <Field label="User id">
          <input name="user" required placeholder="telegram:501" autocapitalize="none" />
        </Field>
        <Field label="As">
          <select name="role">
            <RoleOptions viewer={viewer} defaultRole="member" />
          </select>
        </Field>
      </AddForm>
    </Card>
  );
}
