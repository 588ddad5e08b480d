import type { VNode } from 'preact';
import { callOperation } from '../api-client.ts';
import { type PageProps, useConsole } from '../context.ts';
import { formatDateTime } from '../format.ts';
import { useAction, useOperation } from '../hooks.ts';
import { Card, EmptyState, QueryView } from '../ui/components.tsx';
import { AddForm, Field } from '../ui/form.tsx';
import { Table, useRemovalColumn } from '../ui/table.tsx';

/** Custom tools read secrets by name without declaring them. */
const UNKNOWN_PURPOSE = "Only the operator's own tools can use it";

export function Secrets({ workspace }: PageProps): VNode {
  const { confirm } = useConsole();
  const secrets = useOperation('secret.list', { workspace });
  const { data: choices } = useOperation('workspace.choices', { workspace });
  const action = useAction(secrets.reload);
  const purposes = new Map([
    ...(choices?.providers ?? [])
      .filter(({ secret }) => secret)
      .map(({ secret, name }) => [secret, `Your own key for the provider ${name}`] as const),
    ...(choices?.server_secrets ?? []).map(
      ({ secret, server }) => [secret, `Needed by the tools of ${server}`] as const,
    ),
  ]);

  async function storeSecret(getField: (name: string) => string): Promise<string | undefined> {
    const name = getField('name');
    const exists = secrets.data?.some((stored) => stored.name.toUpperCase() === name.toUpperCase());
    const prompt = { title: `Replace ${name}?`, body: 'Its current value will be lost.', action: 'Replace' };
    if (exists && !(await confirm({ ...prompt, danger: true }))) return undefined;
    await callOperation('secret.set', { workspace, name, value: getField('value') });
    return `Stored ${name}.`;
  }

  const removalColumn = useRemovalColumn(action, 'Models and tools that use it lose access immediately.', (name) =>
    callOperation('secret.remove', { workspace, name }),
  );

  return (
    <>
      <Card title="Store a secret">
        <AddForm action={action} label="Store" submit={storeSecret}>
          <Field label="Name">
            <input name="name" required list="secret-names" autocapitalize="characters" spellcheck={false} />
          </Field>
          <Field label="Value">
            {/* A password field would drop the line breaks of a pasted key, and browsers would offer to save it. */}
            <textarea name="value" class="masked" required rows={1} autocapitalize="none" spellcheck={false} />
          </Field>
        </AddForm>
        <datalist id="secret-names">
          {[...purposes.keys()].map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        {purposes.size > 0 && (
          <div class="footnote">
            {[...purposes].map(([name, purpose]) => (
              <p key={name}>
                <code>{name}</code> {purpose}
              </p>
            ))}
          </div>
        )}
      </Card>
      <Card title="Stored secrets">
        <QueryView query={secrets}>
          {(rows) => (
            <Table
              rows={rows}
              getRowKey={({ name }) => name}
              empty={<EmptyState title="No secrets yet">Until you store a key, the operator's is used.</EmptyState>}
              columns={[
                { heading: 'Name', cell: ({ name }) => <code>{name}</code> },
                {
                  heading: 'Use',
                  cell: ({ name }) => choices && (purposes.get(name.toUpperCase()) ?? UNKNOWN_PURPOSE),
                },
                { heading: 'Changed', kind: 'time', cell: ({ updated_at }) => formatDateTime(updated_at) },
                removalColumn,
              ]}
            />
          )}
        </QueryView>
      </Card>
    </>
  );
}
